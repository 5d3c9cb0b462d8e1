#include "web/excerpt.h"

#include "schema/value.h"
#include "web/json.h"

#include <inttypes.h>

#define BUCKETS 60 /* three for each power of ten that 64 bits hold */

static void write_value(const struct kind_field *field, const struct pmev_param *value,
                        struct output *scratch, struct output *out)
{
    if (value->type == PM_TYPE_STRING) {
        json_bytes(out, NULL, value->data, value->size);
        return;
    }
    char *text = output_reserve(scratch, value_room(value));
    json_bytes(out, NULL, text, (size_t)(value_put(text, field->style, value, false) - text));
}

void excerpt_write_event(struct timeline *timeline, uint64_t origin, uint32_t id,
                         struct output *out)
{
    const struct kind *kind = timeline_kind(timeline, id);
    struct shaped *record = &timeline->record;
    const struct pmev_param *common = record->common;
    struct output scratch = { 0 };

    events_read(&timeline->events, timeline->kinds, id, record);
    output_print(out, "{\"id\":%u,\"time\":%" PRId64 ",\"cpu\":%d,\"pid\":%d,\"tid\":%d,", id,
                 (int64_t)(record->nsec - origin), common[PMEV_CPU].atom.l, common[PMEV_PID].atom.l,
                 common[PMEV_TID].atom.l);
    if (kind->shape->kind == RECORD_SPAN)
        output_print(out, "\"duration\":%" PRIu64 ",", shapes_duration(record));
    json_text(out, "host",
              hosts_name(&timeline->kinds->hosts, kinds_host(timeline->kinds, kind, record)));
    json_text(out, "probe", kind->shape->probe);
    json_bytes(out, "comm", common[PMEV_COMM].data, common[PMEV_COMM].size);
    output_print(out, "\"fields\":[");
    for (size_t i = 0; i < record->count; i++) {
        if (shapes_is_duration(kind->shape, i) || i == kind->host)
            continue;
        output_print(out, "[");
        json_text(out, NULL, kind->fields[i].name);
        write_value(&kind->fields[i], &record->fields[i], &scratch, out);
        json_close(out, ']');
    }
    json_close(out, ']');
    json_close(out, '}');
    free(scratch.text);
}

static int bucket_of(uint64_t nsec)
{
    int bucket = 0;

    for (; nsec >= 10; nsec /= 10)
        bucket += 3;
    return bucket + (nsec >= 2) + (nsec >= 5);
}

static bool may_have_spans(const struct stretch *stretch)
{
    return stretch->has_spans || stretch->row->has_strays;
}

/* Samples are at uneven steps, so as not to fall in with a workload that repeats. */
static void write_histogram(const struct timeline *timeline, const struct stretch *stretches,
                            size_t count, struct output *out)
{
    uint64_t buckets[BUCKETS] = { 0 }, total = 0;

    for (size_t i = 0; i < count; i++)
        total += may_have_spans(&stretches[i]) ? stretches[i].past - stretches[i].first : 0;
    uint64_t step = (total + EXCERPT_SAMPLES - 1) / EXCERPT_SAMPLES;
    for (const struct stretch *part = stretches; step && part < stretches + count; part++) {
        for (uint64_t at = part->first; may_have_spans(part) && at < part->past; at += step) {
            uint64_t weight = part->past - at < step ? part->past - at : step;
            uint64_t chosen = at + (at * 0x9e3779b97f4a7c15 >> 32) % weight;
            uint64_t duration = events_duration(&timeline->events, part->row->ids[chosen]);

            if (duration || part->has_spans)
                buckets[bucket_of(duration)] += weight;
        }
    }
    output_print(out, "\"estimated\":%s,\"histogram\":[", step > 1 ? "true" : "false");
    for (int i = 0; i < BUCKETS; i++)
        output_print(out, "%" PRIu64 ",", buckets[i]);
    json_close(out, ']');
}

/* Returns false if there are none left. */
static bool take_earliest(const struct events *events, struct stretch *stretches, size_t count,
                          uint32_t *id)
{
    struct stretch *best = NULL;

    for (struct stretch *part = stretches; part < stretches + count; part++) {
        if (part->first == part->past)
            continue;
        uint32_t head = part->row->ids[part->first];
        if (!best || events_get(events, head)->start < events_get(events, *id)->start) {
            best = part;
            *id = head;
        }
    }
    if (best)
        best->first++;
    return best;
}

int excerpt_write(struct timeline *timeline, const struct excerpt *excerpt, struct output *out)
{
    const struct track *track = excerpt->track ? excerpt->track : timeline->tracks[BY_CPU].table;
    size_t room = (HASH_COUNT(timeline->tracks[BY_CPU].table) + 1) * (size_t)TRACK_ROWS_MAX;
    struct stretch *stretches = calloc(room, sizeof(*stretches));
    size_t count = 0;
    uint64_t total = 0;
    uint32_t id = 0;

    if (!stretches)
        return -ENOMEM;
    for (; track; track = excerpt->track ? NULL : track->hh.next)
        count += track_stretches(track, &timeline->events, excerpt->period, stretches + count);
    for (size_t i = 0; i < count; i++)
        total += stretches[i].past - stretches[i].first;
    write_histogram(timeline, stretches, count, out);
    output_print(out, "\"total\":%" PRIu64 ",\"events\":[", total);
    for (uint32_t i = 0;
         i < excerpt->limit && take_earliest(&timeline->events, stretches, count, &id); i++)
        excerpt_write_event(timeline, excerpt->origin, id, out);
    json_close(out, ']');
    free(stretches);
    return 0;
}
