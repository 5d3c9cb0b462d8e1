/* glossary.h - what an agent, several, or an archive knows about the records that it gives. */
#ifndef KTRACE_SCHEMA_GLOSSARY_H
#define KTRACE_SCHEMA_GLOSSARY_H

#include "schema/format/naming.h"

#include <pcp/event.h>

/* Each returns text that the caller frees, or NULL. */
struct glossary {
    void *context;
    char *(*metric_name)(void *context, pmID pmid);
    char *(*format_text)(void *context, const char *probe); /* of its format file */
    const char *specs[2]; /* that the records come by, where they are known; borrowed */
};

/* A span has the probe of its start.  This adds the names of values that only its end has.
 * naming may be NULL. */
void glossary_name_end(const struct glossary *glossary, const char *probe, struct naming *naming);

#endif
