#include "spec/tools.h"

#include "base/array.h"
#include "base/nearest.h"

#include <pcp/pmapi.h>
#include <string.h>

#define READS "read, readv, pread64, preadv, preadv2"
#define WRITES "write, writev, pwrite64, pwritev, pwritev2"
#define BEGUN "sock:inet_sock_set_state if newstate in (TCP_SYN_SENT, TCP_SYN_RECV) -> "
#define CLOSED "sock:inet_sock_set_state if newstate == TCP_CLOSE by skaddr"
/* A new socket does not have all of its addresses yet. */
#define LAST_ADDRESSES                                                                             \
    "let saddr = end_saddr, sport = end_sport, daddr = end_daddr, dport = end_dport"
/* Each of these is a whole clause. */
#define UNCLOSED(call) UNCLOSED_IF(call, "")
#define UNCLOSED_IF(call, test)                                                                    \
    "syscalls:sys_enter_" call test " -> syscalls:sys_exit_" call " by tid if ret >= 0 -> "        \
    "syscalls:sys_enter_close by TGID, ret=fd | stack user; "
#define HELD(take, release)                                                                        \
    "kprobe:" take "(lock=arg1:x64) -> kretprobe:" take " by tid -> kprobe:" release               \
    "(lock=arg1:x64) by tid, lock | stack | let wait_ns = start_duration_ns, held_ns = duration "  \
    "- wait_ns; "
#define FILES UNCLOSED("open*") UNCLOSED("creat")
#define COPIES UNCLOSED("dup") UNCLOSED_IF("fcntl", " if cmd in (F_DUPFD, F_DUPFD_CLOEXEC)")
#define SOCKETS UNCLOSED("socket") UNCLOSED("accept*")
#define NOTIFIERS UNCLOSED("eventfd*") UNCLOSED("epoll_create*") UNCLOSED("inotify_init*")
#define DESCRIPTORS FILES COPIES SOCKETS NOTIFIERS UNCLOSED("*fd_create")
#define MUTEXES HELD("mutex_lock*", "mutex_unlock") HELD("mutex_trylock", "mutex_unlock")
#define SEMAPHORES HELD("down_read*", "up_read") HELD("down_write*", "up_write")
#define EACH_SECOND " | top 20 | every 1s"

static const struct tool tools[] = {
    { "commands", "each command that is run, with its parent and arguments",
      "sched:sched_process_exec | select ppid, argv" },
    { "exits", "each process whose main thread ends, with its status or signal and its lifetime",
      "sched:sched_process_exit if pid == TGID | select ppid, exit_status, exit_signal, "
      "lifetime_ns" },
    { "signals", "each signal, with its sender and its target",
      "signal:signal_generate | select sig, comm, pid, result, interrupt" },
    { "oom_kills", "each process that is killed for want of memory, and who wanted it",
      "oom:mark_victim" },
    { "opens", "each file that is opened, or cannot be",
      "spans:syscall if syscall in (open, openat, openat2, creat) | select filename, pathname, "
      "flags, ret" },
    { "slow_files", "each open, read, write or sync of a file that takes over 10 ms",
      "spans:syscall if syscall in (open, openat, openat2, " READS ", " WRITES
      ", fsync, fdatasync) "
      "&& ((fd_path ~ /* && fd_path !~ /dev/*) || (ret_path ~ /* && ret_path !~ /dev/*)) "
      "| select fd_path, ret_path, ret; if duration > 10ms" },
    { "top_files", "the files that read and write calls move the most bytes of, each second",
      "spans:syscall if syscall in (" READS ", " WRITES ") && ret > 0 && fd_path ~ /* "
      "| sum ret by comm, syscall, fd_path" EACH_SECOND },
    { "top_disks", "the tasks that move the most bytes to and from each disk, each second",
      "spans:block | stats sum bytes, count, avg duration by comm, device, rwbs" EACH_SECOND },
    { "top_peers",
      "the TCP connections that reads, writes, sends and receives move the most bytes of, each "
      "second",
      "spans:syscall if syscall in (read, readv, recvfrom, recvmsg, write, writev, sendto, "
      "sendmsg) && ret > 0 && fd_path ~ TCP* | sum ret by comm, syscall, fd_path" EACH_SECOND },
    { "connections", "each TCP connection as it closes, with its lifetime",
      BEGUN CLOSED " | " LAST_ADDRESSES " | select saddr, sport, daddr, dport" },
    { "connection_bytes", "the same, with the bytes that it sent and received; needs kprobes",
      BEGUN "kprobe:tcp_set_state(sent=sk->tcp_sock.bytes_acked, "
            "received=sk->tcp_sock.bytes_received) if state == 7 by skaddr=sk -> " CLOSED
            " | " LAST_ADDRESSES " | select saddr, sport, daddr, dport, sent, received" },
    { "retransmits", "each TCP segment that is sent again",
      "tcp:tcp_retransmit_skb | select saddr, sport, daddr, dport, state" },
    { "leaks", "memory that a command or process has allocated and not freed, by stack",
      "spans:allocation | stack user | open | sum size by stack | top 20" },
    { "descriptor_leaks",
      "files, sockets and the like, but not pipes, that close() has not closed, by stack",
      DESCRIPTORS "| open | count by syscall, filename, stack | top 20" },
    { "lock_waits", "time spent waiting for the locks of programs, by stack",
      "spans:syscall if syscall in (flock, futex) | stack user "
      "| stats sum duration, count, max duration by comm, stack | top 20; if duration > 10us" },
    { "kernel_lock_waits", "time spent waiting for the kernel's locks, by stack",
      "lock:contention_begin -> lock:contention_end by tid, lock_addr first | stack "
      "| stats sum duration, count, max duration by stack | top 20" },
    { "kernel_locks",
      "how long the kernel's mutexes and semaphores are awaited and held; needs kprobes",
      MUTEXES SEMAPHORES
      "| stats sum wait_ns, max wait_ns, count, sum held_ns, max held_ns by stack | top 20" },
};

const struct tool *tools_at(size_t index)
{
    return index < ARRAY_COUNT(tools) ? &tools[index] : NULL;
}

int tools_parse(const struct spec_word *probe, struct spec **out, struct why *why)
{
    struct nearest nearest;

    if (strncasecmp(probe->text, TOOLS_PREFIX, strlen(TOOLS_PREFIX)) != 0)
        return 0;
    const char *name = probe->text + strlen(TOOLS_PREFIX);
    nearest_init(&nearest, name);
    for (const struct tool *tool = tools; tool < tools + ARRAY_COUNT(tools); tool++) {
        if (strcmp(tool->name, name) == 0)
            return spec_parse(tool->spec, strlen(tool->spec), out, why);
        nearest_offer(&nearest, tool->name);
    }
    why_set_at(why, 0, probe->at, "no tool is named \"%.64s\"%s", name,
               nearest.count ? "" : "; pmktrace list tool shows them");
    nearest_suggest(&nearest, why);
    return PM_ERR_NAME;
}
