#include "engine/plan/scope.h"

#include <stdlib.h>
#include <string.h>

int scope_init(struct scope *scope, const char *cgroup, struct why *why)
{
    char *glob = malloc(2 * strlen(cgroup) + sizeof("/*"));

    *scope = (struct scope){
        .either = { PREDICATE_ANY, .members = &scope->same },
        .same = { PREDICATE_EQUAL, .next = &scope->below, .field.text = "CGROUP",
                  .value.text = (char *)cgroup },
        .below = { PREDICATE_GLOB, .field.text = "CGROUP", .value.text = glob },
    };
    if (!glob)
        return why_no_memory(why);
    for (; *cgroup; *glob++ = *cgroup++)
        if (strchr("*?[\\", *cgroup))
            *glob++ = '\\';
    stpcpy(glob, "/*");
    return 0;
}

void scope_clear(struct scope *scope)
{
    free(scope->below.value.text);
}
