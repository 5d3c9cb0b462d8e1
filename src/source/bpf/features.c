#include "source/bpf/features.h"

#include "base/array.h"
#include "source/bpf/code/loader.h"
#include "source/bpf/syscalls/call_programs.h"
#include "symbols/kernel_types.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define QUIET_FUNCTION "vfs_mknod" /* in every kernel, and seldom called */

/* Returns the function's id in BTF. */
static int find_function(const char *name, struct why *why)
{
    struct kernel_prototype prototype;
    struct kernel_types *types;
    int code = kernel_types_new(KERNEL_TYPES_DIRECTORY, &types, why);

    if (code < 0)
        return code;
    const char *lack = kernel_types_prototype(types, "", name, &prototype);
    code = lack ? why_set(why, -ENOTSUP, "%s", lack) : (int)prototype.function_id;
    kernel_types_free(types);
    return code;
}

/* Attaches a program that does nothing, and takes it away again. */
static int try_attaching(enum bpf_attach_type type, const char *function, const char *needs,
                         struct why *why)
{
    static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
                                                   { .code = BPF_JMP | BPF_EXIT } };
    int id = find_function(function, why);

    if (id < 0)
        return id;
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = type, .attach_btf_id = id);
    int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", return_zero,
                                ARRAY_COUNT(return_zero), &options);
    int link = program < 0 ? program : bpf_link_create(program, 0, type, NULL);
    if (program >= 0)
        close(program);
    if (link < 0)
        return why_set(why, link, "the kernel refused (%s); it needs %s, and no policy against it",
                       strerror(link == -KERNEL_ENOTSUPP ? ENOTSUP : -link), needs);
    close(link);
    return 0;
}

int features_check_btf(struct why *why)
{
    int id = find_function(QUIET_FUNCTION, why);
    return id < 0 ? id : 0;
}

int features_check_fentry(struct why *why)
{
    return try_attaching(BPF_TRACE_FENTRY, QUIET_FUNCTION,
                         "CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS", why);
}

int features_check_iterators(struct why *why)
{
    return try_attaching(BPF_TRACE_ITER, "bpf_iter_task", "CONFIG_BPF_EVENTS", why);
}

/* A security policy may forbid what the kernel could do, so this tries, without attaching. */
static int try_loading(const struct kernel *kernel, struct why *why)
{
    struct program_kind kind = { BPF_PROG_TYPE_TRACING,
                                 .btf_id = kernel->tracepoints[KERNEL_SYS_ENTER].btf_id };
    struct code code = { 0 };

    if (!call_programs_are_possible(kernel))
        return why_set(why, -ENOTSUP,
                       "BPF is used only on x86-64 and arm64, with system call tracing");
    code_set(&code, R2, 0); /* lockdown forbids this helper */
    code_set(&code, R3, 0);
    code_address(&code, R1, FP, -(int32_t)sizeof(uint64_t));
    code_helper(&code, BPF_FUNC_probe_read_kernel);
    code_return(&code, 0);
    int fd = loader_load(&code, kind, NULL, why);
    code_clear(&code);
    return fd < 0 ? fd : close(fd);
}

int features_examine(struct kernel *kernel, struct why *why)
{
    int code = kernel_init(kernel, why);

    return code < 0 ? code : try_loading(kernel, why);
}

int features_check_programs(struct why *why)
{
    struct kernel kernel;

    return features_examine(&kernel, why);
}
