#include "spec/named.h"

#include "base/nearest.h"
#include "spec/number.h"

#include <errno.h>
#include <pcp/pmapi.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "spans:"
#define RUNS "-> sched:sched_switch by "
#define PROCESS_FIELDS "select pid, ppid, argv, exit_status, exit_signal"

enum { EXPANSIONS_MAX = 64 };

static const struct named_spans ready_made[] = {
    { "cpu",
      "sched:sched_switch if next_pid != 0 -> sched:sched_switch if prev_pid != 0 "
      "by CPU, next_pid=prev_pid | select next_prio, end_prev_state; set lanes=cpu",
      "sched:sched_switch" },
    /* A task can be woken before it has gone to sleep, so leaving a CPU must cancel that start. */
    { "runqueue",
      "sched:sched_wakeup* " RUNS "pid=next_pid | select next_prio; "
      "sched:sched_switch if prev_pid != 0 && !(prev_state & 0xff) " RUNS
      "prev_pid=next_pid | select end_next_prio; "
      "sched:sched_switch if prev_state & 0xff " RUNS "prev_pid=next_pid cancel",
      "sched:sched_wakeup" },
    { "irq",
      "irq:irq_handler_entry -> irq:irq_handler_exit by CPU, irq; "
      "irq:softirq_entry -> irq:softirq_exit by CPU, vec; set lanes=cpu",
      "irq:softirq_entry" },
    /* A flush has no sector to be known by. */
    { "block",
      "block:block_rq_issue if nr_sector > 0 -> block:block_rq_complete if nr_sector > 0 "
      "by dev, sector | select dev, sector, nr_sector, rwbs, error",
      "block:block_rq_issue" },
    { "syscall", "syscalls:sys_enter_* -> syscalls:sys_exit_* by common_pid; set lanes=32",
      "syscalls:sys_enter_read" },
    /* 0x10000 is CLONE_THREAD.  A process lasts until all its threads have exited.  One that was
     * born before the trace starts at its exec, when it has just one. */
    { "process",
      "task:task_newtask if !(clone_flags & 0x10000) -> sched:sched_process_exit "
      "by pid=TGID parent TGID | " PROCESS_FIELDS "; "
      "task:task_newtask if clone_flags & 0x10000 -> sched:sched_process_exit by TGID hold; "
      "sched:sched_process_exec -> sched:sched_process_exit by pid=TGID first | " PROCESS_FIELDS
      "; "
      "set lanes=24, timeout=30d",
      "task:task_newtask" },
};

struct expansion {
    named_find_fn *find;
    void *context;
    const char *within[NAMED_DEPTH_MAX];
    size_t depth, count;
    struct why *why;
};

const struct named_spans *named_ready_made(size_t index)
{
    return index < ARRAY_COUNT(ready_made) ? &ready_made[index] : NULL;
}

static const char *name_in(const struct spec_word *probe)
{
    return strncasecmp(probe->text, PREFIX, strlen(PREFIX)) ? NULL : probe->text + strlen(PREFIX);
}

bool named_is_span(const struct spec_clause *clause)
{
    return clause->span || name_in(&clause->probe);
}

bool named_all_spans(const struct spec *spec)
{
    for (size_t i = 0; i < spec->nclauses; i++)
        if (!named_is_span(&spec->clauses[i]))
            return false;
    return spec->nclauses > 0;
}

static int parse_named(const struct expansion *expansion, const char *name, struct spec **out)
{
    bool own = false;
    struct nearest nearest;

    for (size_t i = 0; i < expansion->depth; i++)
        own |= strcmp(expansion->within[i], name) == 0;
    char *text = expansion->find && !own ? expansion->find(expansion->context, name) : NULL;
    if (text) {
        int code = spec_parse(text, strlen(text), out, expansion->why);
        free(text);
        return code;
    }
    nearest_init(&nearest, name);
    for (const struct named_spans *row = ready_made; row < ready_made + ARRAY_COUNT(ready_made);
         row++) {
        if (strcmp(row->name, name) == 0)
            return spec_parse(row->spec, strlen(row->spec), out, expansion->why);
        nearest_offer(&nearest, row->name);
    }
    if (own)
        return why_set(expansion->why, -ELOOP, "spans:%.64s is defined by way of itself", name);
    why_set(expansion->why, 0, "no spans are named \"%.64s\"%s", name,
            nearest.count ? "" : "; there are cpu, runqueue, irq, block, syscall and process");
    nearest_suggest(&nearest, expansion->why);
    return PM_ERR_NAME;
}

static int expand(struct expansion *expansion, struct spec *spec);

static int expand_probe(struct expansion *expansion, const struct spec_word *probe,
                        struct spec **out)
{
    const char *name = name_in(probe);

    if (*out) /* the first part of a chain */
        return expand(expansion, *out);
    if (!name)
        return 0;
    if (expansion->depth == NAMED_DEPTH_MAX || expansion->count++ == EXPANSIONS_MAX)
        return why_set_at(expansion->why, -E2BIG, probe->at,
                          "a spec may use %d named spans, at most %d deep", EXPANSIONS_MAX,
                          NAMED_DEPTH_MAX);
    int code = parse_named(expansion, name, out);
    expansion->within[expansion->depth++] = name;
    if (code >= 0 && *out)
        code = expand(expansion, *out);
    expansion->depth--;
    if (code < 0)
        expansion->why->at = probe->at;
    return code;
}

static int expand(struct expansion *expansion, struct spec *spec)
{
    int code = 0;

    for (size_t i = 0; i < spec->nclauses && code >= 0; i++) {
        struct spec_clause *clause = &spec->clauses[i];
        struct spec_span *span = clause->span;

        code = expand_probe(expansion, &clause->probe, span ? &span->sides[0] : &clause->named);
        if (code >= 0 && span)
            code = expand_probe(expansion, &span->end, &span->sides[1]);
    }
    return code;
}

int named_expand(struct spec *spec, named_find_fn *find, void *context, struct why *why)
{
    struct expansion expansion = { .find = find, .context = context, .why = why };

    return spec->nclauses ? expand(&expansion, spec) : 0;
}

bool named_has_end_stack(const struct spec *spec)
{
    bool has = spec && spec->has_end_stack;

    for (size_t i = 0; spec && i < spec->nclauses && !has; i++) {
        const struct spec_span *span = spec->clauses[i].span;

        has = span ? named_has_end_stack(span->sides[0]) || named_has_end_stack(span->sides[1])
                   : named_has_end_stack(spec->clauses[i].named);
    }
    return has;
}

struct spec_setting named_setting(const struct spec *spec, enum spec_option option)
{
    struct spec_setting setting = spec->settings[option];

    for (size_t i = 0; i < spec->nclauses && !setting.given; i++)
        if (spec->clauses[i].named)
            setting = named_setting(spec->clauses[i].named, option);
    return setting;
}
