/* model.h - random predicates, each with the answers that a naive reading of it gives. */
#ifndef KTRACE_QA_MODEL_H
#define KTRACE_QA_MODEL_H

#include "spec/filter.h"
#include "unit/unit.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MODEL_EVENTS_MAX 64
#define MODEL_TEXT_MAX 512

struct model {
    uint64_t seed;
    const struct pmev_layout *layout;
    const char *const *names; /* of fields; the layout need not have them all */
    size_t nnames;
    const struct pmev_event *events;
    size_t nevents;
    bool kernel_dialect; /* write only what the kernel takes, and reads as we do */
    FILE *out;
};

/* A bit for each event.  An answer that is in neither is unknown. */
struct answers {
    uint64_t yes, no;
};

/* Wide enough for any field's value and any constant. */
struct whole {
    bool negative;
    uint64_t magnitude;
};

static inline bool model_chance(struct model *model, unsigned one_in)
{
    return unit_below(&model->seed, one_in) == 0;
}

static inline const struct pmev_event *model_any_event(struct model *model)
{
    return &model->events[unit_below(&model->seed, model->nevents)];
}

static inline uint64_t model_edge(uint64_t *seed)
{
    static const unsigned shifts[] = { 0, 1, 7, 8, 15, 16, 31, 32, 63 };
    uint64_t value = (UINT64_C(1) << shifts[unit_below(seed, COUNT(shifts))]) - unit_below(seed, 2);

    return unit_below(seed, 2) ? value : -value;
}

static inline struct whole whole_of(uint64_t bits, bool is_signed)
{
    bool negative = is_signed && (int64_t)bits < 0;

    return (struct whole){ negative, negative ? -bits : bits };
}

static inline bool whole_holds(struct whole a, const char *op, struct whole b)
{
    int order = (a.magnitude > b.magnitude) - (a.magnitude < b.magnitude);

    if (a.negative || b.negative)
        order = a.negative && b.negative ? -order : b.negative - a.negative;
    if (*op == '!')
        return order != 0;
    return strchr(op, "<=>"[order + 1]) != NULL;
}

static inline void answer(struct answers *answers, size_t event, bool holds)
{
    *(holds ? &answers->yes : &answers->no) |= UINT64_C(1) << event;
}

static inline struct answers model_integer(struct model *model, const struct pmev_field *field)
{
    static const char *const ops[] = { "==", "!=", "<", "<=", ">", ">=", "&" };
    const char *op = ops[unit_below(&model->seed, COUNT(ops) - (field->place == PMEV_HEADER))];
    uint64_t mask = UINT64_MAX >> (64 - 8 * field->width), bits = model_edge(&model->seed), value;
    bool is_signed = field->is_signed, hex = false;
    struct answers answers = { 0 };

    if (model->kernel_dialect || !model_chance(model, 3))
        pmev_field_integer(field, model_any_event(model), &bits);
    if (!model->kernel_dialect) {
        bits += unit_below(&model->seed, 3) - 1;
        is_signed ^= model_chance(model, 4);
        hex = model_chance(model, 4);
    }
    struct whole constant = whole_of(hex && !is_signed ? bits & mask : bits, is_signed);
    bool as_bits =
        hex && !constant.negative && constant.magnitude > mask / 2 && constant.magnitude <= mask;
    fprintf(model->out, " %s %s", op, constant.negative ? "-" : "");
    fprintf(model->out, hex ? "%#" PRIx64 : "%" PRIu64, constant.magnitude);

    for (size_t i = 0; i < model->nevents; i++) {
        if (pmev_field_integer(field, &model->events[i], &value) < 0)
            continue;
        struct whole whole = whole_of(as_bits ? value & mask : value, field->is_signed && !as_bits);
        answer(&answers, i, *op == '&' ? value & bits & mask : whole_holds(whole, op, constant));
    }
    return answers;
}

static inline bool model_read_text(const struct pmev_field *field, const struct pmev_event *event,
                                   char out[MODEL_TEXT_MAX])
{
    char scratch[PMEV_TEXT_MAX];
    const char *text = "";
    int length = pmev_field_text(field, event, scratch, &text);

    snprintf(out, MODEL_TEXT_MAX, "%.*s", length < 0 ? 0 : length, text);
    return length >= 0;
}

/* Makes a glob that is likely to match text.  The kernel's dialect has no leading star. */
static inline void model_glob(struct model *model, const char *text, char *glob)
{
    static const char *const wild[] = { "*", "?", "[a-m]", "[!a-m]", "[]0-9/]", "**" };
    size_t length = strlen(text), from = 0, to = unit_below(&model->seed, length + 1);
    bool general = model_chance(model, 3);

    if (model_chance(model, 8))
        *glob++ = '!';
    if (model->kernel_dialect && (to == 0 || !isalpha((unsigned char)*text))) {
        from = length > 0;
        *glob++ = '?';
    } else if (!model->kernel_dialect && model_chance(model, 2)) {
        from = unit_below(&model->seed, to + 1);
        *glob++ = '*';
    }
    to = model_chance(model, 3) ? length : to;
    for (size_t i = from; i < to; i++)
        if (general && i > 0 && i < 32 && model_chance(model, 4))
            glob = stpcpy(glob, wild[unit_below(&model->seed, COUNT(wild))]);
        else
            glob += sprintf(glob, "%s%c", strchr("*?[\\!", text[i]) ? "\\" : "", text[i]);
    sprintf(glob, "%s", to < length ? "*" : "");
}

static inline struct answers model_string(struct model *model, const struct pmev_field *field)
{
    static const char *const ops[] = { "==", "!=", "~", "!~" };
    const char *op = ops[unit_below(&model->seed, COUNT(ops) - model->kernel_dialect)];
    char text[MODEL_TEXT_MAX], constant[4 * MODEL_TEXT_MAX];
    bool is_glob = strchr(op, '~') != NULL;
    struct answers answers = { 0 };

    do
        model_read_text(field, model_any_event(model), text);
    while (model->kernel_dialect && strlen(text) > 64);
    /* We cut a task's name to the length that the kernel keeps, and its filters do not. */
    bool may_grow = !model->kernel_dialect || strlen(text) != PMEV_COMM_SIZE - 1;
    if (is_glob)
        model_glob(model, text, constant);
    else
        sprintf(constant, "%s%s", text, model_chance(model, 6) && may_grow ? "ef" : "");
    fprintf(model->out, strchr(constant, '"') ? " %s '%s'" : " %s \"%s\"", op, constant);

    bool inverted = is_glob && *constant == '!';
    for (size_t i = 0; i < model->nevents; i++) {
        if (!model_read_text(field, &model->events[i], text))
            continue;
        int differs = is_glob ? fnmatch(constant + inverted, text, 0) : strcmp(constant, text);
        answer(&answers, i, (differs == 0) ^ inverted ^ (*op == '!'));
    }
    return answers;
}

static inline bool kernel_reads_as_we_do(const struct pmev_field *field)
{
    return field && strcmp(field->name, "TGID") != 0 &&
           (field->kind == PMEV_STRING ||
            (field->width == field->size && field->is_signed == field->source_signed &&
             !strchr(field->declared, '*')));
}

static inline struct answers model_comparison(struct model *model)
{
    const struct pmev_field *field;
    const char *name;

    do {
        name = model->names[unit_below(&model->seed, model->nnames)];
        field = filter_field(model->layout, name);
    } while (model->kernel_dialect && !kernel_reads_as_we_do(field));
    fputs(model->kernel_dialect ? field->source_name : name, model->out);
    if (!field) {
        fputs(" == 1", model->out);
        return (struct answers){ 0 };
    }
    return field->kind == PMEV_INTEGER ? model_integer(model, field) : model_string(model, field);
}

static inline struct answers model_any(struct model *model, int depth);

static inline struct answers model_term(struct model *model, int depth)
{
    bool negated = model_chance(model, 4), nested = depth > 0 && model_chance(model, 3);

    fprintf(model->out, "%s%s", negated ? "!" : "", negated || nested ? "(" : "");
    struct answers inner = nested ? model_any(model, depth - 1) : model_comparison(model);
    fputs(negated || nested ? ")" : "", model->out);
    return negated ? (struct answers){ inner.no, inner.yes } : inner;
}

static inline struct answers model_all(struct model *model, int depth)
{
    struct answers all = model_term(model, depth);

    for (int more = 2; more > 0 && model_chance(model, 3); more--) {
        fputs(" && ", model->out);
        struct answers next = model_term(model, depth);
        all = (struct answers){ all.yes & next.yes, all.no | next.no };
    }
    return all;
}

static inline struct answers model_any(struct model *model, int depth)
{
    struct answers any = model_all(model, depth);

    for (int more = 2; more > 0 && model_chance(model, 3); more--) {
        fputs(" || ", model->out);
        struct answers next = model_all(model, depth);
        any = (struct answers){ any.yes | next.yes, any.no & next.no };
    }
    return any;
}

/* Returns the events that the predicate accepts.  The caller frees *text. */
static inline uint64_t model_predicate(struct model *model, char **text)
{
    size_t size;

    model->out = open_memstream(text, &size);
    uint64_t accepted = model_any(model, 2).yes;
    fclose(model->out);
    return accepted;
}

static inline struct filter *filter_of(const char *text, const struct pmev_layout *layout)
{
    struct spec *spec;
    struct filter *filter;
    struct why why;

    ck_assert_msg(spec_parse(text, strlen(text), &spec, &why) == 0, "%.900s: %s", text, why.text);
    const struct predicate *predicate = spec->bare.predicate;
    ck_assert_ptr_nonnull(predicate);
    ck_assert_int_eq(filter_bind(&(struct filter_part){ predicate, { layout } }, 1, &filter, &why),
                     0);
    spec_free(spec);
    return filter;
}

static inline uint64_t accepted_by(const struct filter *filter, const struct pmev_event *events,
                                   size_t count)
{
    uint64_t accepted = 0;

    for (size_t i = 0; i < count; i++)
        accepted |= (uint64_t)(!filter || filter_accepts(filter, &events[i])) << i;
    return accepted;
}

#endif
