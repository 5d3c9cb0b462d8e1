#include "base/array.h"
#include "schema/syscalls/probes.h"
#include "unit/unit.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/un.h>

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    enum syscall_abi abi;
    int nr;
    const char *name;
} numbers[] = {
    { SYSCALL_ABI_X86_64, 5, "fstat" },
    { SYSCALL_ABI_X86_64, 451, "cachestat" },
    { SYSCALL_ABI_X86_64, 400, NULL },
    { SYSCALL_ABI_X86_64, -1, NULL },
    { SYSCALL_ABI_I386, 5, "open" },
    { SYSCALL_ABI_I386, 192, "mmap2" },
    { SYSCALL_ABI_I386, 403, "clock_gettime64" },
    { SYSCALL_ABI_X32, 520, "execve" },
    { SYSCALL_ABI_X32, 59, NULL },
    { SYSCALL_ABI_X32, 0, "read" },
    { SYSCALL_ABI_ARM64, 56, "openat" },
    { SYSCALL_ABI_ARM, 322, "openat" },
    { SYSCALL_ABI_ARM, 0xf0005, "set_tls" },
    { SYSCALL_ABI_GENERIC, 258, "riscv_hwprobe" },
    { SYSCALL_ABI_PPC64, 286, "openat" },
    { SYSCALL_ABI_S390X, 288, "openat" },
    { SYSCALL_ABIS, 0, NULL },
};

START_TEST(each_architecture_has_its_own_numbers)
{
    struct syscall_binding binding;
    bool found = syscall_by_number(numbers[_i].abi, numbers[_i].nr, &binding);

    ck_assert_pstr_eq(found ? binding.call->name : NULL, numbers[_i].name);
    if (found)
        ck_assert_int_eq(binding.nr, numbers[_i].nr);
}
END_TEST

START_TEST(every_call_is_found_by_its_names_and_fits_the_registers)
{
    for (size_t i = 0; i < syscall_count(); i++) {
        const struct syscall *call = syscall_at(i);
        struct syscall_binding binding;
        bool somewhere = call == syscall_unknown();

        ck_assert_ptr_eq(syscall_by_name(call->name), call);
        ck_assert_ptr_eq(syscall_by_probe(call->probe), call);
        for (enum syscall_abi abi = 0; abi < SYSCALL_ABIS; abi++) {
            if (!syscall_bind(abi, call, &binding))
                continue;
            somewhere = true;
            for (size_t k = 0; k < call->nargs; k++)
                ck_assert_msg(binding.low[k] < SYSCALL_ARGS && binding.high[k] != SYSCALL_ARGS,
                              "%s on %s", call->name, syscall_abi_name(abi));
        }
        ck_assert_msg(somewhere, "%s has no number", call->name);
    }
}
END_TEST

static const struct {
    enum syscall_abi abi;
    const char *name;
    uint64_t registers[SYSCALL_ARGS], args[SYSCALL_ARGS];
} arrangements[] = {
    { SYSCALL_ABI_X86_64, "write", { 1ULL << 32 | 1, 2, 1ULL << 32 }, { 1, 2, 1ULL << 32 } },
    { SYSCALL_ABI_X86_64, "openat", { 0xffffff9c, 1, 2, 0xffff01a4 }, { -100ULL, 1, 2, 0644 } },
    { SYSCALL_ABI_I386, "lseek", { 3, 0xffffffff, 1 }, { 3, -1ULL, 1 } },
    { SYSCALL_ABI_I386, "pread64", { 3, -2ULL, 5, 6, 7 }, { 3, 0xfffffffe, 5, 7ULL << 32 | 6 } },
    { SYSCALL_ABI_ARM, "pread64", { 3, 4, 5, 9, 6, 7 }, { 3, 4, 5, 7ULL << 32 | 6 } },
    { SYSCALL_ABI_ARM64, "clone", { 1, 2, 3, 4, 5 }, { 1, 2, 3, 5, 4 } },
    { SYSCALL_ABI_S390X, "clone", { 1, 2, 3, 4, 5 }, { 2, 1, 3, 4, 5 } },
};

START_TEST(arguments_are_what_the_kernel_uses)
{
    struct syscall_binding binding;
    uint64_t args[SYSCALL_ARGS] = { 0 };

    ck_assert(syscall_bind(arrangements[_i].abi, syscall_by_name(arrangements[_i].name), &binding));
    syscall_arrange(&binding, arrangements[_i].registers, args);
    ck_assert_mem_eq(args, arrangements[_i].args, sizeof(args));
}
END_TEST

static struct format *format_of(struct syscall_probe probe)
{
    struct format *format;
    struct why why;

    ck_assert_int_eq(syscall_probe_format(probe, &format, &why), 0);
    return format;
}

START_TEST(the_text_of_a_format_has_the_same_fields)
{
    struct syscall_probe probe;

    for (size_t cursor = 0; syscall_probe_next(&cursor, &probe);) {
        struct format *format = format_of(probe), *parsed;
        char *text = syscall_probe_format_text(probe);
        struct why why;

        ck_assert_msg(format_parse(text, strlen(text), &parsed, &why) == 0, "%s", why.text);
        ck_assert_uint_eq(parsed->count, format->count - !format->fields[format->count - 1].size);
        for (size_t i = 0; i < parsed->count; i++) {
            ck_assert_str_eq(parsed->fields[i].name, format->fields[i].name);
            ck_assert_int_eq(pmev_field_type(&parsed->fields[i]),
                             pmev_field_type(&format->fields[i]));
        }
        ck_assert_int_eq(syscall_format_abi(parsed), syscall_native_abi());
        format_free(parsed);
        format_free(format);
        free(text);
    }
}
END_TEST

/* The capture ends where the allocation does, so that the sanitizer sees any read past it. */
static const char *render_field(const struct pmev_field *field, struct syscall_captured head,
                                const void *bytes, size_t size)
{
    static char text[PMEV_TEXT_MAX + 1];
    char *scratch = malloc(PMEV_TEXT_MAX);
    uint32_t start = field->offset + sizeof(uint32_t), length = (uint32_t)(sizeof(head) + size);
    char *data = calloc(1, start + length);
    struct pmev_event event = { .data = data, .size = start + length };
    const char *lent;

    memcpy(data + field->offset, &(uint32_t){ length << 16 | start }, sizeof(uint32_t));
    memcpy(mempcpy(data + start, &head, sizeof(head)), bytes, size);
    int written = pmev_field_text(field, &event, scratch, &lent);
    ck_assert_int_ge(written, 0);
    *(char *)mempcpy(text, lent, (size_t)written) = '\0';
    ck_assert_uint_eq(strlen(text), written);
    free(data);
    free(scratch);
    return text;
}

static const char *render_as(const char *name, const char *field, struct syscall_captured head,
                             const void *bytes, size_t size)
{
    char whole[SYSCALL_PROBE_SIZE];
    struct syscall_probe probe;
    const char *text = NULL;

    stpcpy(stpcpy(whole, "syscalls:sys_"), name);
    ck_assert(syscall_probe_find(whole, &probe));
    struct format *format = format_of(probe);
    for (size_t i = 0; i < format->count; i++)
        if (strcmp(format->fields[i].name, field) == 0)
            text = render_field(&format->fields[i], head, bytes, size);
    format_free(format);
    ck_assert_ptr_nonnull(text);
    return text;
}

static const char *render(const char *name, const char *field, const void *bytes, size_t size)
{
    return render_as(name, field, (struct syscall_captured){ .abi = syscall_native_abi() }, bytes,
                     size);
}

static const struct {
    const char *probe, *field, *bytes;
    size_t size;
    enum syscall_state state;
    const char *expected;
} texts[] = {
    { "enter_openat", "filename", BYTES("/a b\0"), SYSCALL_WHOLE, "/a b" },
    { "enter_openat", "filename", BYTES("\0"), SYSCALL_WHOLE, "" },
    { "enter_openat", "filename", BYTES("/long"), SYSCALL_CUT, "/long..." },
    { "enter_openat", "filename", BYTES("\0\0\0\0\0\0\0\0"), SYSCALL_UNREADABLE, "NULL" },
    { "enter_openat", "filename", BYTES("\1\0\0\0\0\0\0\1"), SYSCALL_UNREADABLE,
      "0x100000000000001" },
    { "enter_execve", "argv", BYTES("sh\0-c\0echo $a\0\0it's\0...\0"), SYSCALL_WHOLE,
      "sh -c 'echo $a' '' 'it'\\''s' '...'" },
    { "enter_execve", "argv", BYTES("cc\0a.c\0b"), SYSCALL_CUT, "cc a.c b ..." },
    { "enter_execve", "argv", BYTES(""), SYSCALL_WHOLE, "" },
    { "enter_write", "buf", BYTES("\"hi\"\n\0\xff\\\xc3\xa9"), SYSCALL_CUT,
      "\"hi\"\n\\x00\\xff\\\\\xc3\xa9..." },
    { "enter_close", "fd_path", BYTES("\0........x\0log\0var\0"), SYSCALL_WHOLE, "/var/log/x" },
    { "enter_close", "fd_path", BYTES("\0........"), SYSCALL_WHOLE, "/" },
    { "enter_close", "fd_path", BYTES("\1........x\0a\0"), SYSCALL_CUT, ".../a/x (deleted)" },
    { "enter_close", "fd_path", BYTES("\4........anon_inodefs\0[eventfd]\0"), SYSCALL_WHOLE,
      "anon_inode:[eventfd]" },
    { "exit_memfd_create", "ret_path", BYTES("\4........tmpfs\0memfd:x\0"), SYSCALL_WHOLE,
      "/memfd:x (deleted)" },
};

START_TEST(captured_bytes_read_as_text)
{
    struct syscall_captured head = { texts[_i].state, SYSCALL_ABI_X86_64 };

    ck_assert_str_eq(
        render_as(texts[_i].probe, texts[_i].field, head, texts[_i].bytes, texts[_i].size),
        texts[_i].expected);
}
END_TEST

START_TEST(a_list_that_quoting_makes_too_long_is_marked)
{
    static char list[SYSCALL_STRINGS_MAX] = "echo";

    memset(list + sizeof("echo"), '\'', sizeof(list) - sizeof("echo") - 1);
    ck_assert_str_eq(render("enter_execve", "argv", list, sizeof(list)), "echo ...");
}
END_TEST

START_TEST(addresses_and_sockets_read_as_people_write_them)
{
    struct sockaddr_in v4 = { AF_INET, htons(80), { htonl(INADDR_LOOPBACK) }, { 0 } };
    struct sockaddr_in6 v6 = { AF_INET6, htons(80), 0, IN6ADDR_LOOPBACK_INIT, 0 };
    struct sockaddr_un path = { AF_UNIX, "/run/x" }, abstract = { AF_UNIX, "\0x" };
    struct {
        struct syscall_file file;
        struct syscall_socket socket;
    } tcp = { { SYSCALL_FILE_SOCKET, 7 },
              { AF_INET, SOCK_STREAM, IPPROTO_TCP, 4000, 5432, { 10, 0, 0, 1 }, { 10, 0, 0, 2 } } };

    ck_assert_str_eq(render("enter_connect", "uservaddr", &v4, sizeof(v4)), "127.0.0.1:80");
    ck_assert_str_eq(render("enter_bind", "umyaddr", &v6, sizeof(v6)), "[::1]:80");
    ck_assert_str_eq(render("enter_sendmsg", "msg_name", &path, sizeof(path)), "/run/x");
    ck_assert_str_eq(render("exit_accept", "upeer_sockaddr", &abstract, sizeof(abstract)), "@x");
    ck_assert_str_eq(render("enter_connect", "uservaddr", &v4, 4), "AF_INET");
    ck_assert_str_eq(render("enter_read", "fd_path", &tcp, sizeof(tcp)),
                     "TCP 10.0.0.1:4000->10.0.0.2:5432");
    tcp.socket.local_port = 0;
    ck_assert_str_eq(render("enter_read", "fd_path", &tcp, sizeof(tcp)), "TCP socket:[7]");
    tcp.file.kind = SYSCALL_FILE_PIPE;
    ck_assert_str_eq(render("enter_read", "fd_path", &tcp, sizeof(tcp.file)), "pipe:[7]");
}
END_TEST

START_TEST(structs_agree_with_the_c_library)
{
    struct stat status = { .st_mode = S_IFREG | 0644, .st_size = 5000000000 };
    struct timespec time = { 1, 500 };
    struct pollfd fds[] = { { 3, POLLIN | POLLOUT, POLLHUP }, { -1, 0, 0 } };
    struct epoll_event event = { EPOLLIN | EPOLLET, { .u64 = 16 } };
    uint64_t mask = 1U << (SIGINT - 1) | 1U << (SIGCHLD - 1), most = ~mask;
    int killed = SIGKILL;

    ck_assert_str_eq(render("exit_newfstat", "statbuf_val", &status, 56),
                     "{st_mode=S_IFREG|0644, st_size=5000000000, ...}");
    ck_assert_str_eq(render("enter_nanosleep", "rqtp_val", &time, sizeof(time)),
                     "{tv_sec=1, tv_nsec=500}");
    ck_assert_str_eq(render("enter_poll", "ufds_val", fds, sizeof(fds)),
                     "[{fd=3, events=POLLIN|POLLOUT}, {fd=-1, events=0}]");
    ck_assert_str_eq(render("exit_poll", "ufds_val", fds, sizeof(fds[0])),
                     "[{fd=3, revents=POLLHUP}]");
    ck_assert_str_eq(render("enter_epoll_ctl", "event_val", &event, sizeof(event)),
                     "{events=EPOLLIN|EPOLLET, data=0x10}");
    ck_assert_str_eq(render("enter_rt_sigprocmask", "nset_val", &mask, 8), "[INT CHLD]");
    ck_assert_str_eq(render("enter_rt_sigprocmask", "nset_val", &most, 8), "~[INT CHLD]");
    ck_assert_str_eq(render("exit_wait4", "stat_addr_val", &killed, sizeof(killed)),
                     "[{WIFSIGNALED(s) && WTERMSIG(s) == SIGKILL}]");
    ck_assert_str_eq(render_as("enter_nanosleep", "rqtp_val",
                               (struct syscall_captured){ .abi = SYSCALL_ABI_I386 },
                               (int32_t[]){ 2, 3 }, 8),
                     "{tv_sec=2, tv_nsec=3}");
}
END_TEST

/* A traced program chooses these bytes. */
START_TEST(any_bytes_make_text_that_fits)
{
    static unsigned char bytes[2 * SYSCALL_STRINGS_MAX];
    static const unsigned char likely[] = { 0, 1, 2, 3, 4, 10, 0xff, '\'', '\\' };
    struct syscall_probe probe;
    unsigned seed = (unsigned)_i;

    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = _i % 2 ? likely[rand_r(&seed) % sizeof(likely)] : (unsigned char)~(_i * i);
    for (size_t cursor = 0; syscall_probe_next(&cursor, &probe);) {
        struct format *format = format_of(probe);

        for (const struct pmev_field *field = format->fields;
             field < format->fields + format->count; field++) {
            const struct syscall_capture *capture = syscall_field_capture(field);
            struct syscall_captured head = { rand_r(&seed) % 4, rand_r(&seed) % 10 };

            if (capture)
                render_field(field, head, bytes + rand_r(&seed) % 100,
                             _i < 4 ? capture->limit + _i : rand_r(&seed) % (capture->limit + 1U));
        }
        format_free(format);
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_architecture_has_its_own_numbers, 0, ARRAY_COUNT(numbers));
    tcase_add_test(tests, every_call_is_found_by_its_names_and_fits_the_registers);
    tcase_add_loop_test(tests, arguments_are_what_the_kernel_uses, 0, ARRAY_COUNT(arrangements));
    tcase_add_test(tests, the_text_of_a_format_has_the_same_fields);
    tcase_add_loop_test(tests, captured_bytes_read_as_text, 0, ARRAY_COUNT(texts));
    tcase_add_test(tests, a_list_that_quoting_makes_too_long_is_marked);
    tcase_add_test(tests, addresses_and_sockets_read_as_people_write_them);
    tcase_add_test(tests, structs_agree_with_the_c_library);
    tcase_add_loop_test(tests, any_bytes_make_text_that_fits, 0, 10);
}
