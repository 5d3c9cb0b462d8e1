/* uprobe.c - probes on the functions of programs and libraries. */
#include "source/dynamic/user_sites.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct walk {
    const struct resolution *resolution;
    struct program *program; /* NULL in a long listing */
    struct fetch_list values;
    struct dynamic_probe *last; /* is held back, to tell of those that were refused */
    size_t refused;
    struct why refusal; /* the first */
};

static int describe(struct dynamic_probe *probe, size_t count, struct why *why)
{
    int result = 0;

    if (count > 1)
        result =
            dynamic_probe_note(probe, why, "%zu functions have this name; all are probed", count);
    if (result >= 0 && probe->facts.probes_exits)
        result = dynamic_probe_note(probe, why, "its return instructions are probed");
    return result;
}

static int make_probe(struct walk *walk, const struct user_function *functions, size_t count,
                      struct why *why)
{
    struct dynamic_probe *probe = NULL, *earlier = walk->last;
    int result = dynamic_probe_new(walk->resolution, "", functions->name, &probe, why);

    if (result >= 0)
        user_sites_choose(walk->program, probe, functions, count);
    for (size_t i = 0; result >= 0 && i < count; i++)
        result = user_sites_add(walk->resolution, walk->program, probe, &functions[i],
                                &walk->values, why);
    if (result >= 0 && (result = describe(probe, count, why)) >= 0) {
        walk->last = probe;
        return earlier ? resolution_deliver(walk->resolution, earlier, 0, why) : 0;
    }
    dynamic_probe_free(probe);
    if (result != USER_SITES_REFUSED)
        return result;
    if (!walk->refused++)
        walk->refusal = *why;
    return 0;
}

static int deliver_last(struct walk *walk, int result, struct why *why)
{
    if (result >= 0 && !walk->last) {
        *why = walk->refusal;
        return -EINVAL;
    }
    if (result >= 0 && walk->refused &&
        asprintf(&walk->last->left_out, "%zu function%s left out; %s", walk->refused,
                 walk->refused == 1 ? " is" : "s are", walk->refusal.text) < 0) {
        walk->last->left_out = NULL;
        result = why_no_memory(why);
    }
    return resolution_deliver(walk->resolution, walk->last, result, why);
}

int uprobe_resolve(const struct resolution *resolution, struct why *why)
{
    const struct probe_text *text = resolution->text;
    struct walk walk = { .resolution = resolution };
    struct user_functions functions;

    int result = user_functions_find(resolution->elf, text->name.pattern, text->kind->returns,
                                     &functions, why);
    if (result >= 0)
        result = resolution_check_count(resolution, functions.count, why);
    if (result >= 0)
        result = resolution_untyped_values(resolution, "the types of user code are not read",
                                           &walk.values, why);
    if (result >= 0 && functions.count <= DYNAMIC_GLOB_MAX &&
        !(walk.program = program_new(resolution->elf)))
        result = why_no_memory(why);
    for (size_t i = 0, count; result >= 0 && i < functions.count; i += count) {
        count = user_functions_namesakes(&functions, i);
        result = make_probe(&walk, &functions.items[i], count, why);
    }
    result = deliver_last(&walk, result, why);
    program_free(walk.program);
    user_functions_clear(&functions);
    return result;
}
