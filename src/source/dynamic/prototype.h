/* prototype.h - what a probe records of a function whose types are known.  No I/O. */
#ifndef KTRACE_SOURCE_DYNAMIC_PROTOTYPE_H
#define KTRACE_SOURCE_DYNAMIC_PROTOTYPE_H

#include "source/dynamic/typed_value.h"
#include "symbols/kernel_types.h"

/* A function's arguments, or else its results. */
struct parameters {
    struct typed_value items[FETCH_ARGUMENTS_MAX];
    const char *names[FETCH_ARGUMENTS_MAX]; /* as declared */
    size_t count;
};

/* Counts the item after the last, which has been filled in, and names its field. */
void parameters_name(struct parameters *parameters, const char *name);
/* Adds a field for each that can have one, and adds to note->text why any other cannot. */
void parameters_put_defaults(const struct parameters *parameters, struct fetch_list *out,
                             struct why *note);
int parameters_put_request(const struct parameters *parameters, const char *function, bool returns,
                           const struct probe_request *request, struct fetch_list *out,
                           struct why *why);

/* For a kernel function: gives the arguments or the return value, then what text asks for.
 * note->text is set to why an argument was left out, or to "". */
int prototype_values(const struct arch *arch, const struct kernel_prototype *prototype,
                     const char *function, const struct probe_text *text, struct fetch_list *out,
                     struct why *note, struct why *why);

#endif
