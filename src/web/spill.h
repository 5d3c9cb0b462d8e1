/* spill.h - arrays that are in memory while there is room, and after that in files with no name.
 * The kernel pages those in and out.  A child process keeps what they held when it was forked. */
#ifndef KTRACE_WEB_SPILL_H
#define KTRACE_WEB_SPILL_H

#include <stdbool.h>
#include <stddef.h>

#define SPILL_FILE_LEAST ((size_t)64 << 10) /* a smaller array is not worth a mapping */

struct spill_array { /* starts as all zeros */
    void *items;
    size_t size; /* in bytes */
    unsigned forks;
    bool is_file;
};

/* Declares a pointer to its items, and NAME_array for the functions here. */
#define SPILL_ARRAY(type, name)                                                                    \
    union {                                                                                        \
        type *name; /* NOLINT(bugprone-macro-parentheses): it is a declaration */                  \
        struct spill_array name##_array;                                                           \
    }

struct spill {      /* starts as all zeros */
    size_t limit;   /* of the next; 0 keeps everything in memory */
    size_t held;    /* bytes in memory */
    unsigned forks; /* add one before each */
    struct spill_array *files;
    size_t nfiles;
};

/* The folder of the files. */
const char *spill_folder(void);

/* These leave the array as it was if they fail. */
int spill_grow(struct spill *spill, struct spill_array *array, size_t size);
/* Call it before changing items that a child may be reading.  Appending needs no such care. */
int spill_unshare(struct spill *spill, struct spill_array *array);
/* Gives back most of the room beyond that size. */
void spill_shrink(struct spill *spill, struct spill_array *array, size_t size);
void spill_free(struct spill *spill, struct spill_array *array);

/* Leaves the files' pages to the kernel's cache, until they are next used. */
void spill_page_out(const struct spill *spill);

static inline int spill_reserve(struct spill *spill, struct spill_array *array, size_t size)
{
    return size <= array->size ? 0 : spill_grow(spill, array, size);
}

#endif
