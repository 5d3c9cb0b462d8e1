/* glossary.h - what an agent, several, or an archive knows about the records that it gives. */
#ifndef KTRACE_SCHEMA_GLOSSARY_H
#define KTRACE_SCHEMA_GLOSSARY_H

#include <pcp/event.h>

/* Each returns text that the caller frees, or NULL. */
struct glossary {
    void *context;
    char *(*metric_name)(void *context, pmID pmid);
    char *(*format_text)(void *context, const char *probe); /* of its format file */
};

#endif
