/* replay_probes.c - each field has a slot of its own, and text follows the slots. */
#include "formats/replay_probes.h"

#include "engine/join.h"
#include "engine/names.h"
#include "kernel/key_names.h"
#include "spec/nearest.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <utlist.h>

#define SLOT sizeof(pmAtomValue)

struct made_field {
    char name[NAMES_SIZE];
    pmID pmid;
    struct made_field *next;
};

static size_t render_real(void *context, const struct pmev_event *event, const void *bytes,
                          size_t length, char *text, size_t size)
{
    pmAtomValue atom;

    (void)context, (void)event;
    memcpy(&atom, bytes, length);
    return (size_t)(length == sizeof(float) ? snprintf(text, size, "%.9g", atom.f)
                                            : snprintf(text, size, "%.17g", atom.d));
}

#define INTEGER(type, bytes, sign)                                                                 \
    {                                                                                              \
        .declared = (type), .size = (bytes), .width = (bytes), .is_signed = (sign),                \
        .source_signed = (sign)                                                                    \
    }
#define REAL(type)                                                                                 \
    {                                                                                              \
        .declared = #type, .size = sizeof(type), .kind = PMEV_CUSTOM, .render = render_real        \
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

static int lay_out(const struct replay_probes *probes, const struct shape *shape,
                   struct pmev_layout **layout)
{
    struct pmev_field *fields = calloc(shape->count + 1, sizeof(*fields));
    char(*names)[NAMES_SIZE] = calloc(shape->count + 1, sizeof(*names));
    int code = -ENOMEM;

    for (size_t i = 0; fields && names && i < shape->count; i++) {
        pmID pmid = shape->fields[i].pmid;
        const char *name = replay_probes_name(probes, pmid);

        snprintf(names[i], NAMES_SIZE, "%s", name ? name : "");
        if (!*names[i])
            snprintf(names[i], NAMES_SIZE, "pmid_%u_%u_%u", pmID_domain(pmid), pmID_cluster(pmid),
                     pmID_item(pmid));
        fields[i] = fields_by_type[shape->fields[i].type];
        fields[i].name = names_last_part(names[i]);
        if (strcmp(fields[i].name, JOIN_DURATION) == 0) /* of a span that was recorded */
            fields[i].source_name = "duration";
        if (name && strcmp(name, NAMES_HOST) == 0) /* a probe may have a field of that name */
            fields[i].source_name = "HOST";
        fields[i].pmid = pmid;
        fields[i].offset = (uint32_t)(i * SLOT);
    }
    if (fields && names)
        code = pmev_layout_new(shape->probe, probes->shapes->common, fields, shape->count, layout);
    free(fields);
    free(names);
    return code;
}

static struct probe *probe_of(struct replay_probes *probes, struct shape *shape)
{
    struct probe *probe = shape->user ? NULL : calloc(1, sizeof(*probe));

    if (probe && lay_out(probes, shape, &probe->layout) >= 0) {
        probe->id = ++probes->count;
        shape->user = probe;
    } else {
        free(probe);
    }
    return shape->user;
}

static int resolve(void *source, const char *text, probe_found_fn *found, void *context,
                   struct why *why)
{
    struct replay_probes *probes = source;
    bool matched = false;
    struct nearest nearest;
    int code = 0;

    nearest_init(&nearest, text);
    for (struct shape *shape = probes->shapes->table; shape && code >= 0; shape = shape->hh.next) {
        const char *colon = strchr(shape->probe, ':');
        const char *name = strchr(text, ':') || !colon ? shape->probe : colon + 1;

        if (strcmp(text, REPLAY_EVERY_PROBE) != 0 && strcmp(text, name) != 0 &&
            fnmatch(text, name, 0) != 0) {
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

struct probe_source replay_probes_source(struct replay_probes *probes)
{
    return (struct probe_source){ .context = probes,
                                  .common = probes->shapes->common,
                                  .resolve = resolve,
                                  .stack_field = stack_field,
                                  .name_field = name_field,
                                  .namers = recorded_key_names };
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

bool replay_probes_event(struct replay_probes *probes, const struct shaped *record,
                         struct pmev_event *event)
{
    const struct pmev_param *common = record->common;
    size_t size = record->count * SLOT;

    for (size_t i = 0; i < record->count; i++) {
        const struct pmev_param *field = &record->fields[i];
        pmAtomValue slot = field->atom;

        if (field->data) {
            if (field->size > sizeof(probes->data) - size)
                return false;
            memcpy(probes->data + size, field->data, field->size);
            slot.ul = field->size << 16 | (uint32_t)size;
            size += field->size;
        }
        memcpy(probes->data + i * SLOT, &slot, SLOT);
    }
    *event = (struct pmev_event){ .nsec = record->nsec,
                                  .cpu = common[PMEV_CPU].atom.l,
                                  .pid = common[PMEV_PID].atom.l,
                                  .tid = common[PMEV_TID].atom.l,
                                  .size = (uint32_t)size,
                                  .data = probes->data };
    memcpy(event->comm, common[PMEV_COMM].data, MIN(common[PMEV_COMM].size, PMEV_COMM_SIZE - 1));
    return true;
}
