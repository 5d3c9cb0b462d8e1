/* arguments.h - the arguments of a request, checked.  A mistake is explained in call->why. */
#ifndef KTRACE_WEB_ARGUMENTS_H
#define KTRACE_WEB_ARGUMENTS_H

#include "web/api.h"

bool call_has(struct call *call, const char *name);
int call_number(struct call *call, const char *name, int64_t least, int64_t most, int64_t *number);
/* Leaves *number as it is if the argument is not given. */
int call_option(struct call *call, const char *name, int64_t least, int64_t most, int64_t *number);
/* With no bounds it is all that there is. */
int call_period(struct call *call, struct period *period);
int call_grouping(struct call *call, enum grouping *grouping);
/* The caller has zeroed it, and clears it whatever this returns. */
int call_excerpt(struct call *call, struct excerpt *excerpt);
int call_job(struct call *call, struct job **job);
/* Sets *open if it is a span that is open, and otherwise sets that to NULL and *id. */
int call_event(struct call *call, uint32_t *id, const struct open_span **open);

#endif
