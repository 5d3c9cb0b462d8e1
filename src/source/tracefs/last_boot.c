#include "source/tracefs/last_boot.h"

#include "schema/key_names.h"
#include "source/capture/record.h"
#include "source/tasks/past_tasks.h"
#include "source/tracefs/boot_notes.h"
#include "source/tracefs/pages.h"
#include "source/tracefs/reserved.h"
#include "symbols/addresses.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { SPARE_PAGES = 2 }; /* a buffer that has wrapped can be short of its size by so many */

struct last_boot {
    struct boot_notes notes;
    struct instance *instance;
    struct catalog *catalog;
    struct lifecycle *lifecycle;
    struct plan *plan;
    struct ring_account account;
    struct pipeline *pipeline;
    struct router *router;
    struct tasks *tasks; /* from the time of the notes on */
    struct process_fields process_fields;
    bool described[UINT16_MAX + 1]; /* by probe id */
    bool has_stranger;
    size_t *pages_read; /* by CPU number; 0 again after its first record */
    size_t full;        /* that many mean that a CPU has overwritten some */
    uint64_t ended;
};

static int make_probe(struct catalog *catalog, struct catalog_entry *entry, const void *name,
                      struct why *why)
{
    char *text = process_fields_describe(name, strdup(boot_notes_next(name)));

    return catalog_lay_out_text(catalog, entry, name, text, why);
}

static const char *next_probe(const char *name)
{
    return boot_notes_next(boot_notes_next(name));
}

static int resolve(void *self, const char *text, probe_found_fn *found, void *context,
                   struct why *why)
{
    static const struct catalog_kind kind = { sizeof(struct catalog_entry), .make = make_probe };
    const struct last_boot *last = self;
    bool has_matched = false;
    int code = 0;

    for (const char *name = last->notes.probes; *name && code >= 0; name = next_probe(name)) {
        const char *colon = strchr(name, ':');
        if (fnmatch(text, colon && !strchr(text, ':') ? colon + 1 : name, FNM_CASEFOLD) != 0)
            continue;
        has_matched = true;
        code = catalog_find(last->catalog, &kind, name, name, found, context, why);
    }
    return has_matched ? code : why_set(why, -ENOENT, "the notes have no format of %.80s", text);
}

char *last_boot_format(const struct last_boot *last, const char *probe)
{
    for (const char *name = last->notes.probes; *name; name = next_probe(name))
        if (strcmp(name, probe) == 0)
            return strdup(boot_notes_next(name));
    return NULL;
}

static char *format_text(void *last, const char *probe)
{
    return last_boot_format(last, probe);
}

static int name_field(void *self, struct pmev_field *field, struct why *why)
{
    const struct catalog_namer *namer = catalog_namer(((struct last_boot *)self)->catalog);

    return namer->acquire(namer->context, field, why);
}

static int make_plan(struct last_boot *last, const struct catalog_namer *namer, struct why *why)
{
    const struct probe_source probes = { .context = last,
                                         .common = namer->common,
                                         .resolve = resolve,
                                         .name_field = name_field,
                                         .format_text = format_text,
                                         .namers = key_names };
    const struct plan_request request = { .text = "set batch=120KiB", .base = last->notes.spec };
    struct addresses *addresses = addresses_new_recorded(last->notes.symbols, last->notes.strings);
    int code = catalog_new_with(namer, addresses, &last->catalog, why);

    if (code < 0 || (code = lifecycle_new(&probes, &last->lifecycle, why)) < 0)
        return code;
    return plan_new(&request, &probes, &last->plan, why);
}

int last_boot_open(const char *notes, const struct catalog_namer *namer, struct last_boot **out,
                   struct why *why)
{
    struct last_boot *last = calloc(1, sizeof(*last));

    if (!last)
        return why_no_memory(why);
    int code = reserved_open(boot_notes_recorder(notes), &last->instance, why);
    if (code >= 0 && instance_is_empty(last->instance))
        code = why_set(why, -ENODATA, "the reserved memory did not outlast the reboot");
    if (code < 0 || (code = boot_notes_read(notes, &last->notes, why)) < 0 ||
        (code = make_plan(last, namer, why)) < 0) {
        last_boot_free(last);
        return code;
    }
    *out = last;
    return 0;
}

void last_boot_free(struct last_boot *last)
{
    if (!last)
        return;
    router_free(last->router);
    pipeline_free(last->pipeline);
    plan_release(last->plan);
    lifecycle_free(last->lifecycle);
    catalog_free(last->catalog);
    tasks_free(last->tasks);
    instance_free(last->instance);
    boot_notes_clear(&last->notes);
    free(last->pages_read);
    free(last);
}

const char *last_boot_spec(const struct last_boot *last)
{
    return last->notes.spec;
}

uint64_t last_boot_size(const struct last_boot *last)
{
    const int *cpus;

    return instance_cpu_bytes(last->instance) * instance_cpus(last->instance, &cpus);
}

static bool read_page(void *context, int cpu, void *page)
{
    struct last_boot *last = context;
    struct merge_source source = instance_source(last->instance);
    bool has_read = source.read(source.context, cpu, page);

    last->pages_read[cpu] += has_read;
    return has_read;
}

static uint64_t unknown_overruns(void *context, int cpu)
{
    (void)context, (void)cpu;
    return 0;
}

static void name_task(struct last_boot *last, uint64_t nsec, uint32_t probe,
                      struct pmev_event *event)
{
    if (nsec <= last->notes.moment.taken) {
        roster_describe(last->notes.roster, nsec, event);
        return;
    }
    tasks_describe(last->tasks, event);
    lifecycle_apply(last->lifecycle, last->tasks, probe, event);
}

static bool deliver(void *context, const struct merge_record *record, struct stack_sample *stack)
{
    struct last_boot *last = context;
    struct record_head head = record_head(record->data, record->size);
    struct pmev_event event = { .nsec = wallclock_convert(&last->notes.moment.clock, record->nsec),
                                .cpu = record->cpu,
                                .tid = head.tid,
                                .size = record->size,
                                .data = record->data };

    (void)stack;
    if (!last->described[head.probe]) {
        last->has_stranger = true;
        return false;
    }
    /* The kernel's count of what it overwrote does not outlast the boot. */
    if (record->missed || last->pages_read[record->cpu] >= last->full)
        router_lose(last->router, event.nsec, record->missed ?: 1);
    last->pages_read[record->cpu] = 0;
    if (process_fields_concern(&last->process_fields, head.probe))
        process_fields_complete(&last->process_fields, NULL, head.probe, record->nsec, &event);
    name_task(last, record->nsec, head.probe, &event);
    router_deliver(last->router, head.probe, &event);
    last->ended = event.nsec;
    return true;
}

static int connect_plan(struct last_boot *last, size_t room)
{
    const struct pipeline_carriers carriers = { last->notes.moment.agent, last->notes.moment.pmcd,
                                                0 };
    const struct probe *probe;

    last->account.budget = SIZE_MAX / 2; /* the buffer bounds it */
    if (!(last->pipeline = pipeline_new(&last->account, &carriers)) ||
        !(last->router = router_new()) || !(last->tasks = tasks_new_past()) ||
        pipeline_set_plan(last->pipeline, last->plan) < 0)
        return -ENOMEM;
    pipeline_keep_recent(last->pipeline, room);
    roster_seed(last->notes.roster, last->notes.moment.taken, last->tasks);
    for (size_t i = 0; (probe = lifecycle_probe(last->lifecycle, i)); i++) {
        last->described[(uint16_t)probe->id] = true;
        process_fields_learn(&last->process_fields, probe);
    }
    for (const struct rule *rule = last->plan->rules; rule;
         rule = plan_next_probe(last->plan, rule)) {
        last->described[(uint16_t)rule->probe->id] = true;
        if (router_add(last->router, last->pipeline, rule) < 0)
            return -ENOMEM;
    }
    return 0;
}

int last_boot_read(struct last_boot *last, size_t room, struct pipeline **out, uint64_t *ended,
                   struct why *why)
{
    const int *cpus;
    size_t count = instance_cpus(last->instance, &cpus);
    const struct merge_source source = { last, read_page, unknown_overruns,
                                         instance_source(last->instance).page_size };
    struct pages *pages = pages_new(&source, cpus, count, SIZE_MAX);

    last->full = instance_cpu_bytes(last->instance) / source.page_size - SPARE_PAGES;
    last->pages_read = calloc((size_t)cpus[count - 1] + 1, sizeof(*last->pages_read));
    bool has_read = pages && last->pages_read && connect_plan(last, room) >= 0 &&
                    pages_pull(pages, UINT64_MAX) >= 0 &&
                    pages_replay(pages, 0, INT64_MAX, NULL, deliver, last) >= 0;
    pages_free(pages);
    if (!has_read)
        return why_no_memory(why);
    if (last->has_stranger)
        return why_set(why, -EINVAL,
                       "the buffer has records that its notes do not describe, so something else "
                       "has written in it");
    *out = last->pipeline;
    *ended = last->ended;
    return 0;
}
