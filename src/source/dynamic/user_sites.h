/* user_sites.h - the places at which a user function is probed.  Use it in a confined child. */
#ifndef KTRACE_SOURCE_DYNAMIC_USER_SITES_H
#define KTRACE_SOURCE_DYNAMIC_USER_SITES_H

#include "source/dynamic/dynamic_probe.h"
#include "symbols/code/program.h"
#include "symbols/user_functions.h"

#define USER_SITES_REFUSED (-ENOTSUP)

/* Chooses how the probe sees the returns of these functions, which share its name. */
void user_sites_choose(struct program *program, struct dynamic_probe *probe,
                       const struct user_function *functions, size_t count);
/* Adds the sites of one of them, each with these values and those of user_frame.h.  Returns
 * USER_SITES_REFUSED if the function cannot be probed without harm or without being wrong. */
int user_sites_add(const struct resolution *resolution, struct program *program,
                   struct dynamic_probe *probe, const struct user_function *function,
                   const struct fetch_list *values, struct why *why);

#endif
