/* key_names.h - the keys of statistics that name a number as this machine does. */
#ifndef KTRACE_SCHEMA_KEY_NAMES_H
#define KTRACE_SCHEMA_KEY_NAMES_H

#include "schema/probe.h"

#define KEY_NAMERS 8 /* with room for the empty one */

extern const struct key_namer key_names[KEY_NAMERS];

struct device_names {
    const char *(*find)(const void *context, const char *number); /* "MAJOR:MINOR"; may give NULL */
    const void *context;
};

/* The same keys for a recording, whose numbers may have meant other devices.  Borrows devices. */
void key_names_recorded(struct key_namer namers[KEY_NAMERS], const struct device_names *devices);

#endif
