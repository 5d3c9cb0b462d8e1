/* filter.h - predicates bound to one probe's fields: evaluated here, and rendered for the kernel.
 *
 * A comparison on a field that this probe lacks is unknown, as NULL is in SQL, and an event
 * is accepted only if the whole is true. */
#ifndef KTRACE_FILTER_H
#define KTRACE_FILTER_H

#include "spec/vocabulary.h"

#define FILTER_KERNEL_MAX 4000 /* the kernel takes less than a page */

struct filter;

/* What a filter reads about the running task that an event from tracefs does not say. */
enum { FILTER_USES_PID = 1, FILTER_USES_UID = 2, FILTER_USES_CGROUP = 4, FILTER_USES_COMM = 8 };

/* Checks a predicate against all the probes that it will see.  Refuses a field that none of
 * them has, and a comparison that makes sense, or can be true, for none of those that have it. */
int filter_check(const struct predicate *predicate, const struct vocabulary *vocabularies,
                 size_t count, struct why *why);

struct filter_part {
    const struct predicate *predicate; /* may be NULL */
    struct vocabulary vocabulary;
};

/* Binds the conjunction of parts, which have one layout.  The filter borrows that and the fields
 * that it finds.  On success the caller owns *out, which is NULL if all would pass. */
int filter_bind(const struct filter_part *parts, size_t count, struct filter **out,
                struct why *why);
void filter_free(struct filter *filter); /* accepts NULL */

/* These take a filter that is not NULL. */
bool filter_accepts(const struct filter *filter, const struct pmev_event *event);
bool filter_rejects_all(const struct filter *filter); /* whatever the event holds */
unsigned filter_uses(const struct filter *filter);

unsigned filter_field_uses(const struct pmev_field *field);

/* Writes a kernel filter that accepts at least every event that any of the filters does.
 * NULL filters accept all.  The text is empty if the kernel has to pass everything. */
void filter_render(const struct filter *const *filters, size_t count, char text[FILTER_KERNEL_MAX]);

/* The field that a name means for this probe: its own, else the running task's (which has the
 * place PMEV_HEADER), else NULL. */
const struct pmev_field *filter_field(const struct pmev_layout *layout, const char *name);

/* This and the rest see only stored fields: for a computed one, those that it comes from. */
void filter_visit_fields(const struct filter *filter, computed_visit_fn *visit, void *context);
/* Whether an event that has this one's values in the known fields could be accepted. */
typedef bool filter_known_fn(void *context, const struct pmev_field *field);
bool filter_could_accept(const struct filter *filter, const struct pmev_event *event,
                         filter_known_fn *is_known, void *context);
/* Lets respell refuse each text that a field is compared with whole, or lend another. */
typedef int filter_respell_fn(void *context, const struct pmev_field *field, const char **text,
                              struct why *why);
int filter_respell(struct filter *filter, filter_respell_fn *respell, void *context,
                   struct why *why);

#endif
