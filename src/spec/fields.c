/* fields.c - what a name means for a probe, and which comparisons suit it. */
#include "base/nearest.h"
#include "spec/program.h"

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

int filter_check_field(const struct spec_word *name, const struct pmev_layout *const *layouts,
                       size_t count, struct why *why)
{
    struct nearest nearest;

    for (size_t i = 0; i < count; i++)
        if (filter_field(layouts[i], name->text))
            return 0;

    nearest_init(&nearest, name->text);
    for (size_t i = 0, nfields; i < count; i++) {
        const struct pmev_field *fields = pmev_layout_fields(layouts[i], &nfields);

        offer(&nearest, fields, nfields);
    }
    offer(&nearest, default_fields, ARRAY_COUNT(default_fields));
    offer(&nearest, reserved_fields, ARRAY_COUNT(reserved_fields));
    if (count == 1)
        why_set_at(why, 0, name->at, "unknown field \"%.64s\" in %.128s", name->text,
                   pmev_layout_probe(layouts[0]));
    else
        why_set_at(why, 0, name->at, "unknown field \"%.64s\" in any of the %zu probes", name->text,
                   count);
    nearest_suggest(&nearest, why);
    return PM_ERR_NAME;
}

static bool suits_text(const struct predicate *comparison, struct why *why)
{
    if (comparison->kind == PREDICATE_EQUAL || comparison->kind == PREDICATE_GLOB)
        return true;
    why_set_at(why, 0, comparison->operator_at,
               "%.64s is text, which %s cannot compare; use ==, !=, ~ or !~",
               comparison->field.text, comparison->operator_text);
    return false;
}

static bool suits_integer(const struct predicate *comparison, struct number *number,
                          struct why *why)
{
    const char *name = comparison->field.text;
    const struct spec_word *value = &comparison->value;
    const char *fault = number_parse(value->text, NUMBER_ANY, number);

    if (comparison->kind == PREDICATE_GLOB)
        why_set_at(why, 0, comparison->operator_at,
                   "%.64s is a number, and %s matches text; use ==, !=, <, <=, >, >= or &", name,
                   comparison->operator_text);
    else if (fault)
        why_set_at(why, 0, value->at, "%.64s is a number, but \"%.64s\" %s", name, value->text,
                   fault);
    else if (comparison->quoted)
        why_set_at(why, 0, value->at, "%.64s is a number; remove the quotes from \"%.64s\"", name,
                   value->text);
    else
        return true;
    return false;
}

bool filter_comparable(const struct predicate *comparison, const struct pmev_field *field,
                       struct number *number, struct why *why)
{
    return field->kind == PMEV_INTEGER ? suits_integer(comparison, number, why)
                                       : suits_text(comparison, why);
}

static int check_comparison(const struct predicate *comparison,
                            const struct pmev_layout *const *layouts, size_t count, struct why *why)
{
    int status = filter_check_field(&comparison->field, layouts, count, why);
    struct number number;

    if (status < 0)
        return status;
    for (size_t i = 0; i < count; i++) {
        const struct pmev_field *field = filter_field(layouts[i], comparison->field.text);

        if (field && filter_comparable(comparison, field, &number, why))
            return 0;
    }
    return PM_ERR_TYPE;
}

int filter_check(const struct predicate *predicate, const struct pmev_layout *const *layouts,
                 size_t count, struct why *why)
{
    int status = 0;

    if (!predicate)
        return 0;
    if (!predicate_is_group(predicate))
        return check_comparison(predicate, layouts, count, why);
    for (const struct predicate *member = predicate->members; member && status == 0;
         member = member->next)
        status = filter_check(member, layouts, count, why);
    return status;
}
