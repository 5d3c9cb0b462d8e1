/* Reads, replays and unrolls an archive.  The input is its metadata, volume and index, with the
 * word SEAM between them.  They live in memory, behind links. */
#include "export/unroll.h"
#include "source/archive/replay.h"

#include <sys/mman.h>

#define SEAM "SEAM"
#define FILES 3

static const char *const endings[FILES] = { "meta", "0", "index" };
static char folder[PATH_MAX / 2], name[PATH_MAX / 2 + 8];
static int files[FILES];

static const char *path_of(const char *archive, int file)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s.%s", folder, archive, endings[file]);
    return path;
}

static void remove_archive(const char *archive)
{
    for (int i = 0; i < FILES; i++)
        unlink(path_of(archive, i));
}

static void clean_up(void)
{
    remove_archive("in");
    rmdir(folder);
}

static void set_up(void)
{
    char target[64];

    snprintf(folder, sizeof(folder), "%s/ktrace-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    if (!mkdtemp(folder) || atexit(clean_up) != 0)
        abort();
    for (int i = 0; i < FILES; i++) {
        files[i] = memfd_create(endings[i], MFD_CLOEXEC);
        snprintf(target, sizeof(target), "/proc/self/fd/%d", files[i]);
        if (symlink(target, path_of("in", i)) < 0)
            abort();
    }
}

/* Whatever the archive held, what comes out is well formed. */
static void replay_all(struct pmev_reader *reader, const char *spec, uint64_t start)
{
    struct replay_request request = { spec, NULL, { start, HISTORY_FOREVER } };
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct replay *replay;
    const pmValueSet *batch;
    struct why why;

    if (replay_new(reader, &request, &replay, &why) < 0)
        return;
    while (replay_next(replay, &batch, &why) > 0) {
        int code = pmev_cursor_init(&cursor, batch, 0);
        while (code >= 0 && (code = pmev_cursor_record(&cursor, &record)) > 0)
            continue;
        if (code < 0)
            abort();
    }
    replay_free(replay);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    struct pmev_reader *reader;
    struct unroll_counts counts;
    struct pmev_result result;
    uint64_t first, last;
    unsigned choice = 0;
    struct why why;

    for (size_t i = 0; i < size; i++)
        choice = (choice + data[i]) % 8;
    if (!*folder)
        set_up();
    for (int i = 0; i < FILES; i++) {
        const uint8_t *seam = memmem(data, (size_t)(end - data), SEAM, strlen(SEAM));
        ssize_t length = (seam ? seam : end) - data;

        if (pwrite(files[i], data, (size_t)length, 0) != length || ftruncate(files[i], length) < 0)
            abort();
        data = seam ? seam + strlen(SEAM) : end;
    }
    snprintf(name, sizeof(name), "%s/in", folder);
    if (pmev_reader_open(name, &reader, why.text) < 0)
        return 0;
    while (pmev_reader_next(reader, &result, why.text) > 0)
        continue;
    pmev_reader_bounds(reader, &first, &last);
    /* These take large buffers, which sanitizers make slow, so each input gets one at most. */
    snprintf(name, sizeof(name), "%s/out", folder);
    if (choice == 0)
        replay_all(reader, NULL, first / 2 + last / 2);
    if (choice == 1)
        replay_all(reader, "cpu != 7", 0);
    if (choice == 2)
        unroll(reader, (struct history_window){ 0, HISTORY_FOREVER }, name, &(sig_atomic_t){ 0 },
               &counts, &why);
    remove_archive("out");
    pmev_reader_close(reader);
    return 0;
}
