#include "schema/syscalls/shapes.h"

#include "base/array.h"

#include <string.h>

#define SOCKADDR_MAX 128
#define HOST_NAME_LIMIT 64

/* A row leaves out what does not concern it. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

// clang-format off
/* A number for each ABI, in their order. */
#define ALL(n)             { n, n, n, n, n, n, n, n }
#define WORD(wide, narrow) { wide, narrow, narrow, wide, narrow, wide, wide, wide }
#define TIME(wide, narrow) { wide, narrow, wide, wide, narrow, wide, wide, wide } /* x32's is wide */

#define AT(at, size, ...)  { ALL(at), ALL(size), __VA_ARGS__ }
#define WORD_AT(n, ...)    { WORD(8 * (n), 4 * (n)), WORD(8, 4), __VA_ARGS__ }
#define TIME_AT(n, ...)    { TIME(8 * (n), 4 * (n)), TIME(8, 4), __VA_ARGS__ }
/* A 32-bit program leaves padding beside its tv_nsec. */
#define NSEC_AT(at, ...)   { ALL(at), TIME(8, 4), __VA_ARGS__ }

#define PRIVATE(how) .method = (how), .secrecy = SYSCALL_PRIVATE
#define SECRET(how)  .method = (how), .secrecy = SYSCALL_SECRET
#define STRUCT(name, ...) name, shape_write_struct, __VA_ARGS__, PRIVATE(SYSCALL_TAKE_BYTES)

#define TIMESPEC "{tv_sec=%d, tv_nsec=%d}"
#define TIMEVAL "{tv_sec=%d, tv_usec=%d}"
#define STAT "{st_mode=%u, st_size=%d, ...}"
#define RLIMIT "{rlim_cur=%u, rlim_max=%u}"
#define TWO_TIMES TIME(16, 8)
#define FOUR_TIMES(pattern) TIME(32, 16), pattern, { TIME_AT(0), TIME_AT(1), TIME_AT(2), TIME_AT(3) }
#define FOUR_TIMES_64(pattern) ALL(32), pattern, { AT(0, 8), NSEC_AT(8), AT(16, 8), NSEC_AT(24) }
/* WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2.  To the others it is no pointer. */
#define FUTEX_WAITS .command_mask = 0x7f, .ncommands = 5, .commands = { 0, 6, 9, 11, 13 }

static const struct syscall_shape shapes[] = {
    { "path", shape_write_string, .limit = SYSCALL_STRING_MAX, .method = SYSCALL_TAKE_STRING,
      .takes_name = true },
    { "name", shape_write_string, ALL(1), .limit = HOST_NAME_LIMIT, .method = SYSCALL_TAKE_BYTES,
      .takes_name = true },
    { "result_path", shape_write_string, ALL(1), .limit = SYSCALL_STRING_MAX,
      PRIVATE(SYSCALL_TAKE_BYTES), .takes_name = true },
    { "argv", shape_write_strings, .limit = SYSCALL_STRINGS_MAX, PRIVATE(SYSCALL_TAKE_STRINGS),
      .takes_name = true },
    { "envp", shape_write_strings, .limit = SYSCALL_STRINGS_MAX, SECRET(SYSCALL_TAKE_STRINGS) },
    { "buffer", shape_write_buffer, ALL(1), .limit = SYSCALL_BUFFER_MAX, SECRET(SYSCALL_TAKE_BYTES),
      .takes_name = true },
    { "vector", shape_write_buffer, .limit = SYSCALL_BUFFER_MAX, SECRET(SYSCALL_TAKE_VECTOR) },
    { "message", shape_write_buffer, .limit = SYSCALL_BUFFER_MAX, SECRET(SYSCALL_TAKE_MESSAGE) },
    { "peer", shape_write_sockaddr, .limit = SOCKADDR_MAX, PRIVATE(SYSCALL_TAKE_PEER) },
    { "messages", shape_write_total, .limit = sizeof(uint64_t), PRIVATE(SYSCALL_TAKE_LENGTHS) },
    { "sockaddr", shape_write_sockaddr, ALL(1), .limit = SOCKADDR_MAX, PRIVATE(SYSCALL_TAKE_BYTES),
      .takes_name = true, .at_exit = "sockaddr_out" },
    { "sockaddr_out", shape_write_sockaddr, ALL(1), .limit = SOCKADDR_MAX,
      PRIVATE(SYSCALL_TAKE_SIZED), .takes_name = true },
    /* Longer options can be keys. */
    { "option", shape_write_option, ALL(1), .limit = 4, PRIVATE(SYSCALL_TAKE_BYTES),
      .at_exit = "option_out" },
    { "option_out", shape_write_option, ALL(1), .limit = 4, PRIVATE(SYSCALL_TAKE_SIZED) },
    { "file", shape_write_file, .limit = sizeof(struct syscall_file) + SYSCALL_STRING_MAX,
      PRIVATE(SYSCALL_TAKE_FILE) },
    { "directory", shape_write_file, .limit = sizeof(struct syscall_file) + SYSCALL_STRING_MAX,
      PRIVATE(SYSCALL_TAKE_DIRECTORY) },
    /* F_DUPFD and F_DUPFD_CLOEXEC */
    { "duplicate", shape_write_file, .limit = sizeof(struct syscall_file) + SYSCALL_STRING_MAX,
      PRIVATE(SYSCALL_TAKE_FILE), .command_mask = UINT32_MAX, .ncommands = 2,
      .commands = { 0, 1030 } },

    { STRUCT("number", ALL(4), "[%d]", { AT(0, 4) }) },
    { STRUCT("word", TIME(8, 4), "[%d]", { TIME_AT(0) }) },
    { STRUCT("offset", ALL(8), "[%d]", { AT(0, 8) }) },
    { STRUCT("pair", ALL(8), "[%d, %d]", { AT(0, 4), AT(4, 4) }) },
    { STRUCT("status", ALL(4), "[{%w}]", { AT(0, 4) }), .limit = 4 },
    { STRUCT("timespec", TWO_TIMES, TIMESPEC, { TIME_AT(0), TIME_AT(1) }) },
    { STRUCT("timespec64", ALL(16), TIMESPEC, { AT(0, 8), NSEC_AT(8) }) },
    { STRUCT("futex_time", TWO_TIMES, TIMESPEC, { TIME_AT(0), TIME_AT(1) }), FUTEX_WAITS },
    { STRUCT("futex_time64", ALL(16), TIMESPEC, { AT(0, 8), NSEC_AT(8) }), FUTEX_WAITS },
    { STRUCT("timeval", TWO_TIMES, TIMEVAL, { TIME_AT(0), TIME_AT(1) }) },
    { STRUCT("timespecs", FOUR_TIMES("[" TIMESPEC ", " TIMESPEC "]")) },
    { STRUCT("timespecs64", FOUR_TIMES_64("[" TIMESPEC ", " TIMESPEC "]")) },
    { STRUCT("timevals", FOUR_TIMES("[" TIMEVAL ", " TIMEVAL "]")) },
    { STRUCT("itimerspec", FOUR_TIMES("{it_interval=" TIMESPEC ", it_value=" TIMESPEC "}")) },
    { STRUCT("itimerspec64", FOUR_TIMES_64("{it_interval=" TIMESPEC ", it_value=" TIMESPEC "}")) },
    { STRUCT("itimerval", FOUR_TIMES("{it_interval=" TIMEVAL ", it_value=" TIMEVAL "}")) },
    { STRUCT("rusage", FOUR_TIMES("{ru_utime=" TIMEVAL ", ru_stime=" TIMEVAL ", ...}")) },
    { STRUCT("stat", TIME(56, 24), STAT,
             { { { 24, 8, 24, 16, 8, 16, 24, 24 }, TIME(4, 2), "mode" },
               { TIME(48, 20), TIME(8, 4) } }) },
    { STRUCT("stat64", ALL(56), STAT,
             { AT(16, 4, "mode"), { { 48, 44, 48, 48, 48, 48, 48, 48 }, ALL(8) } }) },
    { STRUCT("statx", ALL(48), "{stx_mask=%u, stx_mode=%u, stx_size=%u, ...}",
             { AT(0, 4, "statx"), AT(28, 2, "mode"), AT(40, 8) }) },
    { STRUCT("statfs", { 32, 16, 32, 32, 16, 32, 32, 24 },
             "{f_type=%u, f_bsize=%u, f_blocks=%u, f_bfree=%u, ...}",
             { { ALL(0), { 8, 4, 8, 8, 4, 8, 8, 4 }, "hex" },
               { { 8, 4, 8, 8, 4, 8, 8, 4 }, { 8, 4, 8, 8, 4, 8, 8, 4 } },
               { { 16, 8, 16, 16, 8, 16, 16, 8 }, TIME(8, 4) },
               { { 24, 12, 24, 24, 12, 24, 24, 16 }, TIME(8, 4) } }) },
    { STRUCT("rlimit", TWO_TIMES, RLIMIT, { TIME_AT(0, "limit"), TIME_AT(1, "limit") }) },
    { STRUCT("rlimit64", ALL(16), RLIMIT, { AT(0, 8, "limit64"), AT(8, 8, "limit64") }) },
    { STRUCT("sigset", ALL(8), "%m", { AT(0, 8) }) },
    /* riscv has no sa_restorer before the mask. */
    { STRUCT("sigaction", { 32, 20, 20, 32, 20, 24, 32, 32 },
             "{sa_handler=%u, sa_mask=%m, sa_flags=%u}",
             { WORD_AT(0, "handler"), { { 24, 12, 12, 24, 12, 16, 24, 24 }, ALL(8) },
               WORD_AT(1, "sigaction") }) },
    { STRUCT("pollfd", ALL(8), "{fd=%d, events=%u}", { AT(0, 4), AT(4, 2, "poll") }),
      .at_exit = "pollfd_out" },
    { STRUCT("pollfd_out", ALL(8), "{fd=%d, revents=%u}", { AT(0, 4), AT(6, 2, "poll") }) },
    /* x86 packs it. */
    { STRUCT("epoll_event", { 12, 12, 12, 16, 16, 16, 16, 16 }, "{events=%u, data=%u}",
             { AT(0, 4, "epoll"), { { 4, 4, 4, 8, 8, 8, 8, 8 }, ALL(8), "hex" } }) },
    { STRUCT("open_how", ALL(24), "{flags=%u, mode=%u, resolve=%u}",
             { AT(0, 8, "open"), AT(8, 8, "mode"), AT(16, 8, "resolve") }) },
    { STRUCT("clone_args", ALL(56), "{flags=%u, exit_signal=%u, stack=%u, stack_size=%u, ...}",
             { AT(0, 8, "clone3"), AT(32, 8, "signal"), AT(40, 8, "address"), AT(48, 8, "hex") }) },
    /* The commands that set or test a lock.  Where the rest lies depends on the command. */
    { STRUCT("flock", ALL(4), "{l_type=%d, l_whence=%d, ...}",
             { AT(0, 2, "lock_type"), AT(2, 2, "whence") }),
      .command_mask = UINT32_MAX, .ncommands = 8, .commands = { 5, 6, 7, 13, 14, 36, 37, 38 } },
    { "utsname", shape_write_utsname, ALL(3 * UTS_TEXT_SIZE), .limit = 3 * UTS_TEXT_SIZE,
      PRIVATE(SYSCALL_TAKE_BYTES) },
};
// clang-format on

const struct syscall_shape *syscall_shape_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(shapes); i++)
        if (strcmp(shapes[i].name, name) == 0)
            return &shapes[i];
    return NULL;
}
