#include "spec/units.h"

#include "spec/number.h"

#include <fnmatch.h>
#include <string.h>

static const struct {
    const char *words[4];
    struct unit unit;
    unsigned pcp_scale;
} stated[] = {
    { { "ns", "nsec", "nsecs" }, { NUMBER_NSEC, 1 }, PM_TIME_NSEC },
    { { "us", "usec", "usecs" }, { NUMBER_NSEC, 1000 }, PM_TIME_USEC },
    { { "ms", "msec", "msecs" }, { NUMBER_NSEC, NUMBER_MSEC }, PM_TIME_MSEC },
    { { NULL }, { NUMBER_NSEC, NUMBER_SEC }, PM_TIME_SEC },
    { { "bytes" }, { NUMBER_BYTES, 1 }, PM_SPACE_BYTE },
    { { "kb" }, { NUMBER_BYTES, 1024 }, PM_SPACE_KBYTE },
};

static const struct {
    const char *probes, *fields;
    struct unit unit;
} known[] = {
    { "*", "?(*_)@(sec|secs|seconds)", { NUMBER_NSEC, NUMBER_SEC } },
    { "syscalls:sys_enter_epoll_?(p)wait", "timeout", { NUMBER_NSEC, NUMBER_MSEC } },
    { "sched:sched_stat_*", "@(runtime|delay)", { NUMBER_NSEC, 1 } },
    { "block:*", "nr_sector", { NUMBER_BYTES, 512 } },
};

struct unit units_stated(const char *name)
{
    const char *word = strchr(name, '\0');

    while (word > name && word[-1] != '_' && word[-1] != '.')
        word--;
    for (size_t i = 0; i < ARRAY_COUNT(stated); i++)
        for (const char *const *alias = stated[i].words; *alias; alias++)
            if (strcmp(word, *alias) == 0)
                return stated[i].unit;
    return (struct unit){ 0 };
}

struct unit units_of_field(const char *probe, const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(known); i++)
        if (fnmatch(known[i].probes, probe, FNM_EXTMATCH) == 0 &&
            fnmatch(known[i].fields, name, FNM_EXTMATCH) == 0)
            return known[i].unit;
    return units_stated(name);
}

pmUnits units_for_pcp(struct unit unit)
{
    for (size_t i = 0; i < ARRAY_COUNT(stated); i++) {
        if (stated[i].unit.kind != unit.kind || stated[i].unit.scale != unit.scale)
            continue;
        if (unit.kind == NUMBER_NSEC)
            return (pmUnits){ .dimTime = 1, .scaleTime = stated[i].pcp_scale };
        return (pmUnits){ .dimSpace = 1, .scaleSpace = stated[i].pcp_scale };
    }
    return (pmUnits){ 0 };
}
