#include "engine/relay.h"

#include <fnmatch.h>
#include <string.h>

#define MOVING "@(read|readv|write|writev|splice|tee|recv*|send*)"
#define WAITING "@(*poll*|*select*)"
#define PLUMBING "@(rt_sigprocmask|futex|getpid|getrandom|clock_gettime)" /* around each packet */

static bool is_one_of(const char *calls, const char *call)
{
    return fnmatch(calls, call, FNM_EXTMATCH) == 0;
}

static bool read_descriptor(const struct pmev_layout *layout, const struct pmev_event *event,
                            uint64_t *fd)
{
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(layout, &count);

    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, "fd") == 0)
            return pmev_field_integer(&fields[i], event, fd) >= 0;
    return false;
}

bool relay_carries(struct relay *relay, const struct pmev_layout *layout,
                   const struct pmev_event *event)
{
    const char *entry = strstr(pmev_layout_probe(layout), ":sys_enter_");
    const char *exit = strstr(pmev_layout_probe(layout), ":sys_exit_");
    uint64_t fd;

    if (!entry && !exit) /* the raw probes do not say what their numbers mean */
        return true;
    const char *call = entry ? entry + strlen(":sys_enter_") : exit + strlen(":sys_exit_");
    bool carries = relay->call_carries;
    if (entry && read_descriptor(layout, event, &fd))
        carries = (int32_t)fd >= 0 && (relay->descriptors & RELAY_BIT((int32_t)fd));
    else if (entry || relay->in_call != event->tid)
        carries = is_one_of(MOVING, call) || is_one_of(WAITING, call) ||
                  (relay->is_terminal && is_one_of(PLUMBING, call));
    relay->in_call = entry ? event->tid : 0;
    relay->call_carries = carries;
    return carries;
}
