#include "schema/probe.h"

#include <string.h>

bool probe_tells_of_interrupts(const char *probe)
{
    return strcmp(probe, "sched:sched_waking") == 0 || strcmp(probe, "sched:sched_wakeup") == 0 ||
           strcmp(probe, "signal:signal_generate") == 0;
}

int probe_name_field(const struct probe_source *source, struct pmev_field *field, struct why *why)
{
    field->pmid = PMEV_ANON_PMID(pmev_field_type(field));
    return source->name_field ? source->name_field(source->context, field, why) : 0;
}

int probe_lay_out(const struct probe_source *source, const char *probe,
                  const struct pmev_field *fields, size_t count, struct pmev_layout **out,
                  struct why *why)
{
    int code = pmev_layout_new(probe, source->common, fields, count, out);

    return code < 0 ? why_set(why, code, "cannot lay out %s: %s", probe, pmErrStr(code)) : 0;
}
