/* frame.h - the memory that the code of a plan works on, and shares with the agent.
 *
 * A hook puts an image of each event in its CPU's frame, filling in only the words that some plan
 * needs.  The code of each plan then runs in turn, with FRAME pointing at the frame. */
#ifndef KTRACE_SOURCE_BPF_COMPILE_FRAME_H
#define KTRACE_SOURCE_BPF_COMPILE_FRAME_H

#include "source/bpf/code/code.h"

#include <pcp/event.h>

enum {
    WORD = sizeof(uint64_t),
    IMAGE_EVENT_BYTES = 128,
    KEY_WORDS_MAX = 12,
    OPERANDS_MAX = 8,
    CALL_WAYS = 8,
    TID_LIMIT = 4 * 1024 * 1024,
    CGROUP_TESTS_MAX = 16,
    CGROUP_VERDICTS = 8192,
};

#define FRAME R9

/* Places on the stack, which the hook fills in. */
enum {
    SLOT_CONTEXT = -8,
    SLOT_BINDING = -16,
    SLOT_TASK = -24,
    SLOT_FIRST_TASK = -32, /* these two are the tasks that a scheduler's event is about */
    SLOT_SECOND_TASK = -40,
    SLOT_CPU = -44,   /* which frame and areas are in use; for functions, not always the CPU's */
    SLOT_INDEX = -48, /* this and the next are for anyone's use */
    SLOT_KEY = -168,
};

struct image {
    uint64_t nsec; /* on the boot clock; 0 until some plan has asked for it */
    int32_t pid, tid;
    uint32_t uid;
    int32_t cpu;
    char comm[PMEV_COMM_SIZE];
    uint64_t cgroup;
    uint8_t event[IMAGE_EVENT_BYTES]; /* its fixed fields, where the probe's layout has them */
};

/* A set of an image's words has a bit for each. */
#define IMAGE_WORDS(offset, size) ((2U << ((offset) + (size)-1) / WORD) - (1U << (offset) / WORD))
#define IMAGE_MEMBER(member)                                                                       \
    IMAGE_WORDS(offsetof(struct image, member), CODE_MEMBER(struct image, member))

/* Up to the last of those words, of which there is at least one. */
static inline size_t image_bytes(uint32_t words)
{
    return (32 - (size_t)__builtin_clz(words)) * WORD;
}

/* A span that has started. */
struct held {
    uint64_t tag;  /* which start it was; 0 if there is none */
    uint64_t file; /* behind a system call's first descriptor */
    struct image image;
};

/* Calls in progress, by a hash of their keys and stack frames.  A struct held follows for each. */
struct call_row {
    uint64_t keys[CALL_WAYS]; /* 0 where the place is free */
};

/* What the kernel leaves for the engine to decide.  Both images may be cut short. */
struct message {
    uint32_t run;
    uint16_t site, number;
    uint32_t outcome, unused;
    struct image now;
    struct held held;
};

/* In place of a run's id. */
enum { MESSAGE_WAKE_UP, MESSAGE_CGROUP, MESSAGE_FIRST_RUN };

struct frame {
    struct message message;
    uint64_t bit;            /* stands for the plan whose code is running */
    uint64_t audience;       /* the plans that want this event */
    uint64_t start_audience; /* those that want the held start first */
    uint64_t number;         /* of the probe, among those of SITE_ENTER or SITE_EXIT */
    uint64_t duration, undecided;
    uint64_t is_taken;      /* by a function's program, which can be interrupted */
    uint64_t depth, caller; /* the same at both ends of a function's call */
    uint64_t key[KEY_WORDS_MAX], operands[OPERANDS_MAX];
};

#define FRAME_NOW(member) (int32_t) offsetof(struct frame, message.now.member)
#define FRAME_HELD ((int32_t)offsetof(struct frame, message.held))

/* The code of a plan has these in place of descriptors. */
enum plan_map { MAP_CONTROL, MAP_AREAS, MAP_SPANS, MAP_MAILBOX, PLAN_MAPS };

/* What the agent tells the code of one plan. */
struct control {
    int32_t agent, pmcd, reader; /* as in struct pipeline_carriers */
    uint32_t half;               /* of the table that is being counted in, from 1; 0 for none */
    uint64_t phase;         /* added to the boot clock, makes its periods those of the wall clock */
    uint64_t limited_until; /* the plan's limit admits nothing before this boot time */
    uint64_t frameless;     /* the hits of functions that found every frame taken */
    /* By a cgroup's id: the id, above a bit for each test of the path that it passes. */
    uint64_t verdicts[CGROUP_VERDICTS];
    uint64_t tree[TID_LIMIT / 64]; /* a bit for each thread; absent unless the plan has a tree */
};

enum area_counter {
    AREA_LOST,   /* messages that found no room */
    AREA_UNHELD, /* starts that found none */
    AREA_INCOMPLETE,
    AREA_UNPAIRED,
    AREA_POSTED,
    AREA_LIMITED,
    AREA_CROWDED, /* events that found no row */
    AREA_COUNTERS
};

/* A plan has two of these for each site and CPU, which nothing else writes to.  The halves of a
 * table follow them: first the order in which rows were taken, and then the rows. */
struct area {
    uint64_t counters[AREA_COUNTERS];
    uint64_t used; /* rows */
};

/* A row is its key's words, a count, and one of these for each value. */
struct row_value {
    uint64_t sum, least, greatest;
};

#endif
