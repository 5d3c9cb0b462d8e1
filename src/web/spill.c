#include "web/spill.h"

#include "base/sorter.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define COPY_PIECE ((size_t)1 << 20)
#define SLACK 16

const char *spill_folder(void)
{
    return getenv("TMPDIR") ?: "/tmp";
}

/* The file's blocks are claimed at once, since a full disk would later be a SIGBUS. */
static int fill_file(int fd, const struct spill_array *from, size_t size)
{
    int code = -posix_fallocate(fd, 0, (off_t)size);

    for (size_t at = 0; code == 0 && at < from->size; at += COPY_PIECE) {
        char *piece = (char *)from->items + at;
        size_t length = MIN(from->size - at, COPY_PIECE);
        ssize_t written = pwrite(fd, piece, length, (off_t)at);

        if (written != (ssize_t)length)
            code = written < 0 ? -errno : -ENOSPC;
        if (from->is_file)
            madvise(piece, length, MADV_DONTNEED);
    }
    return code;
}

/* Each move is to a new file, so a child still has the old one. */
static int move_to_file(struct spill *spill, struct spill_array *array, size_t size)
{
    struct spill_array *files = reallocarray(spill->files, spill->nfiles + 1, sizeof(*files));

    if (!files)
        return -ENOMEM;
    spill->files = files;
    int fd = sorter_scratch(spill_folder());
    if (fd < 0)
        return fd;
    int code = fill_file(fd, array, size);
    void *items = code < 0 ? NULL : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (code < 0 || items == MAP_FAILED)
        return code < 0 ? code : -ENOMEM;
    struct spill_array old = *array;
    *array = files[spill->nfiles++] = (struct spill_array){ items, size, spill->forks, true };
    spill_free(spill, &old);
    return 0;
}

static int resize_memory(struct spill *spill, struct spill_array *array, size_t size)
{
    void *items = realloc(array->items, size);

    if (!items)
        return -ENOMEM;
    spill->held += size - array->size;
    *array = (struct spill_array){ .items = items, .size = size };
    return 0;
}

int spill_grow(struct spill *spill, struct spill_array *array, size_t size)
{
    size_t roomy = size + size / 4 + SLACK;
    bool fits = !spill->limit || spill->held - array->size + roomy <= spill->limit;

    if (array->is_file || (!fits && size >= SPILL_FILE_LEAST))
        return move_to_file(spill, array, 2 * size);
    return resize_memory(spill, array, roomy);
}

int spill_unshare(struct spill *spill, struct spill_array *array)
{
    return array->is_file && array->forks != spill->forks ? move_to_file(spill, array, array->size)
                                                          : 0;
}

void spill_shrink(struct spill *spill, struct spill_array *array, size_t size)
{
    if (!array->is_file && array->size / 2 > size + SLACK)
        resize_memory(spill, array, size + size / 4 + SLACK); /* if that fails, no harm is done */
}

void spill_free(struct spill *spill, struct spill_array *array)
{
    if (array->is_file) {
        size_t index = 0;

        while (spill->files[index].items != array->items)
            index++;
        spill->files[index] = spill->files[--spill->nfiles];
        munmap(array->items, array->size);
    } else {
        spill->held -= array->size;
        free(array->items);
    }
    if (spill->nfiles == 0) {
        free(spill->files);
        spill->files = NULL;
    }
    *array = (struct spill_array){ 0 };
}

void spill_page_out(const struct spill *spill)
{
    for (size_t i = 0; i < spill->nfiles; i++)
        madvise(spill->files[i].items, spill->files[i].size, MADV_DONTNEED);
}
