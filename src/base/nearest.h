/* nearest.h - "did you mean": keeps the few names closest to a wrong one. */
#ifndef KTRACE_BASE_NEAREST_H
#define KTRACE_BASE_NEAREST_H

#include "base/why.h"

#define NEAREST_KEPT 3
#define NEAREST_NAME_MAX 128

struct nearest {
    const char *wrong; /* borrowed */
    size_t count;
    struct {
        char name[NEAREST_NAME_MAX];
        unsigned distance;
    } best[NEAREST_KEPT];
};

void nearest_init(struct nearest *nearest, const char *wrong);
/* Copies name if it is among the closest.  Quick enough for 200,000 names. */
void nearest_offer(struct nearest *nearest, const char *name);
/* Appends "; did you mean a or b?" to the reason, if any name was close. */
void nearest_suggest(const struct nearest *nearest, struct why *why);

#endif
