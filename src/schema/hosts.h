/* hosts.h - small numbers for the hosts that merged events name.  0 stands for none. */
#ifndef KTRACE_SCHEMA_HOSTS_H
#define KTRACE_SCHEMA_HOSTS_H

#include <pcp/event.h>

#define HOSTS_MAX 256

struct hosts { /* starts as all zeros */
    struct host *table, *list[HOSTS_MAX];
};

/* name may be NULL.  Gives 0 if there are too many, or no memory. */
unsigned hosts_number(struct hosts *hosts, const struct pmev_param *name);
const char *hosts_name(const struct hosts *hosts, unsigned number); /* "" for none */
void hosts_clear(struct hosts *hosts);

#endif
