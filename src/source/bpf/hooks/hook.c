#include "source/bpf/hooks/hook.h"

#include "source/bpf/code/maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int load_stub(const struct hook *hook, struct why *why)
{
    struct code code = { 0 };

    code_map(&code, R2, hook->programs);
    code_set(&code, R3, 0);
    code_helper(&code, BPF_FUNC_tail_call);
    code_return(&code, hook->kind.type == BPF_PROG_TYPE_TRACING ? 0 : HOOK_PERF_RESULT);
    int fd = loader_load(&code, hook->kind, NULL, why);
    code_clear(&code);
    return fd;
}

/* The program runs on every CPU, though the event is of one and stays disabled. */
int hook_attach_to_event(int program, uint64_t event)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr), .config = event, .disabled = 1
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);

    if (fd < 0)
        return -errno;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0)
        return fd;
    int code = -errno;
    close(fd);
    return code;
}

static int set_program(const struct hook *hook, int program, struct why *why)
{
    int code = bpf_map_update_elem(hook->programs, &(uint32_t){ 0 }, &program, BPF_ANY);

    return code < 0 ? why_set(why, code, "cannot install a BPF program (%s)", strerror(-code)) : 0;
}

static void close_all(const struct hook *hook)
{
    const int fds[] = { hook->link, hook->stub, hook->programs };

    for (size_t i = 0; i < sizeof(fds) / sizeof(*fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

static int attach(struct hook *hook, int program, struct why *why)
{
    hook->stub = hook->link = -1;
    int code = hook->programs =
        maps_new(BPF_MAP_TYPE_PROG_ARRAY, sizeof(uint32_t), sizeof(int), 1, why);
    if (code >= 0)
        code = hook->stub = load_stub(hook, why);
    if (code >= 0)
        code = set_program(hook, program, why);
    if (code >= 0) {
        code = hook->link = hook->kind.type == BPF_PROG_TYPE_TRACING
                                ? bpf_raw_tracepoint_open(NULL, hook->stub)
                                : hook_attach_to_event(hook->stub, hook->event);
        if (code < 0)
            why_set(why, code, "cannot attach a BPF program (%s)", strerror(-code));
    }
    if (code < 0)
        close_all(hook);
    pthread_mutex_lock(&hook->lock);
    hook->is_attached = code >= 0;
    pthread_mutex_unlock(&hook->lock);
    return code < 0 ? code : 0;
}

int hook_run(struct hook *hook, struct code *code, const void *context, struct why *why)
{
    int program = loader_load(code, hook->kind, context, why);

    code_clear(code);
    if (program < 0)
        return program;
    int result = hook->is_attached ? set_program(hook, program, why) : attach(hook, program, why);
    close(program);
    return result;
}

uint64_t hook_recursions(int program)
{
    struct bpf_prog_info info = { 0 };
    uint32_t size = sizeof(info);

    bpf_obj_get_info_by_fd(program, &info, &size);
    return info.recursion_misses;
}

static uint64_t read_skipped(const struct hook *hook)
{
    return hook->skipped_before + (hook->is_attached ? hook_recursions(hook->stub) : 0);
}

void hook_close(struct hook *hook)
{
    if (!hook->is_attached)
        return;
    pthread_mutex_lock(&hook->lock);
    hook->skipped_before = read_skipped(hook);
    hook->is_attached = false;
    pthread_mutex_unlock(&hook->lock);
    close_all(hook);
}

uint64_t hook_skips(struct hook *hook)
{
    pthread_mutex_lock(&hook->lock);
    uint64_t skipped = read_skipped(hook);
    pthread_mutex_unlock(&hook->lock);
    return skipped + hook->missed;
}
