/* naming_known.c - which fields of the kernel's probes hold errors, signals, flags and the like. */
#include "schema/format/naming_style.h"

#include "base/array.h"
#include "schema/syscalls/probes.h"

#include <fnmatch.h>

/* A span has the name of its start, so the globs take in that probe too. */
static const struct {
    const char *probes, *field, *set;
    uint8_t width;
    bool is_signed;
} fields[] = {
    { "raw_syscalls:*", "ret", "result", 8, true },
    { "signal:*", "sig", "signal", 4, true },
    { "signal:*", "sa_flags", "sigaction", 8, false },
    { "signal:*", "sa_handler", "handler", 8, false },
    { "sched:sched_process_ex*", "exit_signal", "signal", 4, true },
    { "task:task_newtask", "exit_signal", "signal", 4, true },
    { "task:task_newtask", "clone_flags", "clone3", 8, false },
    { "capability:*", "cap", "capability", 4, true },
    { "capability:*", "ret", "result", 4, true },
    { "k*probe:*capable*", "cap", "capability", 4, true },
    { "block:*", "error", "result", 4, true },
    { "sock:sock_*_length", "ret", "result", 4, true },
    { "io_uring:*", "res", "result", 4, true },
};

static struct naming_known make(const char *field, const struct value_set *set,
                                enum syscall_abi abi, uint8_t width, bool is_signed)
{
    return (struct naming_known){
        field,
        { .set = set, .abi = abi, .mask = UINT64_MAX >> (64 - 8 * width), .is_signed = is_signed }
    };
}

static size_t list_call(const struct syscall *call, enum syscall_abi abi,
                        struct naming_known *known)
{
    size_t count = 0;

    for (const struct syscall_arg *arg = call->args; arg < call->args + call->nargs; arg++) {
        const struct value_set *set = arg->is_address ? value_set_find("address") : arg->names;

        if (set)
            known[count++] = make(arg->field, set, abi, arg->width, arg->is_signed);
    }
    known[count++] =
        make("ret", value_set_find(call->returns_address ? "result_address" : "result"), abi,
             sizeof(int64_t), true);
    return count;
}

size_t naming_list_known(const char *probe, enum syscall_abi abi,
                         struct naming_known known[NAMING_KNOWN_MAX])
{
    struct syscall_probe found;
    size_t count = 0;

    if (syscall_probe_find(probe, &found) && found.call)
        return list_call(found.call, abi, known);
    for (size_t i = 0; i < ARRAY_COUNT(fields) && count < NAMING_KNOWN_MAX; i++)
        if (fnmatch(fields[i].probes, probe, 0) == 0)
            known[count++] = make(fields[i].field, value_set_find(fields[i].set), abi,
                                  fields[i].width, fields[i].is_signed);
    return count;
}
