/* sorter.c - sorts what fits in memory, writes that as a run, and merges the runs by a heap. */
#include "base/sorter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define RUN_BUFFER ((size_t)32 << 10)

struct head {
    uint64_t nsec, size;
};

struct key {
    uint64_t nsec;
    size_t offset;
};

struct bytes {
    char *data;
    size_t size, capacity;
};

struct run {
    off_t next, end;     /* what is still in the file */
    struct bytes buffer; /* has the whole of the item at its place */
    size_t at;
    const uint64_t *origin;
};

struct sorter {
    char folder[PATH_MAX];
    size_t memory;
    const uint64_t *origin; /* of the items in memory, or NULL */
    struct bytes items, keys;
    FILE *file;
    off_t written;
    uint64_t latest;  /* in the last run */
    struct run *runs; /* a heap, once taking has begun */
    size_t nruns;
    bool taking;
    size_t taken; /* keys, if there is no file */
};

struct sorter *sorter_new(const char *folder, size_t memory)
{
    struct sorter *sorter = calloc(1, sizeof(*sorter));

    if (!folder && (!(folder = getenv("TMPDIR")) || !*folder))
        folder = "/var/tmp";
    if (sorter) {
        snprintf(sorter->folder, sizeof(sorter->folder), "%s", folder);
        sorter->memory = memory;
    }
    return sorter;
}

void sorter_free(struct sorter *sorter)
{
    if (!sorter)
        return;
    for (size_t i = 0; i < sorter->nruns; i++)
        free(sorter->runs[i].buffer.data);
    if (sorter->file)
        fclose(sorter->file);
    free(sorter->runs);
    free(sorter->items.data);
    free(sorter->keys.data);
    free(sorter);
}

static bool reserve(struct bytes *bytes, size_t capacity)
{
    if (capacity <= bytes->capacity)
        return true;
    capacity = MAX(capacity, 2 * bytes->capacity);
    char *data = realloc(bytes->data, capacity);
    if (data)
        *bytes = (struct bytes){ data, bytes->size, capacity };
    return data != NULL;
}

static size_t stored_size(const struct head *head)
{
    return sizeof(*head) + roundup(head->size, sizeof(uint64_t));
}

static int by_time(const void *left, const void *right)
{
    const struct key *a = left;
    const struct key *b = right;

    if (a->nsec != b->nsec)
        return a->nsec < b->nsec ? -1 : 1;
    return a->offset < b->offset ? -1 : 1;
}

static size_t sort_keys(struct sorter *sorter)
{
    struct key *keys = (struct key *)sorter->keys.data;
    size_t count = sorter->keys.size / sizeof(*keys), ordered = 1;

    while (ordered < count && keys[ordered - 1].nsec <= keys[ordered].nsec)
        ordered++;
    if (ordered < count)
        qsort(keys, count, sizeof(*keys), by_time);
    return count;
}

static const struct head *sorted_item(const struct sorter *sorter, size_t index)
{
    return (const struct head *)(sorter->items.data +
                                 ((const struct key *)sorter->keys.data)[index].offset);
}

static int file_failed(const struct sorter *sorter, struct why *why)
{
    return why_set(why, errno ? -errno : -EIO, "cannot use a file in %.300s for sorting: %s",
                   sorter->folder, strerror(errno ? errno : EIO));
}

int sorter_scratch(const char *folder)
{
    char path[PATH_MAX + sizeof("/.sort-XXXXXX")];

    snprintf(path, sizeof(path), "%s/.sort-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    unlink(path);
    return fd;
}

static int open_file(struct sorter *sorter, struct why *why)
{
    int fd = sorter_scratch(sorter->folder);

    if (fd < 0)
        return file_failed(sorter, why);
    if ((sorter->file = fdopen(fd, "w")))
        return 0;
    close(fd);
    return why_no_memory(why);
}

/* Items that follow on from the last run lengthen it. */
static int spill(struct sorter *sorter, struct why *why)
{
    size_t count = sort_keys(sorter);
    int code = sorter->file ? 0 : open_file(sorter, why);

    if (code < 0 || count == 0)
        return code;
    if (sorter->nruns == 0 || sorted_item(sorter, 0)->nsec < sorter->latest ||
        sorter->runs[sorter->nruns - 1].origin != sorter->origin) {
        struct run *runs = reallocarray(sorter->runs, sorter->nruns + 1, sizeof(*runs));
        if (!runs)
            return why_no_memory(why);
        sorter->runs = runs;
        runs[sorter->nruns++] = (struct run){ .next = sorter->written, .origin = sorter->origin };
    }
    for (size_t i = 0; i < count; i++)
        fwrite_unlocked(sorted_item(sorter, i), stored_size(sorted_item(sorter, i)), 1,
                        sorter->file);
    sorter->latest = sorted_item(sorter, count - 1)->nsec;
    sorter->runs[sorter->nruns - 1].end = sorter->written += (off_t)sorter->items.size;
    sorter->items.size = sorter->keys.size = 0;
    return fflush(sorter->file) != 0 || ferror(sorter->file) ? file_failed(sorter, why) : 0;
}

int sorter_set_origin(struct sorter *sorter, const uint64_t *origin, struct why *why)
{
    int code = sorter->items.size > 0 ? spill(sorter, why) : 0;

    sorter->origin = origin;
    return code;
}

static uint64_t time_of(const struct head *head, const uint64_t *origin)
{
    if (!origin)
        return head->nsec;
    return (int64_t)(head->nsec + *origin) < 0 ? 0 : head->nsec + *origin;
}

int sorter_add(struct sorter *sorter, const struct sorter_item *item, struct why *why)
{
    struct head head = { item->nsec, item->size };
    struct bytes *items = &sorter->items, *keys = &sorter->keys;
    size_t size = stored_size(&head);
    int code = items->size + size > sorter->memory ? spill(sorter, why) : 0;

    if (code < 0)
        return code;
    if (!reserve(items, MAX(size, sorter->memory)) ||
        !reserve(keys, keys->size + sizeof(struct key)))
        return why_no_memory(why);
    *(struct key *)(keys->data + keys->size) = (struct key){ item->nsec, items->size };
    keys->size += sizeof(struct key);
    memset(items->data + items->size + size - sizeof(uint64_t), 0, sizeof(uint64_t));
    memcpy(mempcpy(items->data + items->size, &head, sizeof(head)), item->bytes, item->size);
    items->size += size;
    return 0;
}

static const struct head *run_item(const struct run *run)
{
    return (const struct head *)(run->buffer.data + run->at);
}

/* Makes sure that the buffer has size bytes at the run's place. */
static int run_load(struct sorter *sorter, struct run *run, size_t size, struct why *why)
{
    struct bytes *buffer = &run->buffer;

    if (buffer->size - run->at >= size)
        return 0;
    if (!reserve(buffer, MAX(size, RUN_BUFFER)))
        return why_no_memory(why);
    memmove(buffer->data, buffer->data + run->at, buffer->size -= run->at);
    run->at = errno = 0;
    size_t wanted = MIN(buffer->capacity - buffer->size, (size_t)(run->end - run->next));
    if (pread(fileno(sorter->file), buffer->data + buffer->size, wanted, run->next) !=
        (ssize_t)wanted)
        return file_failed(sorter, why);
    buffer->size += wanted;
    run->next += (off_t)wanted;
    return 0;
}

static int run_load_item(struct sorter *sorter, struct run *run, struct why *why)
{
    int code = run_load(sorter, run, sizeof(struct head), why);

    return code < 0 ? code : run_load(sorter, run, stored_size(run_item(run)), why);
}

static bool run_precedes(const struct run *a, const struct run *b)
{
    uint64_t left = time_of(run_item(a), a->origin), right = time_of(run_item(b), b->origin);

    return left != right ? left < right : a->end < b->end;
}

static void sift_down(struct sorter *sorter, size_t at)
{
    struct run *runs = sorter->runs;

    for (size_t child; (child = 2 * at + 1) < sorter->nruns; at = child) {
        child += child + 1 < sorter->nruns && run_precedes(&runs[child + 1], &runs[child]);
        if (!run_precedes(&runs[child], &runs[at]))
            break;
        struct run parent = runs[at];
        runs[at] = runs[child];
        runs[child] = parent;
    }
}

static int start_merge(struct sorter *sorter, struct why *why)
{
    int code = spill(sorter, why);

    for (size_t i = 0; i < sorter->nruns && code == 0; i++)
        code = run_load_item(sorter, &sorter->runs[i], why);
    for (size_t i = sorter->nruns / 2; i > 0 && code == 0; i--)
        sift_down(sorter, i - 1);
    return code;
}

static int advance_merge(struct sorter *sorter, struct why *why)
{
    struct run *first = sorter->runs;
    int code = 0;

    if (sorter->nruns == 0)
        return 0;
    first->at += stored_size(run_item(first));
    if (first->at < first->buffer.size || first->next < first->end) {
        code = run_load_item(sorter, first, why);
    } else {
        free(first->buffer.data);
        *first = sorter->runs[--sorter->nruns];
    }
    if (code == 0)
        sift_down(sorter, 0);
    return code;
}

int sorter_take(struct sorter *sorter, struct sorter_item *item, struct why *why)
{
    const struct head *head = NULL;
    int code = 0;

    if (sorter->file) {
        code = sorter->taking ? advance_merge(sorter, why) : start_merge(sorter, why);
        head = code == 0 && sorter->nruns ? run_item(sorter->runs) : NULL;
    } else {
        if (!sorter->taking)
            sort_keys(sorter);
        if (sorter->taken < sorter->keys.size / sizeof(struct key))
            head = sorted_item(sorter, sorter->taken++);
    }
    sorter->taking = true;
    if (!head)
        return code;
    const uint64_t *origin = sorter->file ? sorter->runs->origin : sorter->origin;
    *item = (struct sorter_item){ time_of(head, origin), head + 1, head->size };
    return 1;
}
