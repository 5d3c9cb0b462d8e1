/* describe.c - the metadata of an archive: its fields, and the notes that say what it holds. */
#include "recorder/parts.h"
#include "spec/named.h"

#include <errno.h>
#include <glob.h>

static int describe(struct recorder *recorder, const struct pmev_metric *metric, struct why *why)
{
    return pmev_writer_metric(recorder->writer, metric, why_text(why));
}

/* Chooses the PMID as the agent does. */
static void choose_pmid(struct recorder *recorder, struct pmev_metric *metric)
{
    const struct pmev_metric *known;
    unsigned attempt = 0;

    do
        metric->desc.pmid = names_pmid(NAMES_DOMAIN, metric->name, attempt++);
    while ((known = pmev_writer_find(recorder->writer, metric->desc.pmid)) &&
           strcmp(known->name, metric->name) != 0);
    metric->desc.indom = PM_INDOM_NULL;
    metric->desc.sem = PM_SEM_INSTANT;
}

static int describe_by_name(struct recorder *recorder, struct pmev_metric *metric, struct why *why)
{
    choose_pmid(recorder, metric);
    return describe(recorder, metric, why);
}

int recorder_name_plural(struct recorder *recorder, struct pmev_metric *metric, struct why *why)
{
    choose_pmid(recorder, metric);
    metric->desc.indom = pmInDom_build(NAMES_DOMAIN, pmID_cluster(metric->desc.pmid) * NAMES_ITEMS +
                                                         pmID_item(metric->desc.pmid));
    return describe(recorder, metric, why);
}

int describe_note(struct recorder *recorder, struct pmev_metric *note, struct why *why)
{
    note->desc.type = PM_TYPE_STRING;
    return describe_by_name(recorder, note, why);
}

int describe_fixed(struct recorder *recorder, struct why *why)
{
    struct pmev_metric events = {
        NAMES_EVENTS,
        { recorder->events.pmid, PM_TYPE_EVENT, PM_INDOM_NULL, PM_SEM_INSTANT, { 0 } },
        "the events that were recorded",
        NULL
    };
    struct pmev_metric list = { SHAPES_LIST, .summary = "says that " SHAPES_SHAPE "* is complete" };
    int code = describe(recorder, &events, why);

    for (int i = 0; i < PMEV_COMMONS && code >= 0; i++) {
        recorder->shapes.common[i] = shapes_common(i)->desc.pmid;
        code = describe(recorder, shapes_common(i), why);
    }
    return code < 0 ? code : describe_note(recorder, &list, why);
}

int recorder_spec(struct recorder *recorder, const char *spec, struct why *why)
{
    char name[NAMES_SIZE];
    struct pmev_metric note = { name, .summary = "the spec that was recorded", .help = spec };

    snprintf(name, sizeof(name), SHAPES_SPEC "h%08x", names_hash(spec));
    free(recorder->spec);
    recorder->spec = strdup(spec);
    return *spec ? describe_note(recorder, &note, why) : 0;
}

int recorder_origin(struct recorder *recorder, int64_t nsec, struct why *why)
{
    char name[NAMES_SIZE], text[32];
    struct pmev_metric note = { name, .summary = "when the file's own clock read 0", .help = text };

    snprintf(text, sizeof(text), "%lld", (long long)nsec);
    snprintf(name, sizeof(name), SHAPES_ORIGIN "h%08x", names_hash(text));
    return describe_note(recorder, &note, why);
}

static int describe_device(struct recorder *recorder, const char *path, struct why *why)
{
    char name[NAMES_SIZE] = SHAPES_DEVICE, target[PATH_MAX] = "";

    if (readlink(path, target, sizeof(target) - 1) <= 0)
        return 0;
    struct pmev_metric note = { name, .summary = strrchr(path, '/') + 1, .help = basename(target) };
    snprintf(name, sizeof(name), SHAPES_DEVICE "h%08x_%08x", names_hash(note.summary),
             names_hash(note.help));
    return describe_note(recorder, &note, why);
}

int recorder_devices(struct recorder *recorder, struct why *why)
{
    glob_t found = { 0 };
    int code = 0;

    glob("/sys/dev/block/*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && code >= 0; i++)
        code = describe_device(recorder, found.gl_pathv[i], why);
    globfree(&found);
    return code;
}

static int describe_probe(struct recorder *recorder, struct shape *shape, const char *format,
                          struct why *why)
{
    char name[NAMES_SIZE] = SHAPES_FORMAT;
    struct pmev_metric note = { name, .summary = shape->probe, .help = format };
    struct entry *entry;

    HASH_FIND_STR(recorder->entries, shape->probe, entry);
    if (!entry) {
        if (!(entry = calloc(1, sizeof(*entry))))
            return why_no_memory(why);
        HASH_ADD_KEYPTR(hh, recorder->entries, shape->probe, strlen(shape->probe), entry);
    }
    shape->user = entry;
    if (!format || !names_append(name, shape->probe, strlen(shape->probe)))
        return 0;
    int code = describe_note(recorder, &note, why);
    entry->format.pmid = code < 0 ? 0 : note.desc.pmid;
    return code;
}

int describe_shape(struct recorder *recorder, struct shape *shape, const char *format,
                   struct why *why)
{
    char *fields = shapes_describe(shape);
    char name[NAMES_SIZE];
    struct pmev_metric note = { name, .summary = shape->probe, .help = fields };
    int code = fields ? 0 : why_no_memory(why);

    /* Named by their contents, so that archives that are read together agree. */
    snprintf(name, sizeof(name), SHAPES_SHAPE "h%08x", shape->hh.hashv);
    if (fields && names_append(name, shape->probe, strnlen(shape->probe, NAMES_SIZE / 8)))
        code = describe_note(recorder, &note, why);
    free(fields);
    return code < 0 ? code : describe_probe(recorder, shape, format, why);
}

int recorder_name_field(struct recorder *recorder, struct pmev_field *field, struct why *why)
{
    char name[NAMES_SIZE], summary[2 * NAMES_SIZE], help[2 * NAMES_SIZE];
    struct pmev_metric metric = { name, .summary = summary, .help = help };

    if (!field->name || !*field->name || !names_of_field(field, name))
        return why_set(why, -EINVAL, "the name of a field is empty or too long");
    names_describe_field(name, &metric.desc);
    names_field_help(name, true, summary, sizeof(summary));
    names_field_help(name, false, help, sizeof(help));
    int code = describe_by_name(recorder, &metric, why);
    field->pmid = metric.desc.pmid;
    return code;
}

/* Its format has the names of some of a span's values. */
static int describe_end(struct recorder *recorder, const char *start,
                        const struct recorder_source *source, struct why *why)
{
    char name[NAMES_SIZE] = SHAPES_FORMAT;
    char *end = named_end_of(recorder->spec, start);
    char *format = end ? source->format(source->context, end) : NULL;
    int code = 0;

    if (format && names_append(name, end, strlen(end)))
        code = describe_note(recorder,
                             &(struct pmev_metric){ name, .summary = end, .help = format }, why);
    free(format);
    free(end);
    return code;
}

static int adopt_shape(struct recorder *recorder, struct shape *shape,
                       const struct recorder_source *source, struct why *why)
{
    int code = 0;

    for (size_t i = 0; i < shape->count && code >= 0; i++)
        if (!pmev_writer_find(recorder->writer, shape->fields[i].pmid))
            code = source->describe(source->context, shape->fields[i].pmid, recorder->writer, why);
    if (code >= 0 && shape->kind == RECORD_SPAN)
        code = describe_end(recorder, shape->probe, source, why);
    if (code < 0)
        return code;
    char *format = source->format(source->context, shape->probe);
    code = describe_shape(recorder, shape, format, why);
    free(format);
    return code;
}

int describe_in_batch(struct recorder *recorder, struct shape *shape,
                      const struct recorder_source *source, struct why *why)
{
    int code = shape->user ? 0 : adopt_shape(recorder, shape, source, why);
    struct entry *entry = shape->user;

    if (code >= 0 && entry && entry->batch != recorder->batch && entry->format.pmid) {
        entry->batch = recorder->batch;
        recorder->sets[recorder->nsets++] = &entry->format;
    }
    return code;
}

int recorder_describe_field(struct pmev_writer *writer, pmID pmid, int type, const char *name,
                            struct why *why)
{
    char summary[2 * NAMES_SIZE], help[2 * NAMES_SIZE];
    struct pmev_metric metric = {
        name, { pmid, type, PM_INDOM_NULL, PM_SEM_INSTANT, { 0 } }, NULL, NULL
    };

    if (!name)
        return why_set(why, PM_ERR_PMID, "the field %s has no name", pmIDStr(pmid));
    if (names_after(name, NAMES_FIELD)) {
        names_describe_field(name, &metric.desc);
        names_field_help(name, true, summary, sizeof(summary));
        names_field_help(name, false, help, sizeof(help));
        metric.summary = summary;
        metric.help = help;
    }
    return pmev_writer_metric(writer, &metric, why_text(why));
}
