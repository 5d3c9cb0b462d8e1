/* table.c - counts events in the kernel.
 *
 * Each CPU has a hash table of its own, in memory that the agent reads.  A row's key is the bytes
 * of the fields that the plan's keys come from, and a histogram has a row for each slot.  The agent
 * makes the real keys from those bytes, and adds the rows up. */
#include "engine/stats/histogram.h"
#include "source/bpf/code/maps.h"
#include "source/bpf/compile/compiler.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

enum { PROBES = 8, FEW_ROWS = 64, SOME_ROWS = 1024, MANY_ROWS = 8192, MOST_ROWS = 32768 };
enum { FEW_FUNCTIONS = 32 }; /* each of whose histograms takes some hundreds of rows */

#define TABLE_BYTES (32 * 1024 * 1024) /* for all CPUs, unless that leaves each too few rows */
#define HASH_FACTOR 0x9e3779b97f4a7c15
#define KEY_AT(index) (int32_t)(offsetof(struct frame, key) + (index)*WORD)

struct keying {
    struct compiler *compiler;
    struct outcome *outcome;
    struct spot spots[KEY_WORDS_MAX];
    uint64_t divisor; /* for the field that is being added */
};

static void add_word(struct keying *keying, struct spot spot, uint64_t mask)
{
    struct outcome *outcome = keying->outcome;
    size_t index = 0;

    while (index < outcome->nkeys && outcome->keys[index].offset != spot.in_message)
        index++;
    if (index == KEY_WORDS_MAX - 1) {
        compiler_decline(keying->compiler, "the keys are too long");
        return;
    }
    bool agrees = index == outcome->nkeys || outcome->keys[index].divisor == keying->divisor;
    outcome->keys[index].divisor = agrees && mask == UINT64_MAX ? keying->divisor : 1;
    if (spot.in_message == FRAME_NOW(nsec) && outcome->keys[index].divisor == 1)
        compiler_decline(keying->compiler, "nearly every span would have a row of its own");
    outcome->nkeys = MAX(outcome->nkeys, index + 1);
    outcome->keys[index].offset = spot.in_message;
    outcome->keys[index].mask |= mask;
    keying->spots[index] = spot;
}

static void add_key(void *context, const struct pmev_field *field)
{
    struct keying *keying = context;
    struct spot spot;

    if (!fields_locate(keying->compiler, (struct view){ keying->outcome->join, false }, field,
                       &spot))
        return; /* it has been declined */
    for (size_t left = field->size ?: WORD; left > 0;) {
        uint32_t skip = spot.in_message % WORD, size = (uint32_t)MIN(left, WORD - skip);
        uint64_t mask = 0;

        memset((char *)&mask + skip, UINT8_MAX, size);
        spot.offset -= (int32_t)skip;
        spot.in_message -= skip;
        add_word(keying, spot, mask);
        spot.offset += WORD;
        spot.in_message += WORD;
        left -= size;
    }
}

static void load_value(struct compiler *compiler, const struct outcome *outcome, size_t index)
{
    const struct pmev_field *field = outcome_rule(outcome)->reader->values[index];

    if (!field || !fields_load(compiler, (struct view){ outcome->join, false }, field, R1))
        compiler_decline(compiler, "the kernel cannot work out %s",
                         field ? field->name : "a value");
}

static int slice_bits(const struct plan *plan)
{
    return plan->wants_only_buckets ? 0 : HISTOGRAM_SLICE_BITS;
}

/* Clears the bits of the value in R1 that its slot in a histogram does not depend on. */
static void write_slot(struct code *code, bool is_signed, int bits)
{
    if (is_signed) {
        code_move(code, R4, R1);
        code_op(code, R4, BPF_ARSH, 63);
        code_op_reg(code, R1, BPF_XOR, R4);
        code_op_reg(code, R1, BPF_SUB, R4);
    }
    code_move(code, R2, R1);
    code_op(code, R2, BPF_RSH, bits + 1);
    for (int shift = 1; shift < 64; shift *= 2) {
        code_move(code, R3, R2);
        code_op(code, R3, BPF_RSH, shift);
        code_op_reg(code, R2, BPF_OR, R3);
    }
    code_op(code, R2, BPF_XOR, -1);
    code_op_reg(code, R1, BPF_AND, R2);
    if (is_signed) {
        code_op_reg(code, R1, BPF_XOR, R4);
        code_op_reg(code, R1, BPF_SUB, R4);
    }
}

/* Rounds R1 down to a multiple, unless it could be negative. */
static void write_round(struct code *code, uint64_t divisor)
{
    int done = code_label(code);

    code_if(code, R1, BPF_JSLT, 0, done);
    code_op(code, R1, BPF_DIV, (int64_t)divisor);
    code_op(code, R1, BPF_MUL, (int64_t)divisor);
    code_place(code, done);
}

void table_write_mix(struct code *code)
{
    code_op_reg(code, R6, BPF_XOR, R1);
    code_op(code, R6, BPF_MUL, (int64_t)HASH_FACTOR);
    code_move(code, R1, R6);
    code_op(code, R1, BPF_RSH, 32);
    code_op_reg(code, R6, BPF_XOR, R1);
}

/* Takes a word in R1, and adds it to the hash in R6, where the product's upper bits have all of it.
 */
static void write_key_word(struct compiler *compiler, size_t index)
{
    struct code *code = compiler->code;

    if (index == KEY_WORDS_MAX)
        compiler_decline(compiler, "the keys are too long");
    code_store(code, WORD, FRAME, KEY_AT(index), R1);
    code_op_reg(code, R6, BPF_ADD, R1);
    code_op(code, R6, BPF_MUL, (int64_t)HASH_FACTOR);
}

/* Leaves in R3 the number of the event's period, in the upper half.  The time is known. */
static void write_period(struct code *code, uint64_t period)
{
    code_map_value(code, R2, MAP_CONTROL, 0);
    CODE_LOAD(code, R2, R2, struct control, phase);
    code_load(code, WORD, R3, FRAME, FRAME_NOW(nsec));
    code_op_reg(code, R3, BPF_ADD, R2);
    code_op(code, R3, BPF_DIV, (int64_t)period);
    code_op(code, R3, BPF_LSH, 32);
}

/* Turns the hash in R6 into the index of a row.  A product alone would crowd some runs of evenly
 * spaced keys, such as addresses, into a few. */
static void write_scatter(struct compiler *compiler)
{
    struct code *code = compiler->code;

    code_move(code, R1, R6);
    code_op(code, R1, BPF_RSH, 32);
    code_op_reg(code, R6, BPF_XOR, R1);
    code_op(code, R6, BPF_MUL, (int32_t)(HASH_FACTOR >> 33 | 1));
    code_op(code, R6, BPF_RSH, 32);
}

/* The first word of an outcome's keys if it is always the same, or else 0. */
static int32_t known_first_word(const struct compiler *compiler, size_t ordinal)
{
    int32_t number = fields_known_number(compiler);

    return number < 0 || compiler->plan->period ? 0 : (int32_t)(ordinal + 1) << 16 | number;
}

static void write_first_word(struct compiler *compiler, size_t ordinal)
{
    struct code *code = compiler->code;
    uint64_t known = (uint64_t)known_first_word(compiler, ordinal);

    code_set(code, R6, (int64_t)(known * HASH_FACTOR));
    if (known)
        return;
    fields_load_number(compiler, R1);
    code_op(code, R1, BPF_OR, (int64_t)(ordinal + 1) << 16);
    if (compiler->plan->period) {
        write_period(code, compiler->plan->period);
        code_op_reg(code, R1, BPF_OR, R3);
    }
    write_key_word(compiler, 0);
}

/* Loading a whole word that has just been stored in pieces would stall the processor. */
static void write_masked(struct code *code, struct spot spot, uint64_t mask)
{
    int skipped = __builtin_ctzll(mask), size = __builtin_popcountll(mask) / CHAR_BIT;

    if (size < WORD && __builtin_popcount((unsigned)size) == 1 &&
        mask >> skipped == (1ULL << CHAR_BIT * size) - 1) {
        code_load(code, (unsigned)size, R1, spot.base, spot.offset + skipped / CHAR_BIT);
        if (skipped)
            code_op(code, R1, BPF_LSH, skipped);
        return;
    }
    code_load(code, WORD, R1, spot.base, spot.offset);
    if (mask != UINT64_MAX)
        code_op(code, R1, BPF_AND, (int64_t)mask);
}

/* The first word says which period, outcome and probe the row is of, and is never 0.  The fields
 * follow, and then the slots.  Returns the number of words. */
static size_t write_key(struct compiler *compiler, struct outcome *outcome, size_t ordinal)
{
    const struct summary_shape *shape = outcome_shape(compiler->plan, outcome);
    const struct rule *rule = outcome_rule(outcome);
    struct keying keying = { .compiler = compiler, .outcome = outcome };
    struct code *code = compiler->code;
    size_t words = 1;

    for (size_t i = 0; i < shape->nkeys; i++) {
        const struct pmev_field *dividend =
            formula_dividend(rule->reader->keys[i], &keying.divisor);

        if (!dividend || dividend->width < WORD)
            keying.divisor = 1;
        fields_visit_stored(dividend ?: rule->reader->keys[i], add_key, &keying);
    }
    write_first_word(compiler, ordinal);
    for (size_t i = 0; i < outcome->nkeys; i++) {
        write_masked(code, keying.spots[i], outcome->keys[i].mask);
        if (outcome->keys[i].divisor > 1)
            write_round(code, outcome->keys[i].divisor);
        write_key_word(compiler, words++);
    }
    for (size_t i = 0; i < shape->nvalues; i++) {
        if (shape->values[i].has_histogram) {
            load_value(compiler, outcome, i);
            write_slot(code, shape->values[i].is_signed, slice_bits(compiler->plan));
            write_key_word(compiler, words++);
        }
    }
    write_scatter(compiler);
    return words;
}

static int32_t value_at(const struct table_size *table, size_t index, size_t member)
{
    return (int32_t)((table->key_words + 1) * WORD + index * sizeof(struct row_value) + member);
}

/* Takes the empty row in R4, whose index is in R6, of the half in R7. */
static void write_claim(struct compiler *compiler, const struct summary_shape *shape, size_t words,
                        int32_t first)
{
    const struct table_size *table = &compiler->compiled->table;
    struct code *code = compiler->code;

    code_copy(code, R4, 0, FRAME, KEY_AT(0), words * WORD);
    if (first)
        code_put(code, WORD, R4, 0, first);
    for (size_t i = 0; i < shape->nvalues; i++) {
        bool is_signed = shape->values[i].is_signed;

        code_set(code, R1, is_signed ? INT64_MAX : -1);
        code_store(code, WORD, R4, value_at(table, i, offsetof(struct row_value, least)), R1);
        code_op(code, R1, BPF_XOR, -1);
        code_store(code, WORD, R4, value_at(table, i, offsetof(struct row_value, greatest)), R1);
    }
    CODE_LOAD(code, R1, R7, struct area, used);
    code_move(code, R2, R1);
    code_op(code, R2, BPF_AND, (int64_t)table->rows - 1);
    code_op(code, R2, BPF_LSH, 1);
    code_op_reg(code, R2, BPF_ADD, R7);
    code_store(code, sizeof(uint16_t), R2, sizeof(struct area), R6);
    code_op(code, R1, BPF_ADD, 1);
    code_publish(code, R7, offsetof(struct area, used), R1);
}

/* Takes the hash in R6 and the half in R7, and points R4 at the row.  first is as
 * known_first_word() gives it. */
static void write_find(struct compiler *compiler, const struct summary_shape *shape, size_t words,
                       int32_t first, int crowded)
{
    const struct table_size *table = &compiler->compiled->table;
    struct code *code = compiler->code;
    int again = code_label(code), next = code_label(code), empty = code_label(code);
    int found = code_label(code);

    code_set(code, R5, PROBES);
    code_place(code, again);
    code_op(code, R6, BPF_AND, (int64_t)table->rows - 1);
    code_move(code, R4, R6);
    code_op(code, R4, BPF_MUL, (int64_t)table_row_bytes(table));
    code_op(code, R4, BPF_ADD, (int64_t)table_rows_at(table));
    code_op_reg(code, R4, BPF_ADD, R7);
    for (size_t i = 0; i < words; i++) {
        code_load(code, WORD, R1, R4, (int32_t)i * WORD);
        if (i == 0 && first) {
            code_if(code, R1, BPF_JNE, first, next);
            continue;
        }
        code_load(code, WORD, R2, FRAME, KEY_AT(i));
        code_if_reg(code, R1, BPF_JNE, R2, next);
    }
    code_goto(code, found);
    code_place(code, next);
    code_load(code, WORD, R1, R4, 0);
    code_if(code, R1, BPF_JEQ, 0, empty);
    code_op(code, R6, BPF_ADD, 1);
    code_op(code, R5, BPF_SUB, 1);
    code_if(code, R5, BPF_JNE, 0, again);
    code_increment(code, R7, AREA_CROWDED * WORD);
    code_goto(code, crowded);
    code_place(code, empty);
    write_claim(compiler, shape, words, first);
    code_place(code, found);
}

static void write_extreme(struct code *code, int32_t offset, int keeps)
{
    int kept = code_label(code);

    code_load(code, WORD, R2, R7, offset);
    code_if_reg(code, R2, keeps, R1, kept);
    code_store(code, WORD, R7, offset, R1);
    code_place(code, kept);
}

/* The count goes last, since the agent takes a row whose count has not moved to be unchanged. */
static void write_update(struct compiler *compiler, const struct outcome *outcome)
{
    const struct table_size *table = &compiler->compiled->table;
    const struct summary_shape *shape = outcome_shape(compiler->plan, outcome);
    struct code *code = compiler->code;

    code_move(code, R7, R4);
    for (size_t i = 0; i < shape->nvalues; i++) {
        const struct summary_value *value = &shape->values[i];

        load_value(compiler, outcome, i);
        code_load(code, WORD, R2, R7, value_at(table, i, offsetof(struct row_value, sum)));
        code_op_reg(code, R2, BPF_ADD, R1);
        code_store(code, WORD, R7, value_at(table, i, offsetof(struct row_value, sum)), R2);
        if (!value->has_extremes && !value->has_histogram)
            continue;
        write_extreme(code, value_at(table, i, offsetof(struct row_value, least)),
                      value->is_signed ? BPF_JSLE : BPF_JLE);
        write_extreme(code, value_at(table, i, offsetof(struct row_value, greatest)),
                      value->is_signed ? BPF_JSGE : BPF_JGE);
    }
    code_load(code, WORD, R1, R7, (int32_t)table->key_words * WORD);
    code_op(code, R1, BPF_ADD, 1);
    code_publish(code, R7, (int32_t)table->key_words * WORD, R1);
}

void table_write(struct compiler *compiler, struct outcome *outcome, size_t ordinal, int crowded)
{
    struct table_size *table = &compiler->compiled->table;
    struct code *code = compiler->code;
    int done = code_label(code);

    compiler->site->has_areas = true;
    if (compiler->plan->period)
        fields_write_clock(code);
    code_map_value(code, R1, MAP_CONTROL, 0);
    CODE_LOAD(code, R1, R1, struct control, half);
    code_if(code, R1, BPF_JEQ, 0, done);
    code_load(code, sizeof(uint32_t), R2, FP, SLOT_CPU);
    code_op(code, R2, BPF_LSH, 1);
    code_op_reg(code, R2, BPF_ADD, R1);
    code_op(code, R2, BPF_SUB, 1);
    code_store(code, sizeof(uint32_t), FP, SLOT_INDEX, R2);
    maps_write_lookup(code, MAP_AREAS, SLOT_INDEX, done);
    code_move(code, R7, R0);
    size_t words = write_key(compiler, outcome, ordinal);
    table->key_words = MAX(table->key_words, words);
    write_find(compiler, outcome_shape(compiler->plan, outcome), words,
               known_first_word(compiler, ordinal), crowded);
    write_update(compiler, outcome);
    code_place(code, done);
}

/* Each function has one histogram, so a small set needs little memory. */
static size_t rows_for_set(const struct plan *plan)
{
    size_t rows = 2 * FEW_ROWS;

    while (rows < MOST_ROWS && rows < plan->nfunctions * FEW_ROWS << slice_bits(plan))
        rows *= 2;
    return rows;
}

void table_choose_rows(struct compiler *compiler)
{
    struct compiled *compiled = compiler->compiled;
    struct table_size *table = &compiled->table;
    size_t outcomes = 0, frames = 0, nfunctions = 0;

    for (const struct site *site = compiled->sites; site < compiled->sites + compiled->nsites;
         site++) {
        outcomes += site->noutcomes;
        frames = MAX(frames, site_frames(site, compiler->kernel));
        nfunctions += site->kind == SITE_FUNCTIONS ? site->nprobes / 2 : 0;
    }
    for (const struct summary_shape *shape = compiler->plan->summary; shape; shape = shape->next)
        table->values = MAX(table->values, shape->nvalues);
    table->rows = nfunctions > FEW_FUNCTIONS ? MOST_ROWS : MANY_ROWS;
    if (compiler->plan->functions && !compiler->plan->period)
        table->rows = rows_for_set(compiler->plan);
    else if (table->key_words == 1 && !compiler->plan->period)
        table->rows = outcomes < FEW_ROWS / PROBES ? FEW_ROWS : SOME_ROWS;
    while (table->rows > SOME_ROWS && 2 * table_area_bytes(table) * frames > TABLE_BYTES)
        table->rows /= 2;
}
