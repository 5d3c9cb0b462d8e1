#!/bin/sh
# open-statistics.sh [NAME...]: keeps ready-made statistics running, and opens them to pmlogger and to
# whoever can reach pmproxy.  With no name, it opens all that grafana-dashboard.json draws.
set -e
[ $# -gt 0 ] || set -- syscalls syscall_errors syscall_latency block_latency runqueue_latency \
    tcp_retransmits failed_opens

opening='; set readers=pcp, always=yes'
definitions=$(pminfo -f trace.define | sed 's/^ *value "//; $s/"$//')
for name; do
    definition=$(printf '%s\n' "$definitions" | sed -n "/^$name = /{ :more; p; n; /^ /b more; }")
    [ -n "$definition" ] || { echo "$0: there is no statistic named $name" >&2 && exit 1; }
    pmstore trace.define "${definition%"$opening"}$opening" >/dev/null
done
