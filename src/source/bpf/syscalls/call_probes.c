#include "source/bpf/syscalls/call_probes.h"

#include "source/bpf/syscalls/probe_ids.h"
#include "source/catalog.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

struct match {
    struct syscall_probe probe;
    char name[SYSCALL_PROBE_SIZE];
};

/* Whether the pattern's system, if it has one, could be one of ours. */
static bool could_match(const char *pattern)
{
    char system[SYSCALL_PROBE_SIZE];
    size_t length = strcspn(pattern, ":");

    if (!pattern[length] || length >= sizeof(system) || strcspn(pattern, "*?[") < length)
        return true;
    *(char *)mempcpy(system, pattern, length) = '\0';
    return strcmp(system, "syscalls") == 0 || strcmp(system, "raw_syscalls") == 0;
}

static bool next_match(const char *pattern, size_t *cursor, struct match *match)
{
    while (syscall_probe_next(cursor, &match->probe)) {
        syscall_probe_name(match->probe, match->name);
        if (fnmatch(pattern, strchr(pattern, ':') ? match->name : strchr(match->name, ':') + 1,
                    0) == 0)
            return true;
    }
    return false;
}

bool call_probes_match(const char *pattern)
{
    struct match match;

    return could_match(pattern) && next_match(pattern, &(size_t){ 0 }, &match);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct match *)a)->name, ((const struct match *)b)->name);
}

/* In the order of their names, for the caller to free.  Returns NULL if there is no memory. */
static struct match *find_matches(const char *pattern, size_t *count)
{
    struct match *matches = calloc(SYSCALL_SIDES * (syscall_count() + 2), sizeof(*matches));
    size_t cursor = 0;

    for (*count = 0; matches && next_match(pattern, &cursor, &matches[*count]);)
        ++*count;
    if (matches)
        qsort(matches, *count, sizeof(*matches), compare_names);
    return matches;
}

static int make(struct catalog *catalog, struct catalog_entry *entry, const void *argument,
                struct why *why)
{
    const struct match *match = argument;
    struct format *format;
    int code = syscall_probe_format(match->probe, &format, why);

    if (code < 0)
        return code;
    format->id = (int)probe_ids_encode(match->probe);
    code = catalog_lay_out(catalog, entry, match->name, format, why);
    format_free(format);
    return code;
}

int call_probes_resolve(struct catalog *catalog, const char *pattern, probe_found_fn *found,
                        void *context, struct why *why)
{
    static const struct catalog_kind kind = { .size = sizeof(struct catalog_entry), .make = make };
    size_t count;
    struct match *matches = find_matches(pattern, &count);
    int code = matches ? 0 : why_no_memory(why);

    for (size_t i = 0; i < count && code >= 0; i++)
        code = catalog_find(catalog, &kind, matches[i].name, &matches[i], found, context, why);
    free(matches);
    return code;
}

int call_probes_list(const char *pattern, FILE *out, struct why *why)
{
    size_t count;
    struct match *matches = find_matches(pattern, &count);

    if (!matches)
        return why_no_memory(why);
    for (size_t i = 0; i < count; i++)
        source_describe(out, matches[i].name, syscall_probe_format_text(matches[i].probe));
    free(matches);
    return 0;
}
