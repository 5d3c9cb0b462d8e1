#include "spec/named.h"

#include "base/nearest.h"
#include "spec/number.h"

#include <errno.h>
#include <fnmatch.h>
#include <pcp/pmapi.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "spans:"
#define STATISTIC_PREFIX "stats:"
#define RUNS "-> sched:sched_switch by "
#define FLUSH "nr_sector == 0 && rwbs == FF"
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
    /* A flush has no sector to be known by, but each queue has only one at a time. */
    { "block",
      "block:block_rq_issue if nr_sector > 0 -> block:block_rq_complete if nr_sector > 0 "
      "by dev, sector | select dev, sector, nr_sector, rwbs, error; "
      "block:block_rq_issue if " FLUSH " -> block:block_rq_complete if " FLUSH " "
      "by dev first | select dev, sector, nr_sector, rwbs, error",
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

static const struct named_spans statistics[] = {
    { "syscalls", "raw_syscalls:sys_enter | count by syscall", "raw_syscalls:sys_enter" },
    /* A program never sees the codes that restart a call.  After sigreturn the id is -1. */
    { "syscall_errors",
      "raw_syscalls:sys_exit if ret < 0 && ret >= -4095 && (ret > -512 || ret < -514) && "
      "ret != -516 && id != -1 | count by syscall, error",
      "raw_syscalls:sys_exit" },
    { "syscall_latency",
      "raw_syscalls:sys_enter -> raw_syscalls:sys_exit by common_pid | hist duration by syscall",
      "raw_syscalls:sys_exit" },
    { "block_latency", "spans:block | hist duration by device", "block:block_rq_issue" },
    { "runqueue_latency", "spans:runqueue | hist duration", "sched:sched_wakeup" },
    { "tcp_retransmits", "tcp:tcp_retransmit_skb | count by daddr_v6", "tcp:tcp_retransmit_skb" },
    { "failed_opens", "syscalls:sys_exit_open* if ret < 0 && ret > -512 | count by comm, error",
      "syscalls:sys_exit_openat" },
};

#define FREED                                                                                      \
    "(address=retval:x64) by tid if address != 0 -> uprobe:libc:free(address=arg1:x64) "           \
    "by TGID, address"
#define SIZED " | select size, address; "

/* A request is made, or is given an earlier first sector, by the task that submits its I/O.  The
 * glob is for block_getrq and block_bio_frontmerge, as two clauses could not share this end. */
#define SUBMITTED "block:block_*t[rm][qe]* if nr_sector > 0"

/* These are never definitions that anyone can fetch; allocation slows the programs that it is in.
 * posix_memalign returns no address, but the function that it calls for the block does. */
static const struct named_spans only_probes[] = {
    { .name = "block_io",
      .spec = SUBMITTED " -> block:block_rq_complete if nr_sector > 0 by dev, sector "
                        "| let nr_sector = end_nr_sector, bytes = nr_sector * 512 "
                        "| select dev, sector, nr_sector, bytes, rwbs, error" },
    { .name = "allocation",
      .spec = "uprobe:libc:malloc(size=arg1:u64) -> uretprobe:libc:malloc" FREED SIZED
              "uprobe:libc:realloc(size=arg2:u64) -> uretprobe:libc:realloc" FREED SIZED
              "uprobe:libc:memalign(size=arg2:u64) -> uretprobe:libc:memalign" FREED SIZED
              "uprobe:libc:aligned_alloc(size=arg2:u64) -> uretprobe:libc:aligned_alloc" FREED SIZED
              "uprobe:libc:*valloc(size=arg1:u64) -> uretprobe:libc:*valloc" FREED SIZED
              "uprobe:libc:posix_memalign(size=arg3:u64) -> ucallee:libc:posix_memalign" FREED SIZED
              "uprobe:libc:calloc(count=arg1:u64, each=arg2:u64) -> uretprobe:libc:calloc" FREED
              " | let size = count * each" SIZED
              "uprobe:libc:realloc(address=arg1:x64) -> uprobe:libc:free(address=arg1:x64) "
              "by TGID, address cancel; "
              "sched:sched_process_exec -> uprobe:libc:free(address=arg1:x64) "
              "by TGID, [*]=address cancel" },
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

const struct named_spans *named_any(size_t index)
{
    size_t count = ARRAY_COUNT(statistics);

    return index < count ? &statistics[index] : named_ready_made(index - count);
}

int named_take_statistic(char *text, named_find_fn *find, void *context, char **out,
                         struct why *why)
{
    char *word = text + strspn(text, " \t\r\n"), name[NEAREST_NAME_MAX];
    size_t length = strcspn(word, " \t\r\n;|");
    struct nearest nearest;

    *out = NULL;
    if (strncasecmp(word, STATISTIC_PREFIX, strlen(STATISTIC_PREFIX)) != 0)
        return 0;
    snprintf(name, sizeof(name), "%.*s", (int)(length - strlen(STATISTIC_PREFIX)),
             word + strlen(STATISTIC_PREFIX));
    memset(word, ' ', length);
    if (find && (*out = find(context, SPEC_TABLE, name)))
        return 0;
    nearest_init(&nearest, name);
    for (size_t i = 0; i < ARRAY_COUNT(statistics); i++) {
        if (strcmp(statistics[i].name, name) == 0)
            return (*out = strdup(statistics[i].spec)) ? 0 : why_no_memory(why);
        nearest_offer(&nearest, statistics[i].name);
    }
    why_set_at(why, 0, (int)(word - text), "no %sstatistic is named \"%.64s\"",
               find ? "" : "ready-made ", name);
    nearest_suggest(&nearest, why);
    return PM_ERR_NAME;
}

static const char *name_in(const struct spec_word *probe)
{
    return strncasecmp(probe->text, PREFIX, strlen(PREFIX)) ? NULL : probe->text + strlen(PREFIX);
}

static const char *function_in(const struct spec_word *probe)
{
    size_t length = strlen(SPEC_FUNCTION_PREFIX);

    return strncasecmp(probe->text, SPEC_FUNCTION_PREFIX, length) ? NULL : probe->text + length;
}

size_t named_function_length(const char *function)
{
    const char *quote = strrchr(function, '"') ?: strrchr(function, '\'');

    return (size_t)(strchrnul(quote ?: function, '(') - function);
}

static bool has_stages(const struct spec_clause *clause)
{
    return clause->predicate || clause->nlets || clause->nselect || clause->limit ||
           clause->stack || clause->span || clause->trigger;
}

bool named_all_bare_functions(const struct spec *spec)
{
    for (size_t i = 0; i < spec->nclauses; i++) {
        const char *function = function_in(&spec->clauses[i].probe);

        if (!function || function[named_function_length(function)] || has_stages(&spec->clauses[i]))
            return false;
    }
    return spec->nclauses > 0 && !has_stages(&spec->bare) && !spec->summary.kind && !spec->open;
}

const char *named_function_of(const char *probe, size_t *length)
{
    const char *end = strchr(probe, '\0'), *start = end;

    if (end > probe && strchr("'\"", end[-1])) {
        const char *opening = memrchr(probe, end[-1], (size_t)(end - 1 - probe));

        start = opening ? opening + 1 : probe;
        end--;
    } else {
        while (start > probe && start[-1] != ':')
            start -= start - probe > 3 && start[-2] == ':' && start[-3] == ':' ? 3 : 1;
    }
    *length = (size_t)(end - start);
    return start;
}

/* An empty list of values is for the return too. */
char *named_function_spans(const char *function, bool is_in_kernel)
{
    char letter = is_in_kernel ? 'k' : 'u', *text;
    size_t length = named_function_length(function);

    if (strcmp(function + length, "()") == 0)
        length = strlen(function);
    return asprintf(&text, "%cprobe:%s -> %cretprobe:%.*s by common_pid", letter, function, letter,
                    (int)length, function) < 0
               ? NULL
               : text;
}

/* With nobody to ask, a word before the function is taken for a file, and not for a module. */
static int parse_function(const struct expansion *expansion, const char *function,
                          struct spec **out)
{
    char *text =
        expansion->find ? expansion->find(expansion->context, SPEC_FUNCTIONS, function) : NULL;

    if (!text && !(text = named_function_spans(
                       function, !memchr(function, ':', named_function_length(function)))))
        return why_no_memory(expansion->why);
    int code = spec_parse(text, strlen(text), out, expansion->why);
    free(text);
    return code;
}

bool named_is_span(const struct spec_clause *clause)
{
    return clause->span || name_in(&clause->probe) || function_in(&clause->probe) ||
           (clause->named && named_all_spans(clause->named));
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
    char *text =
        expansion->find && !own ? expansion->find(expansion->context, SPEC_SPANS, name) : NULL;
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
    for (size_t i = 0; i < ARRAY_COUNT(only_probes); i++) {
        if (strcmp(only_probes[i].name, name) == 0)
            return spec_parse(only_probes[i].spec, strlen(only_probes[i].spec), out,
                              expansion->why);
        nearest_offer(&nearest, only_probes[i].name);
    }
    if (own)
        return why_set(expansion->why, -ELOOP, "spans:%.64s is defined by way of itself", name);
    why_set(expansion->why, 0, "no spans are named \"%.64s\"%s", name,
            nearest.count ? "" : "; see ktrace-spans(7)");
    nearest_suggest(&nearest, expansion->why);
    return PM_ERR_NAME;
}

static int expand(struct expansion *expansion, struct spec *spec);

static int expand_probe(struct expansion *expansion, const struct spec_word *probe,
                        struct spec **out)
{
    const char *name = name_in(probe);

    if (*out) /* a tool, or the first part of a chain */
        return expand(expansion, *out);
    if (function_in(probe)) {
        int code = parse_function(expansion, function_in(probe), out);

        expansion->why->at = code < 0 ? probe->at : expansion->why->at;
        return code;
    }
    if (!name || strcasecmp(probe->text, SPEC_OFFCPU) == 0)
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

bool named_starts_with(const struct spec_clause *clause, const char *probe)
{
    const char *text = clause->probe.text;
    char glob[SPEC_TEXT_MAX + 1];

    snprintf(glob, sizeof(glob), "%.*s", (int)strcspn(text, "("), text);
    if (!strchr(glob, ':') && strchr(probe, ':'))
        probe = strchr(probe, ':') + 1;
    return strcmp(text, probe) == 0 || fnmatch(glob, probe, 0) == 0;
}

static const char *find_end(const struct spec *spec, const char *probe)
{
    const char *end = NULL;

    for (size_t i = 0; spec && i < spec->nclauses && !end; i++) {
        const struct spec_clause *clause = &spec->clauses[i];

        if (!clause->span)
            end = find_end(clause->named, probe);
        else if (named_starts_with(clause, probe) && !strpbrk(clause->span->end.text, "*?[(") &&
                 !clause->span->sides[1] && strcmp(clause->span->end.text, probe) != 0)
            end = clause->span->end.text;
    }
    return end;
}

char *named_end_of(const char *text, const char *probe)
{
    struct spec *spec;
    struct why ignored;

    if (!text || spec_parse(text, strlen(text), &spec, &ignored) < 0)
        return NULL;
    named_expand(spec, NULL, NULL, &ignored);
    const char *end = find_end(spec, probe);
    char *copy = end ? strdup(end) : NULL;
    spec_free(spec);
    return copy;
}
