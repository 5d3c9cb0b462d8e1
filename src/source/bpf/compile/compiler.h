/* compiler.h - what the parts of the compiler share.
 *
 * Code may change any register but FRAME.  While it looks at a span, HELD points at the start. */
#ifndef KTRACE_SOURCE_BPF_COMPILE_COMPILER_H
#define KTRACE_SOURCE_BPF_COMPILE_COMPILER_H

#include "schema/syscalls/syscalls.h"
#include "source/bpf/compile/compile.h"
#include "spec/computed.h"

#define HELD R8

struct compiler {
    struct compiled *compiled;
    const struct plan *plan;
    const struct kernel *kernel;
    struct space_facts *spaces; /* by their numbers */
    struct site *site;
    struct site_probe *probe;
    struct code *code;
    struct why *why;
    int error;
    bool has_guessed; /* a test has been taken to pass */
    unsigned depth;   /* of the formula that is being written */
};

/* Whose fields are being read. */
struct view {
    const struct join *join; /* NULL for the event's own */
    bool is_early;           /* the event is the join's start, and the end is yet to come */
};

/* Where the bytes of a field are. */
struct spot {
    enum reg base;
    int32_t offset;
    uint32_t in_message; /* the same place in a struct message */
};

/* Only the first reason is kept. */
__attribute__((format(printf, 2, 3))) void compiler_decline(struct compiler *compiler,
                                                            const char *format, ...);

static inline bool compiler_is_whole(const struct compiler *compiler)
{
    return compiler->compiled->mode == COMPILE_WHOLE;
}

/* fields.c.  These return false for a field that is not in an image. */
bool fields_locate(struct compiler *compiler, struct view view, const struct pmev_field *field,
                   struct spot *spot);
/* Loads an integer, extended by its sign if it has one.  Changes R0 to R3 too. */
bool fields_load(struct compiler *compiler, struct view view, const struct pmev_field *field,
                 enum reg to);
bool fields_is_constant(const struct pmev_field *field);
/* Calls visit for the field, or for each stored one that it is computed from. */
void fields_visit_stored(const struct pmev_field *field, computed_visit_fn *visit, void *context);
/* Calls visit for each stored field that an event of the rule is sent with or counted by. */
void fields_visit_output(const struct plan *plan, const struct rule *rule, computed_visit_fn *visit,
                         void *context);
/* The probe's number in its site, or -1 where only the frame can tell. */
int32_t fields_known_number(const struct compiler *compiler);
void fields_load_number(struct compiler *compiler, enum reg to);
/* Makes sure that the image has its time.  Changes R0 to R5. */
void fields_write_clock(struct code *code);
/* Copies the words that starts need. */
void fields_write_start(struct compiler *compiler, enum reg to, int32_t to_offset, enum reg from,
                        int32_t from_offset);

/* formula.c.  As fields_load(), for the arithmetic that gives the same result in 64 bits. */
bool formula_write(struct compiler *compiler, struct view view, const struct computed *computed,
                   enum reg to);
/* The stored field that a key is no more than the quotient or the bucket of, and the divisor. */
const struct pmev_field *formula_dividend(const struct pmev_field *field, uint64_t *divisor);

/* wanted.c.  Notes in each site the captures that the plan uses. */
void wanted_find_captures(struct compiler *compiler);

/* predicate.c.  Goes to rejected if the filter, which may be NULL, is sure to reject.  Where it
 * cannot be sure a whole plan sets the frame's undecided, or else is declined. */
void predicate_write(struct compiler *compiler, struct view view, const struct filter *filter,
                     int rejected);
/* These go before and after it. */
void predicate_write_reset(struct compiler *compiler);
void predicate_write_if_undecided(struct compiler *compiler, int label);

/* scope.c */
void scope_write(struct compiler *compiler, const struct rule *rules, int outside);
void scope_write_subject(struct compiler *compiler, const struct half *half, int outside);
void scope_write_births(struct compiler *compiler);

/* limit.c.  Counts an event that a rule has surely accepted, and goes to limited, if the agent has
 * said that the plan's limit admits no more. */
void limit_choose(struct compiled *compiled);
void limit_write(struct compiler *compiler, const struct rule *rule, int limited);

/* pairing.c */
void pairing_prepare(struct compiler *compiler);
void pairing_write(struct compiler *compiler, const struct rule *rule);
/* The spans from a start to an end, or NULL if there are none. */
const struct join *pairing_find_join(const struct rule *start, const struct rule *end);
/* Copies the event to HELD. */
void pairing_write_keep(struct compiler *compiler, const struct rule *start);
/* Makes the span of HELD and the event, and goes to done. */
void pairing_write_finish(struct compiler *compiler, struct outcome outcome, int done);

/* nesting.c, for the halves that are SPEC_NESTED. */
void nesting_check(struct compiler *compiler, const struct rule *rule);
void nesting_choose_rows(struct compiled *compiled);
void nesting_write_start(struct compiler *compiler, const struct rule *rule, int done);
void nesting_write_end(struct compiler *compiler, const struct rule *rule, int done);

/* outcome.c */
void outcome_write(struct compiler *compiler, struct outcome outcome);
/* Adds the plan to one of the frame's audiences. */
void outcome_write_audience(struct code *code, int32_t audience);
/* Changes R0 to R5. */
void outcome_write_counter(struct compiler *compiler, enum area_counter counter);

/* table.c.  Goes to crowded if there is no row for the event. */
void table_write(struct compiler *compiler, struct outcome *outcome, size_t ordinal, int crowded);
void table_choose_rows(struct compiler *compiler);
/* Mixes R1 into the hash in R6.  Changes R0 and R1. */
void table_write_mix(struct code *code);

#endif
