/* spec.h - the subscription language, parsed.  Knows the syntax, and no probe or field.
 * Every "at" is a byte offset in the text. */
#ifndef KTRACE_SPEC_H
#define KTRACE_SPEC_H

#include "base/why.h"

#include <stdbool.h>
#include <stdint.h>

#define SPEC_TEXT_MAX 32768
#define SPEC_DEPTH_MAX 64
#define SPEC_TERMS_MAX 2000
#define SPEC_LETS_MAX 32 /* in one clause */
#define SPEC_CHAIN_MAX 8 /* probes that -> joins */
#define SPEC_TABLES_MAX 16
#define SPEC_COLUMNS_MAX 16
#define SPEC_TABLE_KEYS_MAX 8
#define SPEC_TABLE_VALUES_MAX 8
#define SPEC_KEYS_MAX 4
#define SPEC_LANES_MAX 256
#define SPEC_FUNCTION_PREFIX "function:"
#define SPEC_OFFCPU "spans:offcpu" /* a probe, and not a name for a spec */
#define SPEC_OBJECTS_PREFIX "objects:"
#define SPEC_SELECT_ALL "*" /* the fields that would be sent with no select */
#define SPEC_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct formula;
struct predicate;

struct spec_word {
    char *text;
    int at;
};

/* What a start does when a span with its keys is open already. */
enum spec_repeat {
    SPEC_REPLACE, /* takes its place */
    SPEC_NESTED,  /* opens one inside it */
    SPEC_FIRST,   /* nothing */
    SPEC_CANCEL,  /* forgets it, and never opens one */
    SPEC_HOLD,    /* makes it wait for one more end, and never opens one */
};

/* A start's last key may stand for several numbers.  Only a list can open spans. */
enum spec_key_set {
    SPEC_ONE_KEY,
    SPEC_LISTED_KEYS,   /* [A] */
    SPEC_UNLISTED_KEYS, /* [!A] */
    SPEC_KEY_RANGE,     /* [A..Z] */
    SPEC_ALL_KEYS,      /* [*] */
};

/* The clause's probe is the start, and its predicate and stages see the finished span. */
struct spec_span {
    struct spec_word end;
    struct predicate *start_if, *end_if;
    struct spec_word start_keys[SPEC_KEYS_MAX], end_keys[SPEC_KEYS_MAX];
    struct spec_word parent[SPEC_KEYS_MAX]; /* the start's fields that hold its parent's keys */
    size_t nkeys, nparent;
    enum spec_repeat repeat;
    enum spec_key_set set;
    struct spec_word range_end; /* the field that has the greatest of a SPEC_KEY_RANGE */
    /* The spans that start it and that end it, or NULL where a probe does.  Those of spans:NAME
     * are there after named_expand(). */
    struct spec *sides[2];
};

struct spec_let {
    struct spec_word name;
    struct formula *formula;
    struct predicate *predicate; /* from each "if" between this let and the next; may be NULL */
};

struct spec_clause {
    struct spec_word probe;      /* a name or glob, as written; text is NULL in a bare clause */
    struct predicate *predicate; /* NULL if there is none; several are joined by && */
    struct spec_let *lets;       /* which that predicate comes before */
    size_t nlets;
    struct spec_word *select; /* with none, every field is sent */
    size_t nselect;
    uint64_t limit, limit_nsec; /* limit events in each limit_nsec; 0 for no limit */
    enum spec_stack { SPEC_NO_STACK, SPEC_KERNEL_STACK, SPEC_USER_STACK, SPEC_BOTH_STACKS } stack;
    struct spec_span *span; /* NULL if there is no -> */
    struct spec *named;     /* what tool:NAME stands for, or spans:NAME after named_expand() */
    bool trigger;           /* its events make a flight recorder save a snapshot */
};

enum spec_figure {
    SPEC_FIGURE_COUNT,
    SPEC_FIGURE_SUM,
    SPEC_FIGURE_AVG,
    SPEC_FIGURE_MIN,
    SPEC_FIGURE_MAX,
    SPEC_FIGURE_PERCENTILE,
    SPEC_FIGURE_BUCKETS,
};

#define SPEC_COLUMN_NAME_SIZE 80

struct spec_column {
    char name[SPEC_COLUMN_NAME_SIZE]; /* "p99" in a hist, and "p99_duration" in stats */
    enum spec_figure figure;
    unsigned permille; /* of a percentile */
    unsigned value;    /* which of the table's it is about, unless it is a count */
};

/* A table: count, sum, hist or stats, and the stages after it.  A list is the events themselves:
 * the top few by its one value, or the spans that are open. */
struct spec_summary {
    enum spec_summary_kind {
        SPEC_NO_SUMMARY,
        SPEC_COUNT,
        SPEC_SUM,
        SPEC_HIST,
        SPEC_STATS,
        SPEC_LIST,
    } kind;
    int at;
    struct spec_word values[SPEC_TABLE_VALUES_MAX], keys[SPEC_TABLE_KEYS_MAX];
    struct spec_column columns[SPEC_COLUMNS_MAX];
    size_t nvalues, nkeys, ncolumns;
    struct predicate *rows; /* chooses among them; may be NULL */
    char *rows_text;        /* the same as it was written, an "if" to a line */
    uint64_t top;           /* the most rows that are shown, or 0 for all */
    unsigned rank;          /* the column that orders them */
    bool names_top;         /* in its own text */
    bool is_inherited;      /* from a tool, or from the spec that this one narrows */
    size_t first, past;     /* the clauses that it takes; the last table's past is SIZE_MAX */
    struct spec_summary *next;
};

enum spec_option {
    SPEC_BUFFER,      /* bytes */
    SPEC_OVERFLOW,    /* enum spec_overflow */
    SPEC_BATCH,       /* records in a fetch: batch=20000 */
    SPEC_BATCH_BYTES, /* bytes in a fetch: batch=120KiB */
    SPEC_TREE,        /* a process id */
    SPEC_IDLE,        /* nanoseconds without a fetch before the subscription is put to sleep */
    SPEC_SELF,        /* 1: keep the system calls that move the events */
    SPEC_ROWS,        /* the most that a table of statistics has */
    SPEC_TIMEOUT,     /* nanoseconds after which an open span is given up */
    SPEC_OPEN,        /* the most spans that may be open */
    SPEC_RESOLUTION,  /* nanoseconds: a chart merges spans that are shorter and closer */
    SPEC_LANES,       /* of a chart: lanes=16; 0 for lanes=cpu */
    SPEC_STACKS_OVER, /* nanoseconds: shorter waits have no stacks */
    SPEC_STACK_COPY,  /* bytes of a user stack that perf copies */
    SPEC_DENSE,       /* 1 if the reader can expand the dense form; 2 if it restores stacks too */
    SPEC_PREVIEW,     /* 1: the table of a period is also sent before the period has ended */
    SPEC_PARTIAL,     /* 1: the reader joins its tables with others, so it needs every row */
    SPEC_KEEP,        /* nanoseconds of the past that a snapshot holds */
    SPEC_SOURCE,      /* enum spec_source: the one that has to serve it */
    /* From here to SPEC_DISK, only for definitions. */
    SPEC_READERS, /* 1: readers=pcp; 0: readers=root */
    SPEC_ALWAYS,  /* 1: a definition runs with no reader, and keeps a backlog */
    SPEC_STACKS,  /* 1: stacks=once, in each volume of a pmlogger */
    SPEC_WINDOW,  /* nanoseconds that percentiles cover as metrics; 0 for window=all */
    SPEC_FLIGHT,  /* 1: a definition is a flight recorder */
    SPEC_PERSIST, /* 1: it also records in a buffer that outlasts a crash */
    SPEC_EVERY,   /* nanoseconds that must pass between its saved snapshots */
    SPEC_DISK,    /* bytes that those may take */
    SPEC_OPTIONS
};

enum spec_overflow { SPEC_DROP_OLD, SPEC_DROP_NEW };
enum spec_source { SPEC_TRACEFS, SPEC_BPF, SPEC_PERF };

struct spec_setting {
    bool given;
    uint64_t value; /* within the option's range; the last one written wins */
    int at;
};

/* Whether it gives the spans that have not ended: in place of the others, or as well. */
enum spec_open { SPEC_FINISHED_ONLY, SPEC_OPEN_ONLY, SPEC_OPEN_TOO };

/* What a spec gives its reader. */
enum spec_kind {
    SPEC_EVENTS, /* with perhaps some spans among them; also a spec that names no probe */
    SPEC_SPANS,
    SPEC_OBJECTS,
    SPEC_TABLE,
    SPEC_FUNCTIONS, /* only of a definition or a name; such a spec is itself a SPEC_TABLE */
};

struct spec {
    enum spec_kind kind;
    bool has_spans, has_objects, has_trigger; /* in any clause */
    bool is_functions; /* it is only bare function: clauses, whose tables go without saying */
    struct spec_clause *clauses; /* those that name a probe, in order */
    size_t nclauses;
    struct spec_clause bare;     /* all that names no probe; it narrows the whole stream */
    struct spec_summary summary; /* the first of its tables */
    uint64_t period;             /* nanoseconds after which they start afresh, or 0 */
    bool names_period;           /* in its own text, be it "every all" */
    enum spec_open open;
    bool is_tool;       /* so it may speak of calls that a machine or an archive lacks */
    bool has_end_stack; /* its text has that word */
    int period_at, open_at;
    unsigned terms; /* a measure of the work that each probe takes to bind */
    struct spec_setting settings[SPEC_OPTIONS];
};

/* A blank text gives an empty spec.  On success the caller owns *out. */
int spec_parse(const char *text, size_t length, struct spec **out, struct why *why);
/* The same, for a text that may choose among the rows of base's table.  base may be NULL. */
int spec_parse_narrowing(const char *text, size_t length, const struct spec *base,
                         struct spec **out, struct why *why);
void spec_free(struct spec *spec); /* accepts NULL */
const char *spec_summary_name(enum spec_summary_kind kind);
/* Lends the columns that a count, sum or hist has, and returns how many. */
size_t spec_usual_columns(enum spec_summary_kind kind, const struct spec_column **columns);

/* Reads the figure that a column's name starts with, such as "p99". */
bool spec_read_figure(const char *word, size_t length, struct spec_column *column);

/* The word that stands for a value of an option that takes words. */
const char *spec_option_word(enum spec_option option, uint64_t value);

/* Read a whole word such as "64KiB" or "10ms", as the language does. */
int spec_parse_size(const char *word, uint64_t *bytes, struct why *why);
int spec_parse_duration(const char *word, uint64_t *nsec, struct why *why);

/* 1 << SPEC_KERNEL_STACK, 1 << SPEC_USER_STACK, or both. */
static inline unsigned spec_stack_kinds(enum spec_stack stack)
{
    return stack == SPEC_BOTH_STACKS ? 1U << SPEC_KERNEL_STACK | 1U << SPEC_USER_STACK
                                     : 1U << stack;
}

#endif
