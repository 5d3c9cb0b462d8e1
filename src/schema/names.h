/* names.h - how fields and tracepoints are spelt as metrics, and what a field's name implies.
 * The agent and the archives that we write share these, so that they agree. */
#ifndef KTRACE_SCHEMA_NAMES_H
#define KTRACE_SCHEMA_NAMES_H

#include <pcp/event.h>

#define NAMES_SIZE 512
#define NAMES_DOMAIN 229
/* The clusters below NAMES_FIRST_CLUSTER are for names that are fixed in the code. */
enum { NAMES_COMMON_CLUSTER = 3, NAMES_FIRST_CLUSTER = 64, NAMES_CLUSTERS = 4096 };
enum { NAMES_ITEMS = 1024 };

#define NAMES_EVENTS "trace.events"
#define NAMES_FIELD "trace.field."
#define NAMES_FUNCTION "trace.function."
#define NAMES_FUNCTION_SET NAMES_FUNCTION "set."
#define NAMES_HOST NAMES_FIELD "common.host" /* only where several hosts' events are merged */
#define NAMES_PROBE "trace.probe."
#define NAMES_SPANS "trace.spans."
#define NAMES_STATS "trace.stats."
#define NAMES_STREAM "trace.stream."
#define NAMES_STREAM_HELP                                                                          \
    "Events of the named stream " /* then its name, and on a new line its spec */

/* The parameters that every record starts with, as ROW(name, item, type, units, summary). */
/* clang-format off */
#define NAMES_NSEC { .dimTime = 1, .scaleTime = PM_TIME_NSEC }
#define NAMES_COMMONS(ROW)                                                                         \
    ROW("trace.field.common.probe", PMEV_PROBE, PM_TYPE_STRING, { 0 },                             \
        "the probe that made an event"),                                                           \
    ROW("trace.field.common.time", PMEV_TIME, PM_TYPE_U64, NAMES_NSEC,                             \
        "an event's time since the epoch"),                                                        \
    ROW("trace.field.common.cpu", PMEV_CPU, PM_TYPE_32, { 0 },                                     \
        "the CPU that an event happened on"),                                                      \
    ROW("trace.field.common.pid", PMEV_PID, PM_TYPE_32, { 0 },                                     \
        "the process that was running at an event, or -1 if that is not known"),                   \
    ROW("trace.field.common.tid", PMEV_TID, PM_TYPE_32, { 0 },                                     \
        "the thread that was running at an event"),                                                \
    ROW("trace.field.common.comm", PMEV_COMM, PM_TYPE_STRING, { 0 },                               \
        "the name of the thread that was running at an event")
/* clang-format on */

uint32_t names_hash(const char *name); /* the same on every machine, for ever */
/* A name's hash chooses its PMID.  If that is another's, add 1 to attempt. */
pmID names_pmid(unsigned domain, const char *name, unsigned attempt);
/* Appends text as one part of a metric's name.  Returns false if it does not fit. */
bool names_append(char name[NAMES_SIZE], const char *text, size_t length);
/* Returns the last part of a metric's name, with each escape turned back in place. */
char *names_last_part(char *name);

/* What follows the prefix, or NULL if name does not start with it. */
const char *names_after(const char *name, const char *prefix);
/* Lends the spec in the help text of a stream, or returns NULL.  Accepts NULL. */
const char *names_stream_spec(const char *help);

/* Returns false if the name does not fit. */
bool names_of_field(const struct pmev_field *field, char name[NAMES_SIZE]);
/* Fills in the type and units.  Both depend on the name alone, and so can never change. */
void names_describe_field(const char *name, pmDesc *desc);
void names_field_help(const char *name, bool one_line, char *text, size_t size);
/* Gives "system:event" for trace.probe.SYSTEM.EVENT.  Each tracepoint has only one spelling. */
bool names_to_tracepoint(const char *name, char tracepoint[NAMES_SIZE]);
/* Gives the symbol for trace.function.FUNC.  An escape that no symbol needs is plain text. */
bool names_to_function(const char *name, char function[NAMES_SIZE]);

#endif
