/* maps.h - the kinds of BPF map that generated programs use. */
#ifndef KTRACE_SOURCE_BPF_CODE_MAPS_H
#define KTRACE_SOURCE_BPF_CODE_MAPS_H

#include "base/why.h"
#include "source/bpf/code/code.h"

/* An array that is mapped here too, so that neither side needs a call to reach it. */
struct shared_array { /* starts as all zeros */
    int fd;
    char *bytes; /* NULL unless it is open */
    size_t stride, count;
};

/* Entries start as zeros, and no two share a cache line. */
int shared_array_open(struct shared_array *array, size_t size, size_t count, struct why *why);
/* The same as the one value of its map, which saves programs a lookup.  Before Linux 6.0 that may
 * have only 4 MiB. */
int shared_array_open_flat(struct shared_array *array, size_t size, size_t count, struct why *why);
void shared_array_close(struct shared_array *array); /* if it is open */
size_t shared_array_bytes(size_t size, size_t count);

static inline void *shared_array_at(const struct shared_array *array, size_t index)
{
    return array->bytes + index * array->stride;
}

/* These return a descriptor that the caller owns. */
int maps_new(enum bpf_map_type type, size_t key_size, size_t value_size, size_t count,
             struct why *why);
/* A value for each task, which goes when the task does. */
int maps_new_task_storage(size_t size, struct why *why);

/* Points R0 at the entry whose 32-bit index is on the stack at slot, or else goes to missing. */
void maps_write_lookup(struct code *code, int fd, int32_t slot, int missing);
/* Points a register at the entry of a flat array whose index is in R0, which it changes, or else
 * goes to missing. */
void maps_write_entry(struct code *code, enum reg to, const struct shared_array *array,
                      int missing);
/* Points R0 at the value for the task in R2, or else goes to missing. */
void maps_write_task_lookup(struct code *code, int fd, bool create, int missing);

#endif
