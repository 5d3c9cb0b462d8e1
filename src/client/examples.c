#include "client/examples.h"

#include "base/array.h"

#include <stdio.h>
#include <string.h>

static const struct example {
    const char *subcommand, *arguments, *purpose;
} examples[] = {
    { "list", "'sched:sched_process_*'", "The probes for processes, with their fields" },
    { "list", "uprobe:libc:getenv", "What can be seen of a library's function" },
    { "check", "'syscalls:sys_exit_openat if ret < 0'", "Whether this kernel can serve a spec" },
    { "check", "--explain 'spans:syscall | count by syscall'",
      "What of it would run in the kernel" },
    { "watch", "syscalls:sys_enter_openat -- cat /etc/passwd", "The files that a command opens" },
    { "watch", "-T 1s 'raw_syscalls:sys_enter | count by comm'",
      "Who makes system calls, for a second" },
    { "watch", "--json -s 5 sched:sched_switch", "Five events, for a script to read" },
    { "calls", "-- ls /", "Every system call of a command" },
    { "calls", "'ret < 0' -- sh -c 'test -e /nonesuch || true'", "Only those that fail" },
    { "profile", "-- sh -c 'seq 20000000 | cksum'", "Where a command spends its CPU time" },
    { "profile", "-T 1s -o flames.html", "A flame graph of the whole machine" },
    { "why", "-- sleep 0.2", "What a command was doing or waiting for" },
    { "record", "-o before spans:syscall -- ls /",
      "Keep a command's calls in the archive \"before\"" },
    { "record", "-o after -m kernel.all.load spans:syscall -- ls -l /",
      "The same, beside a metric" },
    { "diff", "-a before -a after 'spans:syscall | count by syscall'",
      "What changed between two recordings" },
    { "unroll", "-a before -o unrolled", "A copy in which pmrep and pmval see each event" },
    { "snapshot", "box", "Print what the flight recorder \"box\" holds" },
    { "snapshot", "-o incident box", "Save it as the archive \"incident\"" },
    { "export", "-a before -o before.pftrace", "A trace for Perfetto" },
    { "export", "-a before -o calls.csv 'spans:syscall if syscall == openat'",
      "Some of the events, for a spreadsheet" },
    { "import", "-o imported strace.txt", "An archive from the output of strace -f -ttt" },
    { "web", "sched:sched_switch", "A live timeline of what runs on each CPU" },
    { "web", "-a before", "The timeline of an archive" },
    { "sandbox", "-- pminfo -f trace.events", "Try a stock PCP tool, with nothing installed" },
    { "doctor", "", "Check this machine; the status is 1 if anything has to be fixed" },
};

void examples_print(const char *subcommand)
{
    puts("\nExamples:");
    for (const struct example *each = examples; each < examples + ARRAY_COUNT(examples); each++)
        if (strcmp(each->subcommand, subcommand) == 0)
            printf("  # %s\n  pmktrace %s%s%s\n", each->purpose, subcommand,
                   *each->arguments ? " " : "", each->arguments);
}
