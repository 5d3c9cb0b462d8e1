/* collection.h - the kinds of thing that exist in the kernel and can be listed.  A collection is
 * a row of a table: fields, a scanner, what its statistics count, and its related tracepoints. */
#ifndef KTRACE_SOURCE_OBJECTS_COLLECTION_H
#define KTRACE_SOURCE_OBJECTS_COLLECTION_H

#include "base/why.h"
#include "schema/record.h"

#include <pcp/event.h>

#define COLLECTION_FIELDS_MAX 32

struct object_walk;

/* How a field is broken down in the collection's statistics. */
enum breakdown {
    BREAKDOWN_NONE,
    BREAKDOWN_WORDS,  /* a count for each of its words */
    BREAKDOWN_BITS,   /* a count for each bit, named by the words */
    BREAKDOWN_RANGES, /* 0, then up to unit, then ranges that each go four times as far */
};

struct collection_field {
    struct pmev_field field;
    const char *meaning;
    enum breakdown breakdown;
    const char *const *words; /* ended by NULL; for a string, all the values that it can have */
    uint64_t unit;
    bool is_path, in_hex;
};

/* "$name" in the predicate stands for an integer field of one object. */
struct collection_event {
    const char *tracepoint, *predicate;
};

struct collection {
    const char *name, *summary;
    const struct collection_field *fields;
    size_t nfields;
    const struct collection_event *events; /* ended by an empty one */
    /* Offers each object to the walk.  Returns the first error. */
    int (*scan)(struct object_walk *walk);
    bool owned; /* whether its objects belong to tasks, and so to containers */
    bool slow;  /* whether a scan takes too long for a fetch to wait for it */
};

extern const struct collection task_collection, irq_collection, inode_collection, page_collection;

const struct collection *collection_at(size_t index); /* NULL after the last */
const struct collection *collection_find(const char *name, size_t length);
/* name is "objects:NAME".  An error ends the walk. */
typedef int collection_found_fn(void *context, const char *name,
                                const struct collection *collection, struct why *why);
/* Calls found for each match of a glob.  Fails, with the nearest name, if there is none. */
int collection_match(const char *pattern, collection_found_fn *found, void *context,
                     struct why *why);
/* In the form of a tracefs format file, for the caller to free.  NULL if there is no memory. */
char *collection_format(const struct collection *collection);

/* These describe a member of struct row, which each collection defines. */
#define ROW_MEMBER(member, type)                                                                   \
    .name = #member, .declared = (type), .offset = offsetof(struct row, member),                   \
    .size = sizeof((struct row){ 0 }.member)
#define ROW_INTEGER(member, type, sign)                                                            \
    {                                                                                              \
        ROW_MEMBER(member, type), .width = sizeof((struct row){ 0 }.member), .is_signed = (sign),  \
                                  .source_signed = (sign)                                          \
    }
#define ROW_S32(member) ROW_INTEGER(member, "s32", true)
#define ROW_U32(member) ROW_INTEGER(member, "u32", false)
#define ROW_U64(member) ROW_INTEGER(member, "u64", false)
#define ROW_WORD(member)                                                                           \
    {                                                                                              \
        ROW_MEMBER(member, "char"), .kind = PMEV_STRING                                            \
    }
#define ROW_TEXT(member)                                                                           \
    {                                                                                              \
        ROW_MEMBER(member, "char"), .kind = PMEV_STRING, .place = PMEV_DATA_LOC                    \
    }
#define ROW_LIST(member, type, bytes)                                                              \
    {                                                                                              \
        ROW_MEMBER(member, type), .kind = PMEV_ARRAY, .place = PMEV_DATA_LOC, .width = (bytes)     \
    }

#endif
