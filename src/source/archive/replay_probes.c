/* replay_probes.c - an event is room for the head of a span, a slot for each field, and text. */
#include "source/archive/replay_probes.h"

#include "base/nearest.h"
#include "schema/names.h"
#include "schema/syscalls/probes.h"
#include "source/archive/replay_spans.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <utlist.h>

#define SLOT sizeof(pmAtomValue)
#define SLOTS sizeof(struct span_head) /* where they start */

struct made_field {
    char name[NAMES_SIZE];
    pmID pmid;
    struct made_field *next;
};

#define INTEGER(type, bytes, sign)                                                                 \
    {                                                                                              \
        .declared = (type), .size = (bytes), .width = (bytes), .is_signed = (sign),                \
        .source_signed = (sign)                                                                    \
    }
#define REAL(type)                                                                                 \
    {                                                                                              \
        .declared = #type, .size = sizeof(type), .kind = PMEV_REAL, .width = sizeof(type)          \
    }
#define VARIABLE(type, what)                                                                       \
    {                                                                                              \
        .declared = (type), .size = 4, .place = PMEV_DATA_LOC, .kind = (what)                      \
    }

static const struct pmev_field fields_by_type[PM_TYPE_AGGREGATE_STATIC + 1] = {
    [PM_TYPE_32] = INTEGER("s32", 4, true),
    [PM_TYPE_U32] = INTEGER("u32", 4, false),
    [PM_TYPE_64] = INTEGER("s64", 8, true),
    [PM_TYPE_U64] = INTEGER("u64", 8, false),
    [PM_TYPE_FLOAT] = REAL(float),
    [PM_TYPE_DOUBLE] = REAL(double),
    [PM_TYPE_STRING] = VARIABLE("char[]", PMEV_STRING),
    [PM_TYPE_AGGREGATE] = VARIABLE("u8[]", PMEV_BYTES),
    [PM_TYPE_AGGREGATE_STATIC] = VARIABLE("u8[]", PMEV_BYTES),
};

const char *replay_probes_name(const struct replay_probes *probes, pmID pmid)
{
    const struct pmev_metric *metric = pmev_reader_find(probes->reader, pmid);
    struct made_field *made;

    if (pmid == SHAPES_FLAGS)
        return "event.flags";
    LL_SEARCH_SCALAR(probes->made, made, pmid, pmid);
    return metric ? metric->name : made ? made->name : NULL;
}

static struct pmev_field make_field(const struct replay_probes *probes,
                                    const struct shape_field *recorded, char name[NAMES_SIZE])
{
    struct pmev_field field = fields_by_type[recorded->type];
    const char *known = replay_probes_name(probes, recorded->pmid);

    field.pmid = recorded->pmid;
    if (known && *known)
        snprintf(name, NAMES_SIZE, "%s", known);
    else
        snprintf(name, NAMES_SIZE, "pmid_%u_%u_%u", pmID_domain(field.pmid),
                 pmID_cluster(field.pmid), pmID_item(field.pmid));
    if (strcmp(name, NAMES_HOST) == 0)
        field.source_name = PROBE_HOST;
    field.name = names_last_part(name);
    return field;
}

/* The engine wants the duration first, and packs the identifiers by itself. */
static void arrange_as_span(struct pmev_field *fields, size_t duration)
{
    struct pmev_field first = fields[duration];

    for (size_t i = duration; i > 0; i--) {
        fields[i] = fields[i - 1];
        fields[i].hidden = true;
    }
    fields[0] = first;
    fields[0].source_name = "duration";
}

static int lay_out(struct replay_probes *probes, const struct shape *shape, struct probe *probe)
{
    struct pmev_field *fields = calloc(shape->count + 1, sizeof(*fields));
    char(*names)[NAMES_SIZE] = calloc(shape->count + 1, sizeof(*names));
    int code = -ENOMEM;

    for (size_t i = 0; fields && names && i < shape->count; i++) {
        fields[i] = make_field(probes, &shape->fields[i], names[i]);
        fields[i].offset = (uint32_t)(SLOTS + i * SLOT);
    }
    if (fields && shape->kind == RECORD_SPAN) {
        arrange_as_span(fields, shape->duration);
        probe->spans = &probes->spans;
        probes->spans.params[SPAN_END_TIME] = probes->shapes->common[PMEV_TIME];
        for (size_t i = 0; i < shape->duration; i++)
            if (shape->fields[i].type == PM_TYPE_U64)
                probes->spans.params[i ? SPAN_PARENT : SPAN_ID] = shape->fields[i].pmid;
    }
    if (fields && names)
        code = pmev_layout_new(shape->probe, probes->shapes->common, fields,
                               syscall_add_name_field(shape->probe, fields, shape->count),
                               &probe->layout);
    free(fields);
    free(names);
    return code;
}

static struct probe *probe_of(struct replay_probes *probes, struct shape *shape)
{
    struct probe *probe = shape->user ? NULL : calloc(1, sizeof(*probe));

    if (probe && lay_out(probes, shape, probe) >= 0) {
        probe->id = ++probes->count;
        shape->user = probe;
    } else {
        free(probe);
    }
    return shape->user;
}

static bool matches(const char *text, const struct shape *shape, const char *name)
{
    if (strcmp(text, name) == 0)
        return true;
    return shape->kind != RECORD_NOTE &&
           (strcmp(text, REPLAY_EVERY_PROBE) == 0 || fnmatch(text, name, 0) == 0);
}

/* text stands for the spans of one clause of the spec that was recorded. */
static int resolve_spans(struct replay_probes *probes, const char *text, probe_found_fn *found,
                         void *context, struct why *why)
{
    struct spec *recorded = replay_spans_parse(probes->notes->spec);
    bool matched = false;
    int code = 0;

    for (struct shape *shape = probes->shapes->table; recorded && shape && code >= 0;
         shape = shape->hh.next) {
        struct probe *probe = shape->kind == RECORD_SPAN ? probe_of(probes, shape) : NULL;

        if (probe && (code = replay_spans_match(recorded, text, probe->layout, why)) > 0) {
            code = found(context, probe, why);
            matched = true;
        }
    }
    spec_free(recorded);
    if (matched || code < 0)
        return code;
    return why_set(why, PM_ERR_NAME, "none of these spans ended while the archive was recorded");
}

static int resolve(void *source, const char *text, probe_found_fn *found, void *context,
                   struct why *why)
{
    struct replay_probes *probes = source;
    bool matched = false;
    struct nearest nearest;
    int code = 0;

    if (names_after(text, REPLAY_SPANS_PREFIX))
        return resolve_spans(probes, text, found, context, why);
    nearest_init(&nearest, text);
    for (struct shape *shape = probes->shapes->table; shape && code >= 0; shape = shape->hh.next) {
        const char *colon = strchr(shape->probe, ':');
        const char *name = strchr(text, ':') || !colon ? shape->probe : colon + 1;

        if (!matches(text, shape, name)) {
            nearest_offer(&nearest, name);
            continue;
        }
        struct probe *probe = probe_of(probes, shape);
        code = probe ? found(context, probe, why) : why_no_memory(why);
        matched = true;
    }
    if (matched)
        return code;
    why_set(why, PM_ERR_NAME, "the archive has no events of \"%.100s\"", text);
    nearest_suggest(&nearest, why);
    return PM_ERR_NAME;
}

static int stack_field(void *source, enum spec_stack stack, struct pmev_field *field,
                       struct why *why)
{
    (void)source, (void)stack, (void)field;
    return why_set(why, -EINVAL,
                   "a stack cannot be taken afterwards; one that was recorded is shown anyway");
}

static int name_field(void *source, struct pmev_field *field, struct why *why)
{
    struct replay_probes *probes = source;
    char name[NAMES_SIZE];
    const char *known;
    unsigned attempt = 0;

    if (!names_of_field(field, name))
        return why_set(why, -E2BIG, "the name of the field %.80s is too long", field->name);
    do
        field->pmid = names_pmid(NAMES_DOMAIN, name, attempt++);
    while ((known = replay_probes_name(probes, field->pmid)) && strcmp(known, name) != 0);
    if (known)
        return 0;
    struct made_field *made = calloc(1, sizeof(*made));
    if (!made)
        return why_no_memory(why);
    memcpy(made->name, name, sizeof(name));
    made->pmid = field->pmid;
    LL_PREPEND(probes->made, made);
    return 0;
}

static const char *find_device(const void *notes, const char *number)
{
    return notes_device(notes, number);
}

static char *format_text(void *probes, const char *probe)
{
    const char *text = notes_format(((struct replay_probes *)probes)->notes, probe);

    return text ? strdup(text) : NULL;
}

struct probe_source replay_probes_source(struct replay_probes *probes)
{
    probes->devices = (struct device_names){ find_device, probes->notes };
    key_names_recorded(probes->namers, &probes->devices);
    return (struct probe_source){ .context = probes,
                                  .common = probes->shapes->common,
                                  .resolve = resolve,
                                  .stack_field = stack_field,
                                  .name_field = name_field,
                                  .format_text = format_text,
                                  .namers = probes->namers };
}

void replay_probes_clear(struct replay_probes *probes)
{
    for (struct shape *shape = probes->shapes ? probes->shapes->table : NULL; shape;
         shape = shape->hh.next) {
        struct probe *probe = shape->user;

        if (probe)
            pmev_layout_free(probe->layout);
        free(probe);
        shape->user = NULL;
    }
    for (struct made_field *made = probes->made, *next; made; made = next) {
        next = made->next;
        free(made);
    }
    probes->made = NULL;
}

static void write_span_head(const struct shaped *record, char *data)
{
    const struct pmev_param *fields = record->fields;
    size_t duration = record->shape->duration;
    struct span_head head = {
        .duration = fields[duration].atom.ull,
        .until = record->nsec + fields[duration].atom.ull,
        .id = duration > 0 ? fields[0].atom.ull : 0,
        .parent = duration > 1 && fields[1].type == PM_TYPE_U64 ? fields[1].atom.ull : 0,
    };

    memcpy(data, &head, sizeof(head));
}

size_t replay_probes_slot(const struct pmev_field *field)
{
    bool is_stored = field->place == PMEV_INLINE || field->place == PMEV_DATA_LOC;

    return is_stored && field->size > 0 && field->offset >= SLOTS ? (field->offset - SLOTS) / SLOT
                                                                  : SIZE_MAX;
}

bool replay_probes_event(const struct shaped *record, char data[REPLAY_EVENT_MAX],
                         struct pmev_event *event)
{
    const struct pmev_param *common = record->common;
    const struct probe *probe = record->shape->user;
    size_t size = SLOTS + record->count * SLOT;

    if (probe->spans)
        write_span_head(record, data);
    for (size_t i = 0; i < record->count; i++) {
        const struct pmev_param *field = &record->fields[i];
        pmAtomValue slot = field->atom;

        if (field->data) {
            if (field->size > REPLAY_EVENT_MAX - size)
                return false;
            memcpy(data + size, field->data, field->size);
            slot.ul = field->size << 16 | (uint32_t)size;
            size += field->size;
        }
        memcpy(data + SLOTS + i * SLOT, &slot, SLOT);
    }
    *event = (struct pmev_event){ .nsec = record->nsec,
                                  .cpu = common[PMEV_CPU].atom.l,
                                  .pid = common[PMEV_PID].atom.l,
                                  .tid = common[PMEV_TID].atom.l,
                                  .size = (uint32_t)size,
                                  .data = data };
    memcpy(event->comm, common[PMEV_COMM].data, MIN(common[PMEV_COMM].size, PMEV_COMM_SIZE - 1));
    return true;
}
