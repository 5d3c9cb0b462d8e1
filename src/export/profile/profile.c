#include "export/profile/profile.h"

#include "schema/frame.h"
#include "schema/names.h"

#include <errno.h>
#include <inttypes.h>
#include <pcp/event_archive.h>
#include <sys/param.h>

#define NO_FIELD SIZE_MAX

/* Where one shape of record has what is wanted. */
struct places {
    size_t stack, host, duration;
    bool is_long_wait;
};

void profile_init(struct profile *profile, struct glossary glossary)
{
    *profile = (struct profile){ .glossary = glossary, .waits.to = UINT64_MAX };
    for (int i = 0; i < PMEV_COMMONS; i++)
        profile->shapes.common[i] = shapes_common(i)->desc.pmid;
}

void profile_clear(struct profile *profile)
{
    waits_clear(&profile->waits);
    call_tree_clear(&profile->tree);
    shapes_clear(&profile->shapes, free);
}

static const struct places *places_of(const struct profile *profile, struct shape *shape)
{
    struct places *places = shape->user;

    if (places || !(places = shape->user = malloc(sizeof(*places))))
        return places;
    *places =
        (struct places){ NO_FIELD, NO_FIELD, NO_FIELD, strcmp(shape->probe, "wait:long") == 0 };
    for (size_t i = shape->count; i-- > 0;) {
        char *metric =
            profile->glossary.metric_name(profile->glossary.context, shape->fields[i].pmid);
        const char *name = metric ? names_last_part(metric) : "";
        bool is_text = shape->fields[i].type == PM_TYPE_STRING;

        if (is_text && strcmp(name, FRAME_FIELD) == 0)
            places->stack = i;
        if (!is_text && strcmp(name, "duration_ns") == 0)
            places->duration = i;
        if (is_text && metric && strcmp(metric, NAMES_HOST) == 0)
            places->host = i;
        free(metric);
    }
    return places;
}

int profile_note_record(struct profile *profile, uint64_t nsec, bool in_nsec, struct why *why)
{
    if (profile->records++ == 0) {
        profile->tree.in_nsec = in_nsec;
        profile->first = nsec;
    }
    profile->first = MIN(profile->first, nsec);
    profile->last = MAX(profile->last, nsec);
    if (profile->tree.in_nsec != in_nsec)
        return why_set(why, -EINVAL,
                       "some of these stacks are counted and some are timed, so they cannot be "
                       "added up; give a spec that chooses one kind");
    return 0;
}

static struct wait_report read_wait(const struct shaped *record, const struct places *places)
{
    struct wait_report wait = { .tid = record->common[PMEV_TID].atom.l,
                                .start = record->nsec,
                                .end = record->nsec,
                                .is_open = places->is_long_wait };

    if (places->host != NO_FIELD)
        wait.host = &record->fields[places->host];
    if (record->shape->kind == RECORD_SPAN)
        wait.end += shapes_duration(record);
    else if (places->duration != NO_FIELD)
        wait.start -= MIN(wait.start, record->fields[places->duration].atom.ull);
    return wait;
}

static int take_event(struct profile *profile, const struct shaped *record,
                      const struct places *places, struct why *why)
{
    const struct pmev_param *comm = &record->common[PMEV_COMM];
    bool is_span = record->shape->kind == RECORD_SPAN;

    if (places->stack == NO_FIELD) {
        profile->passed_over++;
        return 0;
    }
    if (profile->times_waits && !is_span && places->duration == NO_FIELD)
        return why_set(why, -ENOENT, "these waits have no duration; select it with them");
    const struct pmev_param *stack = &record->fields[places->stack];
    struct call_tree *tree = &profile->tree;
    struct call_node *node = call_tree_label(tree, &tree->root, comm->data, comm->size);
    if (!(node = call_tree_stack(tree, node, stack->data, stack->size)))
        return why_no_memory(why);
    uint64_t nsec = MIN(MAX(record->nsec, profile->waits.from), profile->waits.to);
    int code = profile_note_record(profile, nsec, is_span || profile->times_waits, why);
    if (code < 0)
        return code;
    if (profile->times_waits)
        return waits_take(&profile->waits, read_wait(record, places), node) ? 0
                                                                            : why_no_memory(why);
    call_tree_weigh(node, is_span ? shapes_duration(record) : 1);
    return 0;
}

static int take_record(struct profile *profile, const struct shaped *record, struct why *why)
{
    if (!record->shape) {
        /* One that comes before the profile's time can still hide a wait that lasts into it. */
        profile->missed += MAX(record->head.missed, 1); /* an interruption has no count */
        waits_break(&profile->waits);
        return 0;
    }
    if (shapes_is_span_end(record) || record->shape->kind == RECORD_NOTE)
        return 0;
    if (record->shape->kind == RECORD_ROW) {
        profile->has_tables = true;
        return 0;
    }
    const struct places *places = places_of(profile, record->shape);
    return places ? take_event(profile, record, places, why) : why_no_memory(why);
}

int profile_take(struct profile *profile, const pmValueSet *records, uint64_t until,
                 struct why *why)
{
    struct pmev_cursor cursor;
    struct shaped *record = malloc(sizeof(*record));
    int code = record ? 0 : -ENOMEM, taken = 0;

    for (int i = 0; i < records->numval && code >= 0 && taken == 0; i++) {
        code = pmev_cursor_init(&cursor, records, i);
        while (code >= 0 && taken == 0 &&
               (code = shapes_read(&profile->shapes, &cursor, NULL, record)) > 0) {
            bool is_row = record->shape && record->shape->kind == RECORD_ROW;
            bool is_late = record->nsec > until && !is_row && !shapes_is_span_end(record);
            taken = is_late ? 1 : take_record(profile, record, why);
        }
    }
    free(record);
    return code < 0 ? why_set(why, code, "cannot read the events: %s", pmErrStr(code)) : taken;
}

const char *profile_describe_total(const struct profile *profile, char text[2 * PUT_NUMBER_MAX])
{
    uint64_t total = profile->tree.root.total;

    if (profile->tree.in_nsec)
        put_duration(text, (double)total);
    else
        sprintf(text, "%" PRIu64 "%s", total, profile->has_tables ? " in all" : " samples");
    return text;
}
