#include "source/tracefs/oversize.h"

#include "source/bpf/code/maps.h"
#include "source/bpf/compile/frame.h"
#include "source/bpf/hooks/fetches.h"
#include "source/bpf/hooks/hook.h"
#include "source/dynamic/dynamic_probe.h"
#include "source/perf/placement.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { PAGE_OVERHEAD = 24 }; /* the headers of a page and of a long event */
enum { PERF_EVENT_MAX = 8188 };
enum { SHORT_BYTES = 256, SLOT_SHORT = SLOT_KEY - SHORT_BYTES };

#define TOTAL R6
#define ADDRESS R7

struct shared {
    uint64_t count;
    char text[PATH_MAX + 1]; /* nobody reads it, so all CPUs may write here at once */
};

struct oversize {
    struct probe *probe;
    bool is_for_perf;
    struct shared_array shared;
    struct placement placement; /* of a user probe, whose own event can have no program */
    int link;
    uint64_t taken;
};

/* Copies the string to R1, at most R2 bytes of it, and leaves its size or an error in R0. */
static void write_measure(struct code *code)
{
    int is_kernel = code_label(code), done = code_label(code);

    code_move(code, R3, ADDRESS);
    code_if(code, R3, BPF_JSLT, 0, is_kernel);
    code_helper(code, BPF_FUNC_probe_read_user_str);
    code_goto(code, done);
    code_place(code, is_kernel);
    code_helper(code, BPF_FUNC_probe_read_kernel_str);
    code_place(code, done);
}

/* Adds the room that tracefs wants for the string whose address is in R1.  It wants none for one
 * that is too long for a user probe. */
static void write_string(struct code *code, const struct oversize *oversize, bool is_user)
{
    int measured = code_label(code), done = code_label(code);

    code_move(code, ADDRESS, R1);
    code_address(code, R1, FP, SLOT_SHORT);
    code_set(code, R2, SHORT_BYTES);
    write_measure(code);
    code_if(code, R0, BPF_JSLT, SHORT_BYTES, measured);
    code_map_value(code, R1, oversize->shared.fd, offsetof(struct shared, text));
    code_set(code, R2, PATH_MAX + 1);
    write_measure(code);
    if (is_user)
        code_if(code, R0, BPF_JSGT, PATH_MAX, done);
    code_place(code, measured);
    code_if(code, R0, BPF_JSLT, 0, done);
    code_op_reg(code, TOTAL, BPF_ADD, R0);
    code_place(code, done);
}

/* A string's fetch is "+OFFSET(POINTER):string". */
static bool write_address(struct code *code, struct fetch_site site, const char *name)
{
    const char *fetch = fetches_find(site, name);
    char *end;

    if (!fetch)
        return false;
    long offset = strtol(fetch, &end, 10);
    if (*end != '(' || !fetches_write_word(code, site.context, end + 1))
        return false;
    code_op(code, R1, BPF_ADD, offset);
    return true;
}

static bool write_program(struct code *code, const struct oversize *oversize,
                          const struct tracefs_probe *probe)
{
    const char *lines = dynamic_probe_sites(probe->user ?: probe->kprobe, DYNAMIC_ENTRY).lines;
    struct fetch_site site = { lines, strlen(lines),
                               probe->user ? FETCH_FROM_UPROBE : FETCH_FROM_KPROBE };
    int64_t room = oversize->is_for_perf ? PERF_EVENT_MAX : getpagesize() - PAGE_OVERHEAD;
    int fits = code_label(code);
    size_t count, fixed = 0;

    code_store(code, WORD, FP, SLOT_CONTEXT, R1);
    code_set(code, TOTAL, 0);
    for (const struct pmev_field *field = pmev_layout_fields(oversize->probe->layout, &count);
         count > 0; count--, field++) {
        fixed = MAX(fixed, field->offset + field->size);
        if (field->place != PMEV_DATA_LOC)
            continue;
        if (!write_address(code, site, field->source_name))
            return false;
        write_string(code, oversize, probe->user);
    }
    code_if(code, TOTAL, BPF_JSLE, room - (int64_t)fixed, fits);
    code_map_value(code, R1, oversize->shared.fd, offsetof(struct shared, count));
    code_set(code, R2, 1);
    code_atomic(code, R1, 0, BPF_ADD, R2);
    if (oversize->is_for_perf)
        code_return(code, 0); /* or perf would put a warning in the kernel's log */
    code_place(code, fits);
    code_return(code, HOOK_PERF_RESULT);
    return true;
}

/* Makes an event on the same sites, with no values. */
static bool place(struct placement *placement, const struct dynamic_probe *user)
{
    struct dynamic_sites sites =
        dynamic_probe_sites(user, user->kind->returns ? DYNAMIC_RETURN : DYNAMIC_ENTRY);
    char *places = malloc(strlen(sites.lines) + 1), *to = places;

    if (!places)
        return false;
    for (const char *line = sites.lines; *line; line = strchr(line, '\n') + 1)
        to = stpcpy(mempcpy(to, line, strcspn(line, " \n")), "\n");
    sites.lines = places;
    int code = placement_make(placement, user, sites, &(struct why){ 0 });
    free(places);
    return code >= 0;
}

static int attach(struct oversize *oversize, const struct tracefs_probe *probe)
{
    struct program_kind kind = { .type = BPF_PROG_TYPE_KPROBE };
    struct code code = { 0 };
    int program = write_program(&code, oversize, probe)
                      ? loader_load(&code, kind, NULL, &(struct why){ 0 })
                      : -1;

    code_clear(&code);
    if (program < 0)
        return program;
    int link = -1;
    if (!probe->user)
        link = hook_attach_to_event(program, oversize->probe->id);
    else if (place(&oversize->placement, probe->user))
        link = hook_attach_to_event(program, oversize->placement.id);
    close(program);
    return link;
}

/* In perf, a user probe's strings are cut to a page in all, and a kprobe's to a page each. */
static bool always_fits(const struct tracefs_probe *probe, enum oversize_buffer buffer)
{
    size_t strings = probe->unread ? unread_values_strings(probe->unread) : 0;

    return buffer == OVERSIZE_PERF ? probe->user || strings < 2 : !strings;
}

struct oversize *oversize_new(struct tracefs_probe *probe, enum oversize_buffer buffer)
{
    struct oversize *oversize = always_fits(probe, buffer) ? NULL : calloc(1, sizeof(*oversize));

    if (!oversize)
        return NULL;
    oversize->is_for_perf = buffer == OVERSIZE_PERF;
    oversize->probe = &probe->entry.probe;
    if (shared_array_open(&oversize->shared, sizeof(struct shared), 1, &(struct why){ 0 }) < 0 ||
        (oversize->link = attach(oversize, probe)) < 0) {
        placement_remove(&oversize->placement);
        shared_array_close(&oversize->shared);
        free(oversize);
        return NULL;
    }
    probe_hold(oversize->probe);
    return oversize;
}

void oversize_free(struct oversize *oversize)
{
    close(oversize->link);
    placement_remove(&oversize->placement);
    shared_array_close(&oversize->shared);
    probe_release(oversize->probe);
    free(oversize);
}

uint64_t oversize_take(struct oversize *oversize)
{
    const struct shared *shared = shared_array_at(&oversize->shared, 0);
    uint64_t before = oversize->taken;

    oversize->taken = __atomic_load_n(&shared->count, __ATOMIC_RELAXED);
    return oversize->taken - before;
}
