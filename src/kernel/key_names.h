/* key_names.h - the keys of statistics that name a number as this machine does. */
#ifndef KTRACE_KEY_NAMES_H
#define KTRACE_KEY_NAMES_H

#include "engine/probe.h"

extern const struct key_namer key_names[];

#endif
