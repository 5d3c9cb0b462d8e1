/* uprobe.c - probes on the functions of programs and libraries. */
#include "source/dynamic/dynamic_probe.h"
#include "symbols/user_functions.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int deliver_function(const struct resolution *resolution, const struct user_function *sites,
                            size_t count, const struct fetch_list *values, struct why *why)
{
    struct dynamic_probe *probe = NULL;
    char place[32];

    int result = dynamic_probe_new(resolution, "", sites->name, &probe, why);
    for (size_t i = 0; result >= 0 && i < count; i++) {
        snprintf(place, sizeof(place), ":0x%" PRIx64, sites[i].offset);
        result = dynamic_probe_add_site(probe, place, values, why);
    }
    if (result >= 0 && count > 1)
        result =
            dynamic_probe_note(probe, why, "%zu functions have this name; all are probed", count);
    return resolution_deliver(resolution, probe, result, why);
}

int uprobe_resolve(const struct resolution *resolution, struct why *why)
{
    const struct probe_text *text = resolution->text;
    struct user_functions functions;
    struct fetch_list values;

    int result = user_functions_find(resolution->elf, text->name.pattern, text->kind->returns,
                                     &functions, why);
    if (result >= 0)
        result = resolution_check_count(resolution, functions.count, why);
    if (result >= 0)
        result = resolution_untyped_values(resolution, "the types of user code are not read",
                                           &values, why);
    for (size_t i = 0, count; result >= 0 && i < functions.count; i += count) {
        count = user_functions_namesakes(&functions, i);
        result = deliver_function(resolution, &functions.items[i], count, &values, why);
    }
    user_functions_clear(&functions);
    return result;
}
