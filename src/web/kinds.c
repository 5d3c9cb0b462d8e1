#include "web/kinds.h"

#include "base/array.h"
#include "schema/frame.h"
#include "schema/names.h"

#include <fnmatch.h>
#include <pcp/event_archive.h>

#define AS_NAME(name) #name,
#define WAIT_NEEDS                                                                                 \
    {                                                                                              \
        PLACE_duration_ns, PLACE_blocked_ns, PLACE_throttled_ns                                    \
    }

static const char *const place_names[PLACES] = { KIND_PLACES(AS_NAME) };

void kinds_init(struct kinds *kinds)
{
    for (int i = 0; i < PMEV_COMMONS; i++)
        kinds->shapes.common[i] = shapes_common(i)->desc.pmid;
}

static void kind_free(void *user)
{
    struct kind *kind = user;

    if (!kind)
        return;
    for (size_t i = 0; i < kind->shape->count; i++) {
        free(kind->fields[i].metric);
        free(kind->fields[i].name);
    }
    naming_free(kind->naming);
    format_free(kind->format);
    free(kind->format_text);
    free(kind);
}

void kinds_clear(struct kinds *kinds)
{
    shapes_clear(&kinds->shapes, kind_free);
    hosts_clear(&kinds->hosts);
    kinds->count = 0;
}

static const char *title_of(const char *probe)
{
    const char *colon = strrchr(probe, ':'), *title = colon ? colon + 1 : probe;
    const char *call = names_after(title, "sys_enter_");

    return call ? call : title;
}

static bool starts_task_span(const char *probe)
{
    return names_after(probe, "sched:") || names_after(probe, "task:");
}

static bool name_field(struct kinds *kinds, struct kind *kind, size_t index)
{
    struct kind_field *field = &kind->fields[index];
    pmID pmid = kind->shape->fields[index].pmid;
    char name[NAMES_SIZE];

    if ((field->metric = kinds->glossary.metric_name(kinds->glossary.context, pmid)))
        snprintf(name, sizeof(name), "%s", field->metric);
    if (!(field->name =
              strdup(field->metric ? names_last_part(name) : pmIDStr_r(pmid, name, sizeof(name)))))
        return false;
    field->style = kind->naming ? naming_find(kind->naming, field->name) : NULL;
    if (field->metric && strcmp(field->metric, NAMES_HOST) == 0)
        kind->host = index;
    if (strcmp(field->name, FRAME_FIELD) == 0 && kind->stack == KIND_NO_FIELD &&
        kind->shape->fields[index].type == PM_TYPE_STRING)
        kind->stack = index;
    for (size_t i = 0; i < PLACES; i++)
        if (strcmp(field->name, place_names[i]) == 0)
            kind->places[i] = index;
    return true;
}

/* A record from which "select" has taken the fields that tell has none. */
static enum kind_role role_of(const struct kind *kind)
{
    static const struct {
        const char *probes;
        enum record_kind record;
        enum kind_role role;
        enum kind_place needs[3];
    } roles[] = {
        { "wait:end", RECORD_EVENT, ROLE_WAIT, WAIT_NEEDS },
        { SPEC_OFFCPU, RECORD_SPAN, ROLE_WAIT, WAIT_NEEDS },
        { "wait:long", RECORD_EVENT, ROLE_LONG_WAIT, WAIT_NEEDS },
        { "*sched_switch",
          RECORD_EVENT,
          ROLE_SWITCH,
          { PLACE_prev_pid, PLACE_prev_state, PLACE_next_pid } },
        { "*sched_wak*", RECORD_EVENT, ROLE_WAKING, { PLACE_pid, PLACE_pid, PLACE_pid } },
    };

    for (size_t i = 0; i < ARRAY_COUNT(roles); i++) {
        bool fits = kind->shape->kind == roles[i].record &&
                    fnmatch(roles[i].probes, kind->shape->probe, 0) == 0;

        for (size_t j = 0; j < ARRAY_COUNT(roles[i].needs); j++)
            fits &= kind->places[roles[i].needs[j]] != KIND_NO_FIELD;
        if (fits)
            return roles[i].role;
    }
    return ROLE_NONE;
}

static void read_format(struct kinds *kinds, struct kind *kind)
{
    const char *probe = kind->shape->probe;
    struct why ignored;

    if ((kind->format_text = kinds->glossary.format_text(kinds->glossary.context, probe)))
        format_parse(kind->format_text, strlen(kind->format_text), &kind->format, &ignored);
    kind->naming = naming_new(probe, kind->format);
    glossary_name_end(&kinds->glossary, probe, kind->naming);
}

const struct kind *kinds_of(struct kinds *kinds, struct shape *shape)
{
    struct kind *kind = shape->user;

    if (kind || !(kind = calloc(1, sizeof(*kind) + shape->count * sizeof(*kind->fields))))
        return kind;
    *kind = (struct kind){ .shape = shape,
                           .number = (uint16_t)kinds->count,
                           .title = title_of(shape->probe),
                           .is_task = starts_task_span(shape->probe),
                           .host = KIND_NO_FIELD,
                           .stack = KIND_NO_FIELD };
    for (size_t i = 0; i < PLACES; i++)
        kind->places[i] = KIND_NO_FIELD;
    while (kind->probe_number < kinds->count &&
           strcmp(kinds->list[kind->probe_number]->shape->probe, shape->probe) != 0)
        kind->probe_number++;
    read_format(kinds, kind);
    for (size_t i = 0; i < shape->count; i++) {
        if (!name_field(kinds, kind, i)) {
            kind_free(kind);
            return NULL;
        }
    }
    kind->role = role_of(kind);
    kind->is_run = strcmp(shape->probe, "sched:sched_switch") == 0 &&
                   kind->places[PLACE_next_prio] != KIND_NO_FIELD &&
                   kind->places[PLACE_prev_pid] == KIND_NO_FIELD &&
                   kind->places[PLACE_next_pid] == KIND_NO_FIELD;
    return shape->user = kinds->list[kinds->count++] = kind;
}

const char *kinds_metric(const struct kinds *kinds, pmID pmid, int *type)
{
    for (size_t i = 0; i < kinds->count; i++) {
        const struct kind *kind = kinds->list[i];

        for (size_t j = 0; j < kind->shape->count; j++) {
            if (kind->shape->fields[j].pmid == pmid && kind->fields[j].metric) {
                *type = kind->shape->fields[j].type;
                return kind->fields[j].metric;
            }
        }
    }
    *type = PM_TYPE_UNKNOWN;
    return NULL;
}

static char *known_metric_name(void *kinds, pmID pmid)
{
    const char *metric = kinds_metric(kinds, pmid, &(int){ 0 });

    return metric ? strdup(metric) : NULL;
}

static char *known_format_text(void *context, const char *probe)
{
    const struct kinds *kinds = context;

    for (size_t i = 0; i < kinds->count; i++)
        if (kinds->list[i]->format_text && strcmp(kinds->list[i]->shape->probe, probe) == 0)
            return strdup(kinds->list[i]->format_text);
    return NULL;
}

struct glossary kinds_glossary(struct kinds *kinds)
{
    return (struct glossary){ kinds, known_metric_name, .format_text = known_format_text };
}
