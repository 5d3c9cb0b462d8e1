/* key_names.h - the keys of statistics that name a number as this machine does. */
#ifndef KTRACE_SCHEMA_KEY_NAMES_H
#define KTRACE_SCHEMA_KEY_NAMES_H

#include "schema/probe.h"

extern const struct key_namer key_names[];
/* Without device, whose numbers may have meant other devices when they were recorded. */
extern const struct key_namer *const recorded_key_names;

#endif
