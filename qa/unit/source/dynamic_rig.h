/* dynamic_rig.h - makes real probe events in a private instance, scoped to this process and its
 * children, and reads them back through the same formats and layouts as the agent does. */
#ifndef KTRACE_DYNAMIC_RIG_H
#define KTRACE_DYNAMIC_RIG_H

#include "schema/format/format.h"
#include "source/dynamic/dynamic.h"
#include "source/tasks/namespaces.h"
#include "source/tracefs/mount.h"
#include "unit/unit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <kbuffer.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracefs.h>
#include <unistd.h>

#define RIG_EVENTS_MAX 64

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr((text), (part)), "\"%s\" is not in \"%s\"", (part), (text))

static struct {
    char group[MOUNT_NAME_SIZE]; /* names the instance too */
    struct tracefs_instance *instance;
    int cpu, switch_fd; /* kept open, so that switching is not itself traced as an open */
    struct dynamic_probe *probes[DYNAMIC_GLOB_MAX];
    size_t nprobes;
    struct format *formats[RIG_EVENTS_MAX];
    size_t nevents;
    struct why why;
    char text[1 << 16];
} rig;

static inline void rig_forget_probes(void)
{
    while (rig.nprobes)
        dynamic_probe_free(rig.probes[--rig.nprobes]);
}

static inline int rig_keep(void *context, struct dynamic_probe *probe, struct why *why)
{
    if (rig.nprobes < DYNAMIC_GLOB_MAX)
        rig.probes[rig.nprobes++] = probe;
    else
        dynamic_probe_free(probe);
    return 0;
}

static inline int rig_resolve_as(const char *text, pid_t viewer, bool listing)
{
    rig_forget_probes();
    return dynamic_resolve(text, (struct viewpoint){ viewer, viewer ?: getpid() }, listing,
                           rig_keep, NULL, &rig.why);
}

static inline size_t rig_resolve(const char *text)
{
    int result = rig_resolve_as(text, getpid(), false);

    ck_assert_msg(result == 0, "%s: %s", text, rig.why.text);
    return rig.nprobes;
}

static inline void rig_refused(const char *text, const char *reason)
{
    ck_assert_msg(rig_resolve_as(text, getpid(), false) < 0, "%s was accepted", text);
    assert_contains(rig.why.text, reason);
}

static inline const char *rig_describe(size_t index)
{
    char *text = dynamic_probe_describe(rig.probes[index]);

    snprintf(rig.text, sizeof(rig.text), "%s", text);
    free(text);
    return rig.text;
}

static inline void rig_check_description(size_t index, const struct format *real)
{
    const char *text = rig_describe(index);
    struct format *listed;
    size_t next = 0;

    ck_assert_msg(format_parse(text, strlen(text), &listed, &rig.why) == 0, "%s", rig.why.text);
    for (const struct pmev_field *field = real->fields; field < real->fields + real->count;
         field++) {
        if (strcmp(field->name, "__probe_ip") == 0 || strcmp(field->name, "__probe_func") == 0 ||
            strcmp(field->name, "__probe_ret_ip") == 0)
            continue;
        ck_assert_uint_lt(next, listed->count);
        const struct pmev_field *twin = &listed->fields[next++];
        ck_assert_str_eq(twin->name, field->name);
        ck_assert_msg(twin->offset == field->offset && twin->size == field->size &&
                          twin->kind == field->kind &&
                          pmev_field_type(twin) == pmev_field_type(field),
                      "%s is listed wrongly", field->name);
    }
    ck_assert_uint_eq(next, listed->count);
    format_free(listed);
}

static inline void rig_enable_resolved(void)
{
    char suffix[32], event[MOUNT_NAME_SIZE];
    int size;

    for (size_t i = 0; i < rig.nprobes; i++) {
        ck_assert_uint_lt(rig.nevents, RIG_EVENTS_MAX);
        snprintf(suffix, sizeof(suffix), "e%zu", rig.nevents);
        mount_owned_name(suffix, event);
        int result = dynamic_probe_create(rig.probes[i], rig.group, event, &rig.why);
        ck_assert_msg(result == 0, "%s", rig.why.text);
        char *text = tracefs_event_file_read(NULL, rig.group, event, "format", &size);
        ck_assert_int_eq(format_parse(text, size, &rig.formats[rig.nevents], &rig.why), 0);
        free(text);
        rig_check_description(i, rig.formats[rig.nevents++]);
        ck_assert_int_gt(tracefs_event_file_write(rig.instance, rig.group, event, "enable", "1"),
                         0);
    }
}

/* Returns how many probes the text named. */
static inline size_t rig_enable(const char *text)
{
    rig_resolve(text);
    rig_enable_resolved();
    return rig.nprobes;
}

static inline void rig_print_field(FILE *out, const struct pmev_field *field,
                                   const struct pmev_event *event)
{
    char scratch[PMEV_TEXT_MAX];
    const char *text;
    uint64_t value;

    if (field->kind == PMEV_INTEGER) {
        ck_assert_int_eq(pmev_field_integer(field, event, &value), 0);
        fprintf(out, field->is_signed ? "%s=%" PRId64 : "%s=%" PRIu64, field->name, value);
        return;
    }
    int length = pmev_field_text(field, event, scratch, &text);
    ck_assert_int_ge(length, 0);
    fprintf(out, "%s=%.*s", field->name, length, text);
}

static inline void rig_print_event(FILE *out, const struct pmev_event *event)
{
    uint16_t id;
    size_t index = 0, shown = 0;

    memcpy(&id, event->data, sizeof(id));
    while (index < rig.nevents && rig.formats[index]->id != id)
        index++;
    ck_assert_uint_lt(index, rig.nevents);
    for (size_t i = 0; i < rig.formats[index]->count; i++) {
        if (rig.formats[index]->fields[i].hidden)
            continue;
        fputs(shown++ ? " " : "", out);
        rig_print_field(out, &rig.formats[index]->fields[i], event);
    }
    fputc(';', out);
}

static inline void rig_start(void)
{
    ck_assert_int_eq(tracefs_trace_on_fd(rig.switch_fd), 0);
}

/* Stops, and gives what was recorded since rig_start() as "a=1 b=text;a=2 b=more;". */
static inline const char *rig_events(void)
{
    struct kbuffer *kbuffer = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
    char name[64], *page = malloc(getpagesize());

    ck_assert_int_eq(tracefs_trace_off_fd(rig.switch_fd), 0);
    snprintf(name, sizeof(name), "per_cpu/cpu%d/trace_pipe_raw", rig.cpu);
    int fd = tracefs_instance_file_open(rig.instance, name, O_RDONLY | O_NONBLOCK);
    ck_assert_int_ge(fd, 0);
    rig.text[0] = '\0';
    FILE *out = fmemopen(rig.text, sizeof(rig.text), "w");
    while (read(fd, page, getpagesize()) > 0) {
        kbuffer_load_subbuffer(kbuffer, page);
        for (void *data = kbuffer_read_event(kbuffer, NULL); data;
             data = kbuffer_next_event(kbuffer, NULL))
            rig_print_event(
                out, &(struct pmev_event){ .data = data, .size = kbuffer_event_size(kbuffer) });
    }
    fclose(out);
    close(fd);
    free(page);
    kbuffer_free(kbuffer);
    return rig.text;
}

static inline bool rig_owns(const char *group)
{
    return strncmp(group, rig.group, strlen(rig.group)) == 0;
}

static inline void rig_clean_kernel(void)
{
    char path[256];

    snprintf(path, sizeof(path), "%s/instances/%s", tracefs_tracing_dir(), rig.group);
    rmdir(path);
    dynamic_event_sweep(rig_owns);
}

/* On one CPU, the events come out in order. */
static inline void rig_setup(void)
{
    cpu_set_t cpus;
    char pid[16];

    rig_clean_kernel();
    rig.cpu = sched_getcpu();
    CPU_ZERO(&cpus);
    CPU_SET(rig.cpu, &cpus);
    ck_assert_int_eq(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
    rig.instance = tracefs_instance_create(rig.group);
    ck_assert_ptr_nonnull(rig.instance);
    rig.switch_fd = tracefs_instance_file_open(rig.instance, "tracing_on", O_RDWR | O_CLOEXEC);
    ck_assert_int_eq(tracefs_trace_off_fd(rig.switch_fd), 0);
    snprintf(pid, sizeof(pid), "%d", getpid());
    ck_assert_int_gt(tracefs_instance_file_write(rig.instance, "set_event_pid", pid), 0);
    ck_assert_int_gt(tracefs_instance_file_write(rig.instance, "options/event-fork", "1"), 0);
}

static inline void rig_teardown(void)
{
    rig_forget_probes();
    while (rig.nevents)
        format_free(rig.formats[--rig.nevents]);
    tracefs_instance_free(rig.instance);
}

/* False, with the tests marked as skipped, if the kernel lacks the tracefs file that they need. */
static inline bool rig_attach(TCase *tests, const char *needed)
{
    if (mount_tracefs(&rig.why) < 0) {
        unit_skip("live probes", rig.why.text);
        return false;
    }
    if (!tracefs_file_exists(NULL, needed) || !namespaces_have_host_pids()) {
        unit_skip(needed, "this kernel lacks them, or this is a PID namespace; qa/guest runs them");
        return false;
    }
    /* Not named as an agent's, or one that starts meanwhile would sweep it away. */
    snprintf(rig.group, sizeof(rig.group), "ktraceqa_%d_rig", getpid());
    tcase_add_checked_fixture(tests, rig_setup, rig_teardown);
    tcase_add_unchecked_fixture(tests, NULL, rig_clean_kernel); /* runs after a failure too */
    return true;
}

#endif
