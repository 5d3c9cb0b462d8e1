/* units.h - what a field is measured in.  A format file does not say, so only its name can. */
#ifndef KTRACE_SPEC_UNITS_H
#define KTRACE_SPEC_UNITS_H

#include <pcp/pmapi.h>
#include <stdint.h>

enum number_unit { NUMBER_PLAIN = 1, NUMBER_BYTES = 2, NUMBER_NSEC = 4, NUMBER_ANY = 7 };

struct unit {
    enum number_unit kind; /* 0 if there is none */
    uint64_t scale;        /* nanoseconds or bytes in one of it */
};

/* The unit that a field's or a metric's name states.  Archives hold these, so none may change. */
struct unit units_stated(const char *name);
/* The same, or else the unit that this field of this probe is known to have. */
struct unit units_of_field(const char *probe, const char *name);
pmUnits units_for_pcp(struct unit unit);

#endif
