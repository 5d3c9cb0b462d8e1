#include "spec/vocabulary.h"

#include "base/array.h"
#include "spec/filter.h"

#include <string.h>

#define TASK_FIELD(title, member, type, bytes)                                                     \
    .name = (title), .source_name = (title), .declared = (type), .pmid = PM_ID_NULL,               \
    .offset = offsetof(struct pmev_event, member), .size = (bytes), .place = PMEV_HEADER
#define TASK_INT(title, member)                                                                    \
    {                                                                                              \
        TASK_FIELD(title, member, "int", 4), .width = 4, .is_signed = true, .source_signed = true  \
    }
#define TASK_COMM(title)                                                                           \
    {                                                                                              \
        TASK_FIELD(title, comm, "char[16]", PMEV_COMM_SIZE), .kind = PMEV_STRING                   \
    }

/* These always mean the running task. */
static const struct pmev_field reserved_fields[] = {
    TASK_INT("common_pid", tid),
    TASK_INT("TGID", pid),
    TASK_INT("CPU", cpu),
    TASK_COMM("COMM"),
    { TASK_FIELD("UID", uid, "uid_t", 4), .width = 4 },
    { TASK_FIELD("CGROUP", cgroup, "char *", 0), .kind = PMEV_STRING },
};

/* These do unless the probe has a field of the same name. */
static const struct pmev_field default_fields[] = {
    TASK_INT("tid", tid),
    TASK_INT("pid", pid),
    TASK_INT("cpu", cpu),
    TASK_COMM("comm"),
};

const char *vocabulary_task_word(size_t index)
{
    if (index < ARRAY_COUNT(default_fields))
        return default_fields[index].name;
    index -= ARRAY_COUNT(default_fields);
    return index < ARRAY_COUNT(reserved_fields) ? reserved_fields[index].name : NULL;
}

static const struct pmev_field *find(const struct pmev_field *fields, size_t count,
                                     const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, name) == 0)
            return &fields[i];
    for (size_t i = 0; i < count; i++)
        if (fields[i].source_name && strcmp(fields[i].source_name, name) == 0)
            return &fields[i];
    return NULL;
}

const struct pmev_field *filter_field(const struct pmev_layout *layout, const char *name)
{
    size_t count;
    const struct pmev_field *own = pmev_layout_fields(layout, &count);
    const struct pmev_field *field = find(reserved_fields, ARRAY_COUNT(reserved_fields), name);

    if (!field)
        field = find(own, count, name);
    return field ? field : find(default_fields, ARRAY_COUNT(default_fields), name);
}

static void offer(struct nearest *nearest, const struct pmev_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        nearest_offer(nearest, fields[i].name);
}

const struct pmev_field *vocabulary_field(const struct vocabulary *vocabulary, const char *name)
{
    for (const struct let *let = vocabulary->lets; let; let = let->earlier)
        if (strcmp(let->field->name, name) == 0)
            return let->field;
    const struct pmev_field *field = filter_field(vocabulary->layout, name);
    if (field || !vocabulary->lexicon)
        return field;
    return vocabulary->lexicon->find_key(vocabulary->lexicon, name);
}

struct vocabulary vocabulary_before(struct vocabulary vocabulary, unsigned depth, unsigned index)
{
    const struct let *let = vocabulary.lets;

    while (let && (let->depth < depth || (let->depth == depth && let->index >= index)))
        let = let->earlier;
    vocabulary.lets = let;
    return vocabulary;
}

struct unit vocabulary_unit(const struct vocabulary *vocabulary, const struct pmev_field *field)
{
    struct unit unit = { 0 };

    for (const struct let *let = vocabulary->lets; let; let = let->earlier)
        if (let->field == field && let->unit.kind)
            return let->unit;
    if (field->kind == PMEV_INTEGER)
        unit = units_of_field(pmev_layout_probe(vocabulary->layout), field->name);
    return unit.kind || !computed_of(field) ? unit : computed_of(field)->unit;
}

const char *vocabulary_constant(const struct vocabulary *vocabulary, const struct pmev_field *field,
                                char scratch[PMEV_TEXT_MAX])
{
    if (computed_is(field, FORMULA_TEXT))
        return computed_of(field)->text;
    if (!vocabulary->lexicon || !vocabulary->lexicon->is_constant(field))
        return NULL;
    scratch[field->render(field->render_context, &(struct pmev_event){ 0 }, "", 0, scratch,
                          PMEV_TEXT_MAX - 1)] = '\0';
    return scratch;
}

void vocabulary_offer(const struct vocabulary *vocabulary, struct nearest *nearest)
{
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(vocabulary->layout, &count);

    offer(nearest, fields, count);
    for (const struct let *let = vocabulary->lets; let; let = let->earlier)
        nearest_offer(nearest, let->field->name);
}

int vocabulary_check(const struct spec_word *name, const struct vocabulary *vocabularies,
                     size_t count, struct why *why)
{
    struct nearest nearest;

    for (size_t i = 0; i < count; i++)
        if (vocabulary_field(&vocabularies[i], name->text))
            return 0;

    nearest_init(&nearest, name->text);
    for (size_t i = 0; i < count; i++)
        vocabulary_offer(&vocabularies[i], &nearest);
    offer(&nearest, default_fields, ARRAY_COUNT(default_fields));
    offer(&nearest, reserved_fields, ARRAY_COUNT(reserved_fields));
    if (count && vocabularies->lexicon)
        vocabularies->lexicon->offer(vocabularies->lexicon, NULL, &nearest);
    if (count == 1)
        why_set_at(why, 0, name->at, "unknown field \"%.64s\" in %.128s", name->text,
                   pmev_layout_probe(vocabularies->layout));
    else
        why_set_at(why, 0, name->at, "unknown field \"%.64s\" in any of the %zu probes", name->text,
                   count);
    const char *needs = count && vocabularies->lexicon
                            ? vocabularies->lexicon->needs(vocabularies->lexicon, name->text)
                            : NULL;
    if (needs)
        return why_set_at(why, PM_ERR_NAME, name->at, "the key %s needs %s", name->text, needs);
    nearest_suggest(&nearest, why);
    return PM_ERR_NAME;
}
