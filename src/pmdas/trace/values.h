/* values.h - collects one metric's values for a fetch. */
#ifndef KTRACE_VALUES_H
#define KTRACE_VALUES_H

#include <pcp/pmapi.h>
#include <stdbool.h>

struct values { /* set the first two */
    const pmDesc *desc;
    const pmProfile *profile;
    pmValueSet *set;
    int capacity;
};

/* Whether the client asked for that instance.  Adding one that it did not ask for does nothing. */
bool values_wanted(const struct values *values, int instance);

/* For the integer types. */
int values_add_number(struct values *values, int instance, uint64_t number);
int values_add_text(struct values *values, int instance, const char *text);
/* Takes over block, whatever it returns; NULL means that there was no memory for it. */
int values_add_block(struct values *values, int instance, pmValueBlock *block);

/* Gives up the set, which holds only code if that is an error.  NULL if there is no memory. */
pmValueSet *values_finish(struct values *values, pmID pmid, int code);
void values_free_set(pmValueSet *set); /* accepts NULL */

#endif
