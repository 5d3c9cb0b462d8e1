/* settings.h - the options of a "set" clause. */
#ifndef KTRACE_SETTINGS_H
#define KTRACE_SETTINGS_H

#include "spec/scan.h"

/* Parses "k=v, k=v" into settings. */
int spec_parse_settings(struct scan *scan, struct spec_setting settings[SPEC_OPTIONS]);

const char *spec_option_name(enum spec_option option);

/* Refuses what only a flight recorder may have, in a spec that is not one.  One that persists
 * gets tracefs as its source. */
int spec_check_flight(struct spec *spec, struct why *why);

#endif
