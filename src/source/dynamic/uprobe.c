/* uprobe.c - probes on the functions of programs and libraries. */
#include "base/output.h"
#include "source/dynamic/user_sites.h"
#include "source/dynamic/user_values.h"
#include "symbols/code/capstone.h"
#include "symbols/demangle.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define SIGNATURES_MAX 8 /* that a listing shows of one probe */

struct values {
    struct fetch_list list;
    struct why note;
};

/* Functions of one name, and the values of each. */
struct group {
    struct user_function *functions;
    struct values *values;
    size_t count;
};

struct walk {
    const struct resolution *resolution;
    struct program *program;
    struct user_values values;
    struct dynamic_probe *last; /* is held back, to tell of those that were refused */
    size_t refused;
    struct why refusal; /* the first */
};

static int note_signature(struct dynamic_probe *probe, const struct user_function *function,
                          struct why *why)
{
    char *signature = demangle(function->symbol->name, DEMANGLE_SIGNATURE);
    int result = signature && strcmp(signature, function->name) != 0
                     ? dynamic_probe_note(probe, why, "it is %s", signature)
                     : 0;

    free(signature);
    return result;
}

static int describe(struct dynamic_probe *probe, const struct group *group, struct why *why)
{
    const char *note = group->values->note.text;
    size_t count = group->count;
    int result = 0;

    if (group->functions->is_choice)
        result = dynamic_probe_note(probe, why, "it is indirect, with %zu implementations", count);
    else if (count > 1)
        result =
            dynamic_probe_note(probe, why, "%zu functions have this name; all are probed", count);
    for (size_t i = 0; result >= 0 && i < count && i < SIGNATURES_MAX; i++)
        result = note_signature(probe, &group->functions[i], why);
    if (result >= 0 && *note)
        result = dynamic_probe_note(probe, why, "%s", note);
    if (result >= 0 && probe->facts.probes_exits && !probe->kind->of_callee)
        result = dynamic_probe_note(probe, why, "its return instructions are probed");
    return result;
}

static int pass_over_refused(struct walk *walk, int result, const struct why *why)
{
    if (result != USER_SITES_REFUSED)
        return result;
    if (!walk->refused++)
        walk->refusal = *why;
    return 0;
}

static int make_probe(struct walk *walk, const struct group *group, struct why *why)
{
    struct dynamic_probe *probe = NULL, *earlier = walk->last;
    int result = dynamic_probe_new(walk->resolution, "", group->functions->name, &probe, why);

    if (result >= 0)
        user_sites_choose(walk->program, probe, group->functions, group->count);
    for (size_t i = 0; result >= 0 && i < group->count; i++)
        result = user_sites_add(walk->resolution, walk->program, probe, &group->functions[i],
                                &group->values[i].list, why);
    if (result >= 0 && (result = describe(probe, group, why)) >= 0) {
        walk->last = probe;
        return earlier ? resolution_deliver(walk->resolution, earlier, 0, why) : 0;
    }
    dynamic_probe_free(probe);
    return pass_over_refused(walk, result, why);
}

/* Moves those with the same fields as the first to the front, and returns how many they are. */
static size_t gather_alike(const struct group *group)
{
    size_t count = 1;

    for (size_t i = 1; i < group->count; i++) {
        if (!fetch_lists_agree(&group->values->list, &group->values[i].list))
            continue;
        struct user_function function = group->functions[i];
        struct values values = group->values[i];
        group->functions[i] = group->functions[count];
        group->values[i] = group->values[count];
        group->functions[count] = function;
        group->values[count++] = values;
    }
    return count;
}

/* Overloads whose fields differ become several probes with one name. */
static int make_probes(struct walk *walk, struct user_function *namesakes, size_t count,
                       struct why *why)
{
    struct values *values = malloc(count * sizeof(*values));
    struct group rest = { namesakes, values, 0 };
    int result = values ? 0 : why_no_memory(why);

    for (size_t i = 0; values && result >= 0 && i < count; i++) {
        struct values *next = &values[rest.count];

        result = user_values_of(&walk->values, &namesakes[i], &next->list, &next->note, why);
        if (result >= 0)
            namesakes[rest.count++] = namesakes[i];
        result = pass_over_refused(walk, result, why);
    }
    while (result >= 0 && rest.count) {
        struct group alike = { rest.functions, rest.values, gather_alike(&rest) };

        result = make_probe(walk, &alike, why);
        rest = (struct group){ rest.functions + alike.count, rest.values + alike.count,
                               rest.count - alike.count };
    }
    free(values);
    return result;
}

static int deliver_last(struct walk *walk, int result, struct why *why)
{
    if (result >= 0 && !walk->last) {
        *why = walk->refusal;
        return USER_SITES_REFUSED;
    }
    if (result >= 0 && walk->refused &&
        asprintf(&walk->last->left_out, "%zu function%s left out; %s", walk->refused,
                 walk->refused == 1 ? " is" : "s are", walk->refusal.text) < 0) {
        walk->last->left_out = NULL;
        result = why_no_memory(why);
    }
    return resolution_deliver(walk->resolution, walk->last, result, why);
}

static int make_all(const struct resolution *resolution, struct user_functions *functions,
                    struct why *why)
{
    struct walk walk = { .resolution = resolution,
                         .program = program_new(resolution->elf),
                         .values.resolution = resolution };
    int result = 0;

    if (!walk.program)
        result = capstone_load(why) ? why_no_memory(why) : -ENOTSUP;
    for (size_t i = 0, count; result >= 0 && i < functions->count; i += count) {
        count = user_functions_namesakes(functions, i);
        result = make_probes(&walk, &functions->items[i], count, why);
    }
    result = deliver_last(&walk, result, why);
    user_values_clear(&walk.values);
    program_free(walk.program);
    return result;
}

/* More than can be probed at once are listed by name alone, which reads neither code nor DWARF. */
static int list_names(const struct resolution *resolution, const struct user_functions *functions,
                      struct why *why)
{
    struct dynamic_probe *probe = NULL;
    struct output names = { 0 };

    int result = dynamic_probe_new(resolution, "", "*", &probe, why);
    if (result < 0)
        return result;
    size_t prefix = strrchr(probe->name, ':') + 1 - probe->name;
    for (size_t i = 0; i < functions->count; i += user_functions_namesakes(functions, i)) {
        const char *name = functions->items[i].name, *quote = probe_quote_for(name);
        char *start = output_reserve(&names, prefix + strlen(name) + sizeof("''\n"));
        char *end =
            stpcpy(stpcpy(stpcpy(put_bytes(start, probe->name, prefix), quote), name), quote);

        why_make_printable(start + prefix);
        output_commit(&names, stpcpy(end, "\n"));
    }
    probe->names = names.text;
    return resolution_deliver(resolution, probe, 0, why);
}

int uprobe_resolve(const struct resolution *resolution, struct why *why)
{
    const struct probe_text *text = resolution->text;
    struct user_functions functions;

    int result = user_functions_find(resolution->elf, text->name.pattern, text->kind->returns,
                                     &functions, why)
                     ?: resolution_check_count(resolution, functions.count, why);
    if (result >= 0 && functions.count > DYNAMIC_GLOB_MAX)
        result = list_names(resolution, &functions, why);
    else if (result >= 0)
        result = make_all(resolution, &functions, why);
    user_functions_clear(&functions);
    return result;
}
