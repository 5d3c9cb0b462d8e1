#include "source/bpf/function/hook.h"

#include "source/bpf/function/timing.h"
#include "source/dynamic/dynamic_probe.h"
#include "source/tracefs/tracepoints.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define GROUP_SUFFIX "f"

static const struct hook detached = { .programs = { -1, -1 }, .links = { -1, -1, -1 } };

/* Each copy has its own guard against recursion, and its own count of what that skipped. */
static int load_copy(const struct bpf_program *pattern, enum bpf_prog_type type,
                     const struct bpf_prog_load_opts *options)
{
    return bpf_prog_load(type, bpf_program__name(pattern), "GPL", bpf_program__insns(pattern),
                         bpf_program__insn_cnt(pattern), (struct bpf_prog_load_opts *)options);
}

static int open_module_btf(const char *module)
{
    for (__u32 id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
        char name[PROBE_IDENTIFIER_MAX] = "";
        struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
        __u32 size = sizeof(info);
        int fd = bpf_btf_get_fd_by_id(id);

        if (fd < 0)
            continue;
        if (bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf &&
            strcmp(name, module) == 0)
            return fd;
        close(fd);
    }
    return -ENOENT;
}

static bool attach_trampoline(struct hook *hook, const struct hook_programs *programs,
                              const struct dynamic_probe *probe, unsigned cookie)
{
    int btf = *probe->module ? open_module_btf(probe->module) : 0;
    bool attached = btf >= 0;

    for (int end = 0; attached && end < HOOK_ENDS; end++) {
        enum bpf_attach_type type = end == HOOK_ENTRY ? BPF_TRACE_FENTRY : BPF_TRACE_FEXIT;
        LIBBPF_OPTS(bpf_prog_load_opts, load, .expected_attach_type = type,
                    .attach_btf_id = probe->btf_id, .attach_btf_obj_fd = btf);
        LIBBPF_OPTS(bpf_link_create_opts, link, .tracing.cookie = cookie);

        hook->programs[end] = load_copy(programs->trampoline[end], BPF_PROG_TYPE_TRACING, &load);
        attached = hook->programs[end] >= 0 &&
                   (hook->links[end] = bpf_link_create(hook->programs[end], 0, type, &link)) >= 0;
    }
    if (btf > 0)
        close(btf);
    if (!attached)
        hook_detach(hook);
    return attached;
}

/* The program runs at every hit, whichever CPU or task the perf event is on.  Returns the link. */
static int link_to(int program, int perf_event, unsigned cookie)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

    return bpf_link_create(program, perf_event, BPF_PERF_EVENT, &options);
}

static int link_to_event(int program, const char *group, const char *event, unsigned cookie)
{
    struct perf_event_attr attributes =
        perf_attributes(PERF_TYPE_TRACEPOINT, tracepoints_id(group, event));
    int fd = perf_open(&attributes, PERF_EVERY, sched_getcpu());

    if (fd < 0)
        return fd;
    int link = link_to(program, fd, cookie);
    close(fd);
    return link;
}

/* Only a kretprobe that is made in tracefs can have more than a few callers at once. */
static int attach_kprobe(struct hook *hook, enum hook_end end, const struct bpf_program *program,
                         const struct dynamic_probe *probe, unsigned serial, unsigned cookie,
                         struct why *why)
{
    char group[MOUNT_NAME_SIZE], suffix[MOUNT_NAME_SIZE], event[MOUNT_NAME_SIZE];

    mount_owned_name(GROUP_SUFFIX, group);
    snprintf(suffix, sizeof(suffix), GROUP_SUFFIX "%x_%x_%d", serial, cookie, end);
    mount_owned_name(suffix, event);
    int code = dynamic_probe_create_end(probe, end == HOOK_RETURN ? DYNAMIC_RETURN : DYNAMIC_ENTRY,
                                        group, event, why);
    if (code < 0)
        return code;
    memcpy(hook->events[end], event, sizeof(event));
    code = bpf_program__fd(program);
    if (end == HOOK_ENTRY)
        code = hook->programs[end] = load_copy(program, BPF_PROG_TYPE_KPROBE, NULL);
    if (code >= 0)
        code = hook->links[end] = link_to_event(code, group, event, cookie);
    if (code < 0)
        return why_set(why, code, "the kernel refused to probe %s: %s", probe->name,
                       strerror(-code));
    return 0;
}

static int attach_uprobe(struct hook *hook, enum dynamic_end end,
                         const struct hook_programs *programs, const struct dynamic_probe *probe,
                         unsigned cookie, struct why *why)
{
    const struct bpf_program *program =
        programs->probe[end == DYNAMIC_ENTRY ? HOOK_ENTRY : HOOK_RETURN];
    struct placement *placement = &hook->placements[end];

    if ((end == DYNAMIC_RETURN && probe->facts.probes_exits && !probe->exits) ||
        (end == DYNAMIC_JUMP && !probe->jumps))
        return 0;
    cookie |= (probe->facts.probes_exits && end != DYNAMIC_JUMP ? COOKIE_PROBES_EXITS : 0) |
              (probe->facts.jumps_out ? COOKIE_JUMPS_OUT : 0) |
              (probe->facts.is_go ? COOKIE_GO : 0);
    int code = placement_make(placement, probe, end, why);
    if (code < 0)
        return code;
    code = hook->links[end] = link_to(bpf_program__fd(program), placement->keeper, cookie);
    return code < 0 ? perf_explain(code, probe->name, why) : 0;
}

int hook_attach(struct hook *hook, const struct hook_programs *programs,
                const struct dynamic_probe *probe, unsigned serial, unsigned cookie,
                struct why *why)
{
    int code = 0;

    *hook = detached;
    if (probe->btf_id && attach_trampoline(hook, programs, probe, cookie))
        return 0;
    for (int end = 0; code >= 0 && probe->file && end < DYNAMIC_ENDS; end++)
        code = attach_uprobe(hook, end, programs, probe, cookie, why);
    for (int end = 0; code >= 0 && !probe->file && end < HOOK_ENDS; end++)
        code = attach_kprobe(hook, end, programs->probe[end], probe, serial, cookie, why);
    if (code < 0)
        hook_detach(hook);
    return code;
}

int hook_add_to_scope(const struct hook *hook, const struct dynamic_probe *probe,
                      struct perf_scope *scope, struct why *why)
{
    int code = 0;

    for (int end = 0; code >= 0 && end < DYNAMIC_ENDS; end++) {
        struct perf_scope_event event = {
            .attributes = perf_attributes(PERF_TYPE_TRACEPOINT, hook->placements[end].id),
            .name = probe->name,
            .user = probe,
        };
        code = hook->placements[end].id ? perf_scope_add(scope, &event, why) : 0;
    }
    return code;
}

void hook_detach(struct hook *hook)
{
    char group[MOUNT_NAME_SIZE];

    mount_owned_name(GROUP_SUFFIX, group);
    for (int end = 0; end < DYNAMIC_ENDS; end++) {
        if (hook->links[end] >= 0)
            close(hook->links[end]);
        placement_remove(&hook->placements[end]);
    }
    for (int end = 0; end < HOOK_ENDS; end++) {
        if (hook->programs[end] >= 0)
            close(hook->programs[end]);
        if (*hook->events[end])
            dynamic_event_remove(group, hook->events[end]);
    }
    *hook = detached;
}

uint64_t hook_skipped(const struct hook *hook)
{
    struct bpf_prog_info info = { 0 };
    __u32 size = sizeof(info);

    if (hook->programs[HOOK_ENTRY] >= 0)
        bpf_obj_get_info_by_fd(hook->programs[HOOK_ENTRY], &info, &size);
    return info.recursion_misses;
}
