#include "engine/stats/summary_shape.h"

#include "engine/stats/summary_records.h"
#include "schema/names.h"
#include "spec/filter.h"

#include <fnmatch.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct probes {
    const struct pmev_layout *const *layouts;
    size_t count;
};

static const struct pmev_field *integer_field(const struct pmev_layout *layout, const char *name)
{
    const struct pmev_field *field = filter_field(layout, name);

    return field && field->kind == PMEV_INTEGER ? field : NULL;
}

static const struct pmev_field *key_field(const struct summary_key *key,
                                          const struct pmev_layout *layout)
{
    if (!key->namer)
        return filter_field(layout, key->name);
    for (const struct key_origin *origin = key->namer->origins; origin->field; origin++)
        if (fnmatch(origin->probes, pmev_layout_probe(layout), 0) == 0)
            return integer_field(layout, origin->field);
    return NULL;
}

/* Returns whether any probe has the key. */
static bool survey_key(struct summary_key *key, struct probes probes)
{
    bool found = false;

    for (size_t i = 0; i < probes.count; i++) {
        const struct pmev_field *field = key_field(key, probes.layouts[i]);

        found |= field != NULL;
        key->is_text |= !field || field->kind != PMEV_INTEGER;
        key->is_signed |= field && field->is_signed;
    }
    return found;
}

/* A field wins over a key of the same name that is made up. */
static int bind_key(struct summary_key *key, const struct spec_word *name, struct probes probes,
                    const struct key_namer *namers, struct why *why)
{
    if (!(key->name = strdup(name->text)))
        return why_no_memory(why);
    if (survey_key(key, probes) || (key->is_probe = strcmp(key->name, "probe") == 0))
        return 0;
    for (key->namer = namers; key->namer && key->namer->key; key->namer++) {
        if (strcmp(key->namer->key, key->name) != 0)
            continue;
        return survey_key(key, probes)
                   ? 0
                   : why_set_at(why, PM_ERR_NAME, name->at, "the key %s needs %s", key->name,
                                key->namer->needs);
    }
    return filter_check_field(name, probes.layouts, probes.count, why);
}

static int bind_value(struct summary_shape *shape, const struct spec_word *name,
                      struct probes probes, struct why *why)
{
    bool found = false;
    int code = filter_check_field(name, probes.layouts, probes.count, why);

    for (size_t i = 0; i < probes.count; i++) {
        const struct pmev_field *field = integer_field(probes.layouts[i], name->text);

        found |= field != NULL;
        shape->value_signed |= field && field->is_signed;
    }
    bool is_hist = shape->kind == SPEC_HIST;
    shape->values[shape->nvalues++] =
        (struct summary_value){ shape->value_signed, is_hist, is_hist };
    if (code < 0 || found)
        return code;
    return why_set_at(why, PM_ERR_TYPE, name->at,
                      "%.64s is text, and %s needs a number; try \"count by %.64s\"", name->text,
                      spec_summary_name(shape->kind), name->text);
}

static const char *only_probe(struct probes probes)
{
    const char *name = probes.count ? pmev_layout_probe(probes.layouts[0]) : "";

    for (size_t i = 1; i < probes.count; i++)
        if (strcmp(name, pmev_layout_probe(probes.layouts[i])) != 0)
            return "";
    return name;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* Two layouts can have one name: spans from the same start, or the sites of a marker. */
static int list_probes(struct summary_shape *shape, struct probes probes, struct why *why)
{
    for (size_t i = 0; i < probes.count; i++) {
        char *name = strdup(pmev_layout_probe(probes.layouts[i]));
        char **kept = name ? (char **)tsearch(name, &shape->probe_names, compare_names) : NULL;

        if (!kept || *kept != name)
            free(name);
        if (!kept)
            return why_no_memory(why);
    }
    return 0;
}

int summary_shape_new(const struct spec_summary *stage, const struct pmev_layout *const *layouts,
                      size_t count, const struct probe_source *source, struct summary_shape **out,
                      struct why *why)
{
    struct probes probes = { layouts, count };
    struct summary_shape *shape = calloc(1, sizeof(*shape));

    if (!shape || !(shape->value = strdup(stage->value.text ? stage->value.text : "")) ||
        !(shape->probe = strdup(only_probe(probes)))) {
        summary_shape_free(shape);
        return why_no_memory(why);
    }
    shape->kind = stage->kind;
    shape->nkeys = stage->nkeys;
    int code = list_probes(shape, probes, why);
    if (code >= 0 && stage->value.text)
        code = bind_value(shape, &stage->value, probes, why);
    for (size_t i = 0; i < stage->nkeys && code >= 0; i++)
        code = bind_key(&shape->keys[i], &stage->keys[i], probes, source->namers, why);
    if (code < 0 || (code = summary_records_lay_out(shape, source, why)) < 0) {
        summary_shape_free(shape);
        return code;
    }
    *out = shape;
    return 0;
}

void summary_shape_free(struct summary_shape *shape)
{
    if (!shape)
        return;
    for (size_t i = 0; i < shape->nkeys; i++)
        free(shape->keys[i].name);
    for (size_t i = 0; i < SUMMARY_RECORDS; i++)
        pmev_layout_free(shape->layouts[i]);
    free(shape->value);
    free(shape->probe);
    tdestroy(shape->probe_names, free);
    free(shape);
}

pmUnits summary_units(const char *value, bool of_spans)
{
    char name[NAMES_SIZE];
    pmDesc desc = { 0 };

    if (!value || strcmp(value, "duration") == 0)
        return value && of_spans ? (pmUnits)NAMES_NSEC : desc.units;
    snprintf(name, sizeof(name), NAMES_FIELD "s64.%s", value);
    names_describe_field(name, &desc);
    return desc.units;
}

bool summary_reader_init(struct summary_reader *reader, const struct summary_shape *shape,
                         const struct pmev_layout *layout)
{
    char **name = (char **)tfind(pmev_layout_probe(layout), &shape->probe_names, compare_names);

    *reader = (struct summary_reader){ .probe = *name };
    for (size_t i = 0; i < shape->nkeys; i++)
        if ((reader->keys[i] = key_field(&shape->keys[i], layout)))
            reader->uses |= filter_field_uses(reader->keys[i]);
    if (shape->kind == SPEC_COUNT)
        return true;
    if ((reader->values[0] = integer_field(layout, shape->value)))
        reader->uses |= filter_field_uses(reader->values[0]);
    return reader->values[0] != NULL;
}
