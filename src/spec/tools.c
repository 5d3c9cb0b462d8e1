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
#define EACH_SECOND " | top 20 | every 1s"

// clang-format off
/* Each of these moves bytes between two descriptors, which sendfile names in its own way. */
#define TRANSFERS "spans:syscall if syscall in (copy_file_range, splice, sendfile, sendfile64)"
#define SOURCE " | let fd_path = fd_in_path, fd_path = in_fd_path"
#define TARGET " | let fd_path = fd_out_path, fd_path = out_fd_path"
#define BYTES_MOVED(calls, paths, lets) \
    "spans:syscall if (" calls ") && ret > 0 && fd_path ~ " paths lets "; " \
    TRANSFERS " && ret > 0" SOURCE ", side = 'from' | if fd_path ~ " paths "; " \
    TRANSFERS " && ret > 0" TARGET ", side = 'to' | if fd_path ~ " paths \
    " | sum ret by comm, syscall, side, fd_path" EACH_SECOND
#define ON_DISK(path) "(" path " ~ /* && " path " !~ /dev/*)"
#define SLOW_FILES \
    "spans:syscall if syscall in (open, openat, openat2, creat, " READS ", " WRITES ", fsync, " \
    "fdatasync, sync_file_range) && (" ON_DISK("fd_path") " || " ON_DISK("ret_path") ") " \
    "| select fd_path, ret_path, ret; " \
    TRANSFERS SOURCE ", from_path = fd_path" TARGET \
    " | if " ON_DISK("from_path") " || " ON_DISK("fd_path") " | select from_path, fd_path, ret; " \
    "if duration > 10ms"

#define CALL(call, test, result) \
    "syscalls:sys_enter_" call test " -> syscalls:sys_exit_" call " by tid if ret " result
#define TO_CLOSE(keys) " -> syscalls:sys_enter_close by TGID, " keys "; "
#define UNCLOSED_IF(call, test) CALL(call, test, ">= 0") TO_CLOSE("ret=fd")
#define UNCLOSED(call) UNCLOSED_IF(call, "")
/* The kernel filters whole calls for only the first few clauses, so the busiest come first.
 * dup2 closes what it replaces, and a standard stream that it redirects is no leak. */
#define DESCRIPTORS \
    UNCLOSED("open*") UNCLOSED("creat") UNCLOSED("dup") \
    UNCLOSED_IF("fcntl*", " if cmd in (F_DUPFD, F_DUPFD_CLOEXEC)") \
    UNCLOSED("socket") UNCLOSED("accept*") UNCLOSED("mq_open") UNCLOSED("memfd_*") \
    UNCLOSED("fsopen") UNCLOSED("fspick") UNCLOSED("fsmount") \
    UNCLOSED("eventfd*") UNCLOSED("epoll_create*") UNCLOSED("*notify_init*") \
    UNCLOSED("timerfd_create") UNCLOSED_IF("signalfd*", " if ufd == -1") \
    UNCLOSED("pidfd_open") UNCLOSED("pidfd_getfd") \
    UNCLOSED("io_uring_setup") UNCLOSED("perf_event_open") UNCLOSED("userfaultfd") \
    CALL("pipe*", "", "== 0") TO_CLOSE("[fildes_val]=fd") \
    CALL("socketpair", "", "== 0") TO_CLOSE("[usockvec_val]=fd") \
    CALL("dup[23]", " if oldfd != newfd", ">= 0") TO_CLOSE("ret=fd cancel") \
    CALL("dup[23]", " if oldfd != newfd", "> 2") TO_CLOSE("ret=fd") \
    "syscalls:sys_enter_close_range if flags in (0, CLOSE_RANGE_UNSHARE)" \
    TO_CLOSE("[fd..max_fd]=fd cancel") \
    "sched:sched_process_exec" TO_CLOSE("[!open_fds]=fd cancel")
// clang-format on

#define HELD(take, release)                                                                        \
    "kprobe:" take "(lock=arg1:x64) -> kretprobe:" take " by tid -> kprobe:" release               \
    "(lock=arg1:x64) by tid, lock | stack | let wait_ns = start_duration_ns, held_ns = duration "  \
    "- wait_ns; "
#define MUTEXES HELD("mutex_lock*", "mutex_unlock") HELD("mutex_trylock", "mutex_unlock")
#define SEMAPHORES HELD("down_read*", "up_read") HELD("down_write*", "up_write")

static const struct tool tools[] = {
    { "commands", "each command that is run, with its parent and arguments",
      "sched:sched_process_exec | select ppid, argv" },
    { "exits", "each process that ends, with its status or signal and its lifetime",
      "sched:sched_process_exit if is_last == 1 "
      "| let pid = TGID, comm = process_comm, lifetime_ns = process_lifetime_ns "
      "| select comm, ppid, exit_status, exit_signal, lifetime_ns, is_last" },
    { "signals", "each signal, with its sender and its target",
      "signal:signal_generate | select sig, comm, pid, result, interrupt" },
    { "oom_kills", "each process that is killed for want of memory, and who wanted it",
      "oom:mark_victim" },
    { "opens", "each file that is opened, or cannot be",
      "spans:syscall if syscall in (open, openat, openat2, creat) | select filename, pathname, "
      "flags, ret" },
    { "slow_files", "each open, read, write, copy or sync of a file that takes over 10 ms",
      SLOW_FILES },
    { "top_files", "the files that the most bytes are read from and written to, each second",
      BYTES_MOVED("syscall in (" READS ", " WRITES ")", "/*", "") },
    { "top_disks", "the tasks that move the most bytes to and from each disk, each second",
      "spans:block_io | stats sum bytes, count, avg duration by comm, device, rwbs" EACH_SECOND },
    { "top_peers", "the TCP connections that send and receive the most bytes, each second",
      BYTES_MOVED(
          "syscall in (read, readv, preadv2, write, writev, pwritev2, send, sendto, sendmsg, "
          "sendmmsg) || (syscall in (recv, recvfrom, recvmsg, recvmmsg, recvmmsg_time64) && "
          "!(flags & MSG_PEEK))",
          "TCP*", " | let ret = abs(msg_bytes)") },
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
    { "descriptor_leaks", "files, sockets, pipes and the like that have not been closed, by stack",
      DESCRIPTORS "| stack user | open | count by syscall, filename, stack | top 20" },
    { "lock_waits", "time spent waiting for the locks of programs, by stack",
      "spans:syscall if syscall in (flock, futex, futex_time64, futex_wait, futex_waitv, semop, "
      "semtimedop) || (syscall in (fcntl, fcntl64) && cmd in (F_SETLKW, F_SETLKW64, F_OFD_SETLKW)) "
      "| stack user "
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
