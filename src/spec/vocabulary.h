/* vocabulary.h - what each name means for one probe's events, at one point in a spec. */
#ifndef KTRACE_SPEC_VOCABULARY_H
#define KTRACE_SPEC_VOCABULARY_H

#include "base/nearest.h"
#include "spec/computed.h"
#include "spec/spec.h"

/* A field that a stage has added. */
struct let {
    const struct pmev_field *field;
    const struct let *earlier;
    unsigned depth, index; /* of its clause, from the outermost, and among that clause's lets */
    struct unit unit;      /* if the field's name and formula do not give it */
};

/* What only a probe's source knows.  Its maker embeds it. */
struct lexicon {
    /* A field that is made when it is asked for, such as the key "syscall", or NULL. */
    const struct pmev_field *(*find_key)(struct lexicon *lexicon, const char *name);
    /* What a probe must have for a key to be found, for people.  NULL if there is no such key. */
    const char *(*needs)(struct lexicon *lexicon, const char *name);
    /* Reads the name of one of a field's values.  For a FORMULA_NAME, that gives its operand's. */
    bool (*read_value)(struct lexicon *lexicon, const struct pmev_field *field, const char *word,
                       uint64_t *value);
    /* Offers the names of the field's values, or with no field those of the keys. */
    void (*offer)(struct lexicon *lexicon, const struct pmev_field *field, struct nearest *nearest);
    /* Whether a field's text is the same in every event. */
    bool (*is_constant)(const struct pmev_field *field);
};

struct vocabulary { /* borrows all of these */
    const struct pmev_layout *layout;
    const struct let *lets;  /* the latest, which hides any other field of its name; may be NULL */
    struct lexicon *lexicon; /* may be NULL */
};

/* The names that every probe has; NULL after the last. */
const char *vocabulary_task_word(size_t index);
/* A let, else as filter_field(), else a key, else NULL. */
const struct pmev_field *vocabulary_field(const struct vocabulary *vocabulary, const char *name);
/* As it was before that let. */
struct vocabulary vocabulary_before(struct vocabulary vocabulary, unsigned depth, unsigned index);
struct unit vocabulary_unit(const struct vocabulary *vocabulary, const struct pmev_field *field);
/* Lends the text that a field has in every event, or returns NULL if it can vary. */
const char *vocabulary_constant(const struct vocabulary *vocabulary, const struct pmev_field *field,
                                char scratch[PMEV_TEXT_MAX]);
/* Offers the name of every field. */
void vocabulary_offer(const struct vocabulary *vocabulary, struct nearest *nearest);
/* Refuses a name that means nothing in any of them, and offers the nearest. */
int vocabulary_check(const struct spec_word *name, const struct vocabulary *vocabularies,
                     size_t count, struct why *why);

/* Binds a formula.  PM_ERR_NAME, with no reason, means that this probe lacks one of its fields. */
int vocabulary_compute(const struct vocabulary *vocabulary, const struct spec_let *let,
                       struct computed **pool, const struct pmev_field **out, struct why *why);
/* Refuses a formula that suits none of them. */
int vocabulary_check_let(const struct spec_let *let, const struct vocabulary *vocabularies,
                         size_t count, struct why *why);
/* Makes a FORMULA_COMPARE of two numbers or two texts.  at is the place to blame. */
int vocabulary_compare(const struct vocabulary *vocabulary, const struct pmev_field *const sides[2],
                       int at, struct computed **pool, const struct pmev_field **out,
                       struct why *why);
/* The number behind an address that is shown as text.  NULL if the field is no such thing. */
const struct pmev_field *vocabulary_as_number(const struct pmev_field *field,
                                              struct computed **pool);

#endif
