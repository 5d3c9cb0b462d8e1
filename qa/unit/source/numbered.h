/* numbered.h - archives of events whose field n counts up, in a directory of the test's own. */
#ifndef KTRACE_QA_NUMBERED_H
#define KTRACE_QA_NUMBERED_H

#include "recorder/recorder.h"
#include "source/archive/replay.h"
#include "unit/unit.h"

#include <ftw.h>
#include <limits.h>

#define EPOCH 1700000000000000000ULL
#define STEP 300 /* nanoseconds, so that several events share a microsecond */
#define ck_ok(call, why) ck_assert_msg((call) >= 0, "%s", (why).text)

static char folder[PATH_MAX / 2];

static inline int remove_one(const char *path, const struct stat *status, int kind, struct FTW *at)
{
    return remove(path);
}

static inline void make_folder(void)
{
    snprintf(folder, sizeof(folder), "%s/ktrace-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder));
}

static inline void remove_folder(void)
{
    nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* Lends the path until the next call. */
static inline const char *in_folder(const char *name)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return path;
}

static inline struct recorder *start_recording(const char *name)
{
    struct recorder *recorder;
    struct why why;

    ck_ok(recorder_new(in_folder(name), NULL, &recorder, &why), why);
    return recorder;
}

/* Event n is at EPOCH + n * STEP. */
static inline int record_numbers(struct recorder *recorder, uint64_t from, uint64_t to,
                                 struct why *why)
{
    const struct pmev_field field = { .name = "n", .size = 8, .width = 8 };
    const struct recorder_probe *probe;
    int code = recorder_probe(recorder, "qa:count", &field, 1, NULL, &probe, why);

    for (uint64_t n = from; n < to && code >= 0; n++)
        code = recorder_event(
            recorder, probe,
            &(struct pmev_event){ EPOCH + n * STEP, 1, 10, 11, sizeof(n), "counter", &n }, why);
    return code;
}

static inline void write_numbers(const char *name, uint64_t from, uint64_t to, uint64_t volume)
{
    struct recorder *recorder = start_recording(name);
    struct why why;

    pmev_writer_rotate(recorder_writer(recorder), volume, 0);
    ck_ok(record_numbers(recorder, from, to, &why), why);
    ck_ok(recorder_finish(recorder, NULL, &why), why);
}

struct tally {
    uint64_t first, count, missed, marks;
    uint64_t skips; /* events that did not follow the one before */
    uint64_t next;
    int code;
    struct why why;
};

/* Takes each record's last parameter as its number. */
static inline void tally_batch(struct tally *tally, const pmValueSet *set)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param = { 0 };

    ck_assert_int_ge(pmev_cursor_init(&cursor, set, 0), 0);
    while (pmev_cursor_record(&cursor, &record) > 0) {
        if (record.flags & PM_EVENT_FLAG_MISSED) {
            tally->missed += record.missed;
            tally->marks += record.missed == 0;
            continue;
        }
        while (pmev_cursor_param(&cursor, &param) > 0)
            continue;
        if (tally->count++ == 0)
            tally->first = tally->next = param.atom.ull;
        tally->skips += param.atom.ull != tally->next;
        tally->next = param.atom.ull + 1;
    }
}

static inline struct tally replay_folder(const char *spec, struct history_window window)
{
    struct tally tally = { 0 };
    struct pmev_reader *reader;
    struct replay *replay;
    const pmValueSet *batch;

    ck_ok(pmev_reader_open(folder, &reader, tally.why.text), tally.why);
    ck_ok(replay_new(reader, &(struct replay_request){ spec, NULL, window }, &replay, &tally.why),
          tally.why);
    while ((tally.code = replay_next(replay, &batch, &tally.why)) > 0)
        tally_batch(&tally, batch);
    replay_free(replay);
    pmev_reader_close(reader);
    return tally;
}

#endif
