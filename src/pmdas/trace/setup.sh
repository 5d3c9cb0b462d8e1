# shellcheck shell=sh
# What Install and Remove share.
# shellcheck disable=SC1091,SC2034 # pmdaproc.sh is PCP's, and reads these variables

. "$PCP_DIR/etc/pcp.env"
. "$PCP_SHARE_DIR/lib/pmdaproc.sh"

iam=ktrace
pmns_name=$(echo pmns.trace.* | sed 's/pmns\.trace/trace/g')
signal_delay=0.02 # it is paid for each name

# Otherwise pmdaproc.sh would ask a systemd that is not running to start pmcd, and hang.
[ -d /run/systemd/system ] || export PCPQA_SYSTEMD=no

installed_command=$(sed -n 's|^ktrace[[:space:]][^/]*||p' "$PCP_PMCDCONF_PATH" | xargs)

# Not the private agents of pmktrace, which have other arguments, nor those of containers.
installed_agents() {
    ps -ww -e -o pid= -o pidns= -o args= | while read -r pid namespace command; do
        [ "$command" = "$installed_command" ] || continue
        [ "pid:[$namespace]" != "$(readlink /proc/self/ns/pid)" ] || echo "$pid"
    done
}

# pmdaproc.sh signals what this prints, once pmcd has let the agent go.  PCP's own version prints
# every pmdaktrace, and at once, though the agent needs time to take its probes out of the kernel.
_get_pids_by_name() {
    tries=50
    while [ -n "$(installed_agents)" ]; do
        tries=$((tries - 1))
        [ $tries -gt 0 ] || { installed_agents && return; }
        sleep 0.1
    done
}
