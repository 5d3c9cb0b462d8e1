#include "source/bpf/code/kernel.h"

#include "base/array.h"
#include "symbols/kernel_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#define SPARE_FRAMES 4
#define RELEASE(major, minor) ((major)*1000 + (minor))
#define WORD_SLOT (KERNEL_WINDOW - (int)sizeof(uint64_t))

#define KERNEL_SPELLING(name, type, member)                                                        \
    {                                                                                              \
        type, member                                                                               \
    }
static const struct spelling {
    const char *type, *member;
} spellings[] = { KERNEL_MEMBERS(KERNEL_SPELLING) };

static const char *const tracepoint_types[KERNEL_TRACEPOINTS] = {
    [KERNEL_SYS_ENTER] = "btf_trace_sys_enter",
    [KERNEL_SYS_EXIT] = "btf_trace_sys_exit",
    [KERNEL_SCHED_SWITCH] = "btf_trace_sched_switch",
    [KERNEL_SCHED_WAKEUP] = "btf_trace_sched_wakeup",
    [KERNEL_SCHED_WAKEUP_NEW] = "btf_trace_sched_wakeup_new",
    [KERNEL_SCHED_WAKING] = "btf_trace_sched_waking",
    [KERNEL_TASK_NEWTASK] = "btf_trace_task_newtask",
    [KERNEL_CGROUP_MKDIR] = "btf_trace_cgroup_mkdir",
};

/* Follows a path such as "d_name.len", which ends at a NUL or a "|", through unnamed unions too. */
static bool find_member(const struct btf *btf, const struct btf_type *type, const char *path,
                        struct kernel_place *place)
{
    size_t length = strcspn(path, ".|");

    for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
        const struct btf_member *member = &btf_members(type)[i];
        const char *name = btf__name_by_offset(btf, member->name_off);
        bool matches = strncmp(name, path, length) == 0 && !name[length];

        if (*name && !matches)
            continue;
        const struct btf_type *inner = btf__type_by_id(btf, btf__resolve_type(btf, member->type));
        if (matches && path[length] != '.')
            *place = (struct kernel_place){ 0, MAX(btf__resolve_size(btf, member->type), 1) };
        else if (!inner || !find_member(btf, inner, matches ? path + length + 1 : path, place))
            continue;
        place->offset += (int32_t)(btf_member_bit_offset(type, i) / CHAR_BIT);
        return true;
    }
    return false;
}

static void note_struct(struct kernel *kernel, const struct btf *btf, uint32_t id, const char *name)
{
    const struct btf_type *type = btf__type_by_id(btf, id);

    if (!kernel->task_type && strcmp(name, "task_struct") == 0)
        kernel->task_type = (int)id;
    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++) {
        const char *path = spellings[i].member;

        if (*name != *spellings[i].type || strcmp(name, spellings[i].type) != 0)
            continue;
        while (*path && !kernel->members[i].size &&
               !find_member(btf, type, path, &kernel->members[i]))
            path += strcspn(path, "|") + (strchr(path, '|') != NULL);
    }
}

static void note_typedef(struct kernel *kernel, const struct btf *btf, uint32_t id,
                         const char *name)
{
    const struct btf_type *type = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);

    if (strcmp(name, "atomic64_t") == 0)
        kernel->word_type = (int)btf__type_by_id(btf, id)->type;
    for (size_t i = 0; btf_is_ptr(type) && i < KERNEL_TRACEPOINTS; i++) {
        if (strcmp(name, tracepoint_types[i]) == 0) {
            kernel->tracepoints[i].btf_id = id;
            kernel->tracepoints[i].arguments = btf_vlen(btf__type_by_id(btf, type->type)) - 1U;
        }
    }
}

static void note_function(struct kernel *kernel, int id, const char *name)
{
    if (strncmp(name, "bpf_", strlen("bpf_")) != 0)
        return;
    if (strcmp(name, "bpf_rdonly_cast") == 0)
        kernel->cast = id;
    else if (strcmp(name, "bpf_preempt_disable") == 0)
        kernel->preempt_disable = id;
    else if (strcmp(name, "bpf_preempt_enable") == 0)
        kernel->preempt_enable = id;
}

/* One pass, since libbpf would search all the types for each name. */
static void read_types(struct kernel *kernel, const struct btf *btf)
{
    for (uint32_t id = 1, count = btf__type_cnt(btf); id < count; id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        const char *name = btf__name_by_offset(btf, type->name_off);

        if (btf_is_struct(type))
            note_struct(kernel, btf, id, name);
        else if (btf_is_typedef(type))
            note_typedef(kernel, btf, id, name);
        else if (btf_is_func(type))
            note_function(kernel, (int)id, name);
    }
}

static unsigned running_release(void)
{
    struct utsname names;
    unsigned major, minor;

    return uname(&names) == 0 && sscanf(names.release, "%u.%u", &major, &minor) == 2
               ? RELEASE(major, minor)
               : 0;
}

int kernel_init(struct kernel *kernel, struct why *why)
{
    unsigned release = running_release();
    int cpus = libbpf_num_possible_cpus();

    *kernel = (struct kernel){ .cpus = (unsigned)cpus, .counts_skipped = release >= RELEASE(6, 7) };
    kernel->frames = kernel->cpus + SPARE_FRAMES + kernel->cpus / 8;
    if (release < RELEASE(5, 14))
        return why_set(why, -ENOTSUP, "BPF is used only on Linux 5.14 and later");
    struct btf *btf = cpus > 0 ? btf__parse_raw(KERNEL_TYPES_PATH) : NULL;
    if (!btf)
        return why_set(why, -ENOTSUP,
                       "cannot read " KERNEL_TYPES_PATH " (%s); it needs CONFIG_DEBUG_INFO_BTF",
                       strerror(errno));
    read_types(kernel, btf);
    btf__free(btf);
    if (!kernel->word_type)
        kernel->cast = 0;
    if (release < RELEASE(7, 0) || !kernel->preempt_enable)
        kernel->preempt_disable = kernel->preempt_enable = 0;
    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++)
        if (!kernel->members[i].size && strchr(spellings[i].member, '\0')[-1] != '|')
            return why_set(why, -ENOTSUP, "this kernel's struct %s has no %s", spellings[i].type,
                           spellings[i].member);
    return 0;
}

void kernel_load(struct code *code, const struct kernel *kernel, enum reg to, enum reg base,
                 enum kernel_member member)
{
    code_load(code, kernel->members[member].size, to, base, kernel->members[member].offset);
}

/* For each pointer that is loaded through a trusted one, the verifier searches all the kernel's
 * types several times, which takes milliseconds.  The cast gives up the trust. */
void kernel_open_task(struct code *code, const struct kernel *kernel, enum reg task)
{
    code_move(code, kernel->cast ? R1 : R0, task);
    if (kernel->cast) {
        code_set(code, R2, kernel->task_type);
        code_kernel_function(code, kernel->cast);
    }
}

static void read_to_stack(struct code *code, int32_t slot, enum reg base, int32_t offset,
                          uint32_t size)
{
    code_address(code, R3, base, offset);
    code_address(code, R1, FP, slot);
    code_set(code, R2, size);
    code_helper(code, BPF_FUNC_probe_read_kernel);
}

void kernel_read_at(struct code *code, const struct kernel *kernel, enum reg to, enum reg base,
                    struct kernel_place place)
{
    if (!kernel->cast) {
        read_to_stack(code, WORD_SLOT, base, place.offset, place.size);
        code_load(code, place.size, to, FP, WORD_SLOT);
        return;
    }
    code_address(code, R1, base, place.offset);
    code_set(code, R2, kernel->word_type);
    code_kernel_function(code, kernel->cast); /* which the verifier turns into a move */
    code_load(code, place.size, to, R0, 0);
}

void kernel_read(struct code *code, const struct kernel *kernel, enum reg to, enum reg base,
                 enum kernel_member member)
{
    kernel_read_at(code, kernel, to, base, kernel->members[member]);
}

struct kernel_window kernel_open(struct code *code, const struct kernel *kernel, enum reg base,
                                 enum kernel_member first, enum kernel_member last)
{
    int32_t from = kernel->members[first].offset & ~7;
    int32_t size = kernel->members[last].offset + (int32_t)kernel->members[last].size - from;

    if (kernel->cast || size <= 0 || size > KERNEL_WINDOW_BYTES)
        return (struct kernel_window){ .base = base };
    read_to_stack(code, KERNEL_WINDOW, base, from, (uint32_t)size);
    return (struct kernel_window){ base, from, from + size };
}

void kernel_get(struct code *code, const struct kernel *kernel, enum reg to,
                struct kernel_window window, enum kernel_member member)
{
    struct kernel_place place = kernel->members[member];

    if (place.offset >= window.first && place.offset + (int32_t)place.size <= window.end)
        code_load(code, place.size, to, FP, KERNEL_WINDOW + place.offset - window.first);
    else
        kernel_read_at(code, kernel, to, window.base, place);
}
