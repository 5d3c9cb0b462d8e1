/* plan_lexicon.c - the names that a probe's layout lacks: keys, a span's end, and its values'. */
#include "engine/plan/builder.h"
#include "engine/spans/join.h"
#include "schema/format/naming.h"
#include "schema/names.h"
#include "schema/record.h"
#include "schema/syscalls/probes.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define END "end_"

enum { START_SIDE, END_SIDE, SIDES };

struct kept_let {
    struct let let;
    struct kept_let *next;
};

struct probe_lexicon {
    struct lexicon lexicon;
    const struct probe_source *source;
    const struct pmev_layout *layout;
    struct join *join;
    struct computed **pool;
    struct vocabulary keys; /* those that have been made */
    struct kept_let *kept;
    struct {
        bool asked;
        struct format *format;
        struct naming *naming;
    } sides[SIDES];
    struct probe_lexicon *next;
};

static const struct pmev_field *find_key(struct lexicon *lexicon, const char *name);

static const struct pmev_field *find_field(struct probe_lexicon *words, const char *name)
{
    return filter_field(words->layout, name) ?: find_key(&words->lexicon, name);
}

static struct computed *derive(struct probe_lexicon *words, const char *name,
                               pmev_render_fn *render, const struct pmev_field *first,
                               const struct pmev_field *second)
{
    const struct pmev_field *operands[FORMULA_OPERANDS_MAX] = { first, second };
    struct computed *text = first ? computed_new(words->pool, name, FORMULA_NAME, operands) : NULL;

    if (text) {
        text->kind = FORMULA_OTHER;
        text->field.render = render;
    }
    return text;
}

static size_t render_name(void *context, const struct pmev_event *event, const void *bytes,
                          size_t length, char *to, size_t size)
{
    const struct computed *computed = context;
    const struct key_namer *namer = computed->context;
    char text[KEY_NAME_SIZE];
    uint64_t number;

    (void)bytes, (void)length;
    if (pmev_field_integer(computed->operands[0], event, &number) < 0)
        return 0;
    if (!namer->write(namer->context, number, text))
        snprintf(text, sizeof(text), computed->operands[0]->is_signed ? "%" PRId64 : "%" PRIu64,
                 number);
    return computed_give_text(text, strlen(text), to, size);
}

static const struct key_namer *find_namer(const struct probe_lexicon *words, const char *name)
{
    for (const struct key_namer *namer = words->source->namers; namer && namer->key; namer++)
        if (strcmp(namer->key, name) == 0)
            return namer;
    return NULL;
}

static struct computed *make_named(struct probe_lexicon *words, const struct key_namer *namer)
{
    const struct key_origin *origin = namer->origins;
    const char *probe = pmev_layout_probe(words->layout);
    const char *end =
        words->join && words->join->end_layout ? pmev_layout_probe(words->join->end_layout) : probe;

    while (origin->field && fnmatch(origin->probes, probe, 0) && fnmatch(origin->probes, end, 0))
        origin++;
    const struct pmev_field *field = origin->field ? filter_field(words->layout, origin->field) : 0;
    struct computed *named = field && field->kind == PMEV_INTEGER
                                 ? derive(words, namer->key, render_name, field, NULL)
                                 : NULL;
    if (named) {
        named->kind = FORMULA_NAME;
        named->context = namer;
        named->is_reversible = namer->read;
    }
    return named;
}

static size_t render_interrupt(void *context, const struct pmev_event *event, const void *bytes,
                               size_t length, char *to, size_t size)
{
    enum { HARD = 0x08, SOFT = 0x10, NMI = 0x40 };
    const char *text = PROBE_NO_INTERRUPT;
    uint64_t flags = 0;

    (void)bytes, (void)length;
    pmev_field_integer(((const struct computed *)context)->operands[0], event, &flags);
    if (flags & NMI)
        text = "nmi";
    else if (flags & (HARD | SOFT))
        text = flags & HARD ? "hardirq" : "softirq";
    return computed_give_text(text, strlen(text), to, size);
}

static size_t render_origin(void *context, const struct pmev_event *event, const void *bytes,
                            size_t length, char *to, size_t size)
{
    const struct computed *computed = context;
    char scratch[PMEV_TEXT_MAX];
    const char *text;
    int count = pmev_field_text(computed->operands[0], event, scratch, &text);

    (void)bytes, (void)length;
    if (count > 0 && !record_text_is(text, (size_t)count, PROBE_NO_INTERRUPT))
        return (size_t)snprintf(to, size, "<%.*s>", count < PMEV_COMM_SIZE ? count : 0, text);
    count = pmev_field_text(computed->operands[1], event, scratch, &text);
    return count < 0 ? 0 : computed_give_text(text, (size_t)count, to, size);
}

/* prefix is END or empty. */
static struct computed *make_context(struct probe_lexicon *words, const char *name,
                                     const char *prefix)
{
    char first[32], second[32];
    bool is_origin = strcmp(name + strlen(prefix), PROBE_ORIGIN) == 0;

    if (!is_origin && strcmp(name + strlen(prefix), PROBE_INTERRUPT) != 0)
        return NULL;
    snprintf(first, sizeof(first), "%s%s", prefix, is_origin ? PROBE_INTERRUPT : "common_flags");
    snprintf(second, sizeof(second), "%sCOMM", prefix);
    if (is_origin)
        return derive(words, name, render_origin, find_field(words, first),
                      find_field(words, second));
    return derive(words, name, render_interrupt, find_field(words, first), NULL);
}

static struct computed *make_key(struct probe_lexicon *words, const char *name)
{
    const struct pmev_field *field = NULL;
    struct pmev_field of_end;
    bool is_end = words->join && words->join->end_layout && names_after(name, END);

    if (is_end && join_end_field(words->join, name + strlen(END), &of_end))
        field = &of_end;
    else if (strcmp(name, "host") == 0)
        field = filter_field(words->layout, PROBE_HOST);
    else if (words->join && strcmp(name, "duration") == 0)
        field = filter_field(words->layout, RECORD_AGE);
    if (field)
        return computed_rename(words->pool, name, field);
    if (strcmp(name, "host") == 0) /* the reader knows which it asked */
        return computed_text(words->pool, name, "");
    if (strcmp(name, "probe") == 0)
        return computed_text(words->pool, name, pmev_layout_probe(words->layout));
    const struct key_namer *namer = find_namer(words, name);
    return namer ? make_named(words, namer) : make_context(words, name, is_end ? END : "");
}

static const struct pmev_field *find_key(struct lexicon *lexicon, const char *name)
{
    struct probe_lexicon *words = (struct probe_lexicon *)lexicon;

    for (const struct let *key = words->keys.lets; key; key = key->earlier)
        if (strcmp(key->field->name, name) == 0)
            return key->field;
    struct computed *made = make_key(words, name);
    return made && builder_add_let(&words->keys, (struct let){ .field = &made->field })
               ? &made->field
               : NULL;
}

static const char *needs(struct lexicon *lexicon, const char *name)
{
    const struct key_namer *namer = find_namer((struct probe_lexicon *)lexicon, name);

    if (strcmp(name, "stack") == 0 || strcmp(name, END "stack") == 0)
        return "events that were traced with \"| stack\"";
    if (strcmp(name, "age") == 0)
        return "\"| open\" before it";
    return namer ? namer->needs : NULL;
}

static const struct naming *naming_of(struct probe_lexicon *words, int side)
{
    const struct probe_source *source = words->source;
    const struct pmev_layout *layout = side == START_SIDE ? words->layout : NULL;
    struct why ignored;

    if (side == END_SIDE && words->join)
        layout = words->join->end_layout;
    if (layout && !words->sides[side].asked) {
        const char *probe = pmev_layout_probe(layout);
        char *text = source->format_text ? source->format_text(source->context, probe) : NULL;

        if (text)
            format_parse(text, strlen(text), &words->sides[side].format, &ignored);
        free(text);
        words->sides[side].naming = naming_new(probe, words->sides[side].format);
        words->sides[side].asked = true;
    }
    return words->sides[side].naming;
}

static const struct naming_style *style_of(struct probe_lexicon *words,
                                           const struct pmev_field *field)
{
    const struct naming_style *style = NULL;
    int first = names_after(field->name, END) ? END_SIDE : START_SIDE;

    for (int i = 0; i < SIDES && !style && !computed_of(field); i++) {
        const struct naming *naming = naming_of(words, (first + i) % SIDES);
        style = naming ? naming_find(naming, field->name) : NULL;
    }
    return style;
}

static bool read_value(struct lexicon *lexicon, const struct pmev_field *field, const char *word,
                       uint64_t *value)
{
    if (computed_is(field, FORMULA_NAME)) {
        const struct key_namer *namer = computed_of(field)->context;
        return namer->read && namer->read(word, value);
    }
    const struct naming_style *style = style_of((struct probe_lexicon *)lexicon, field);
    return style && naming_read(style, word, value);
}

static void offer_name(void *nearest, const char *name, uint64_t value)
{
    (void)value;
    nearest_offer(nearest, name);
}

static void offer(struct lexicon *lexicon, const struct pmev_field *field, struct nearest *nearest)
{
    struct probe_lexicon *words = (struct probe_lexicon *)lexicon;

    if (field && computed_is(field, FORMULA_NAME))
        field = computed_of(field)->operands[0];
    const struct naming_style *style = field ? style_of(words, field) : NULL;
    if (style)
        naming_visit(style, offer_name, nearest);
    if (field)
        return;
    nearest_offer(nearest, "probe");
    nearest_offer(nearest, PROBE_INTERRUPT);
    for (const struct key_namer *namer = words->source->namers; namer && namer->key; namer++)
        nearest_offer(nearest, namer->key);
}

static bool is_constant(const struct pmev_field *field)
{
    return syscall_field_is_name(field) && field->size == 0;
}

int builder_vocabulary(struct builder *builder, const struct probe *probe, struct join *join,
                       struct vocabulary *out, struct why *why)
{
    struct probe_lexicon *words = malloc(sizeof(*words));

    if (!words)
        return why_no_memory(why);
    *words = (struct probe_lexicon){ { find_key, needs, read_value, offer, is_constant },
                                     builder->source,
                                     probe->layout,
                                     join,
                                     &builder->plan->pool,
                                     .next = builder->lexicons };
    builder->lexicons = words;
    *out = words->keys = (struct vocabulary){ .layout = probe->layout, .lexicon = &words->lexicon };
    return 0;
}

bool builder_add_let(struct vocabulary *vocabulary, struct let let)
{
    struct probe_lexicon *words = (struct probe_lexicon *)vocabulary->lexicon;
    struct kept_let *kept = malloc(sizeof(*kept));

    if (!kept)
        return false;
    let.earlier = vocabulary->lets;
    *kept = (struct kept_let){ let, words->kept };
    words->kept = kept;
    vocabulary->lets = &kept->let;
    return true;
}

void builder_free_lexicons(struct builder *builder)
{
    for (struct probe_lexicon *words; (words = builder->lexicons);) {
        builder->lexicons = words->next;
        for (struct kept_let *kept; (kept = words->kept);) {
            words->kept = kept->next;
            free(kept);
        }
        for (int side = 0; side < SIDES; side++) {
            naming_free(words->sides[side].naming);
            format_free(words->sides[side].format);
        }
        free(words);
    }
}
