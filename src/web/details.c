#include "web/details.h"

#include "schema/value.h"
#include "web/excerpt.h"
#include "web/json.h"

#include <inttypes.h>

static void put_value(const struct kind_field *field, const struct pmev_param *value,
                      struct output *out)
{
    char *to = output_reserve(out, value_room(value));

    output_commit(out, value->type == PM_TYPE_STRING ? put_bytes(to, value->data, value->size)
                                                     : value_put(to, field->style, value, false));
}

static void write_fields(const struct kind *kind, const struct shaped *record, struct output *out)
{
    struct output scratch = { 0 };

    output_print(out, "\"fields\":[");
    for (size_t i = 0; i < record->count; i++) {
        if (shapes_is_duration(kind->shape, i) || i == kind->host)
            continue;
        scratch.length = 0;
        put_value(&kind->fields[i], &record->fields[i], &scratch);
        output_print(out, "[");
        json_text(out, NULL, kind->fields[i].name);
        json_bytes(out, NULL, scratch.text, scratch.length);
        json_close(out, ']');
    }
    json_close(out, ']');
    free(scratch.text);
}

/* Ends the object. */
static void write_event(struct timeline *timeline, const struct events *events, uint64_t origin,
                        uint32_t id, struct output *out)
{
    const struct kind *kind = timeline->kinds->list[events_get(events, id)->kind];
    struct shaped *record = &timeline->record;
    const struct pmev_param *common = record->common;
    int64_t keys[GROUPINGS];

    events_read(events, timeline->kinds, id, record);
    output_print(out, "\"time\":%" PRId64 ",\"cpu\":%d,\"pid\":%d,\"tid\":%d,",
                 (int64_t)(record->nsec - origin), common[PMEV_CPU].atom.l, common[PMEV_PID].atom.l,
                 common[PMEV_TID].atom.l);
    if (kind->shape->kind == RECORD_SPAN)
        output_print(out, "\"duration\":%" PRIu64 ",", shapes_duration(record));
    unsigned host = timeline_keys(timeline, kind, record, keys);
    output_print(out,
                 "\"lanes\":{\"cpu\":%" PRId64 ",\"process\":%" PRId64 ",\"thread\":%" PRId64
                 ",\"name\":%" PRId64 "},",
                 keys[BY_CPU], keys[BY_PROCESS], keys[BY_THREAD], keys[BY_NAME]);
    json_text(out, "host", hosts_name(&timeline->kinds->hosts, host));
    json_text(out, "probe", kind->shape->probe);
    json_bytes(out, "comm", common[PMEV_COMM].data, common[PMEV_COMM].size);
    write_fields(kind, record, out);
    json_close(out, '}');
}

void details_write(struct timeline *timeline, uint64_t origin, uint32_t id, struct output *out)
{
    output_print(out, "{\"id\":%u,", id);
    write_event(timeline, &timeline->events, origin, id, out);
}

void details_write_open(struct timeline *timeline, uint64_t origin, const struct open_span *span,
                        struct output *out)
{
    output_print(out, "{\"id\":%" PRId64 ",\"open\":true,\"duration\":%" PRIu64 ",", span->name,
                 span->period.to - span->period.from);
    write_event(timeline, &timeline->opens.shown.events, origin, span->id, out);
}

static void put_word(const char *text, size_t size, char after, struct output *out)
{
    char *to = put_bytes(output_reserve(out, size + 1), text, size);

    *to++ = after;
    output_commit(out, to);
}

void details_text(struct timeline *timeline, uint32_t id, struct output *out)
{
    const struct kind *kind = timeline_kind(timeline, id);
    struct shaped *record = &timeline->record;
    const struct pmev_param *common = record->common;

    events_read(&timeline->events, timeline->kinds, id, record);
    out->length = 0;
    put_word(common[PMEV_PROBE].data, common[PMEV_PROBE].size, ' ', out);
    put_word(common[PMEV_COMM].data, common[PMEV_COMM].size, ' ', out);
    output_commit(out, put_signed(output_reserve(out, PUT_NUMBER_MAX), common[PMEV_TID].atom.l));
    put_word("", 0, ' ', out);
    for (size_t i = record->leading; i < record->count; i++) {
        if (shapes_is_duration(kind->shape, i))
            continue;
        put_word(kind->fields[i].name, strlen(kind->fields[i].name), '=', out);
        put_value(&kind->fields[i], &record->fields[i], out);
        put_word("", 0, ' ', out);
    }
    put_word("", 0, '\0', out);
}

static unsigned host_of(struct timeline *timeline, uint32_t id)
{
    events_read(&timeline->events, timeline->kinds, id, &timeline->record);
    return kinds_host(timeline->kinds, timeline_kind(timeline, id), &timeline->record);
}

/* Each recording numbers its spans afresh, so only one that is open at the child's start will do.
 */
bool details_find_parent(struct timeline *timeline, uint32_t id, uint32_t *parent)
{
    uint64_t start = events_get(&timeline->events, id)->start, family[2], others[2];
    struct excerpt excerpt;
    bool found = false;

    events_family(&timeline->events, id, family);
    if (!family[1])
        return false;
    excerpt_init(&excerpt, timeline, (struct period){ start + 1, start + 2 }, NULL);
    for (size_t i = excerpt.nearlier; i-- > 0 && !found;) {
        *parent = excerpt.earlier[i];
        events_family(&timeline->events, *parent, others);
        found = others[0] == family[1] && host_of(timeline, *parent) == host_of(timeline, id);
    }
    excerpt_clear(&excerpt);
    return found;
}
