/* Any spec gives the same answer on a compact archive as on an ordinary one of the same events. */
#include "base/array.h"
#include "libpcp_event/wire.h"
#include "numbered.h"

#define EVENTS 3000
#define BLOCK 150
#define SPECS 60
#define PICK(seed, ...)                                                                            \
    ((const char *[]){                                                                             \
        __VA_ARGS__ })[unit_below(seed, ARRAY_COUNT(((const char *[]){ __VA_ARGS__ })))]

struct sample {
    uint64_t duration, n;
    int32_t level, key;
    char word[8];
};

#define FIELD(member, ...)                                                                         \
    {                                                                                              \
#member, .offset = offsetof(struct sample, member),                                        \
                 .size = sizeof(((struct sample *)0)->member), __VA_ARGS__                         \
    }

static const struct pmev_field fields[] = {
    { "duration_ns", .size = 8, .width = 8 },
    FIELD(n, .width = 8),
    FIELD(level, .width = 4, .is_signed = true),
    FIELD(key, .width = 4, .is_signed = true),
    FIELD(word, .kind = PMEV_STRING),
};

/* Tasks and values drift, so that blocks differ in what they can match. */
static void record_one(struct recorder *recorder, const struct recorder_probe *const *probes,
                       size_t nprobes, uint64_t *seed, uint64_t n)
{
    size_t probe = unit_below(seed, nprobes);
    struct sample sample = { probe == 3 ? unit_below(seed, 200 * STEP) : 0, n == 7 ? UINT64_MAX : n,
                             (int32_t)(n / 400 + unit_below(seed, 3)) - 4,
                             (int32_t)unit_below(seed, 4) };
    int32_t pid = (int32_t)(10 + n / 500 + unit_below(seed, 2));
    struct pmev_event event = { EPOCH + (n + 200) * STEP - sample.duration,
                                (int32_t)unit_below(seed, 2),
                                pid,
                                pid + 100 * (int32_t)unit_below(seed, 2),
                                sizeof(sample),
                                .data = &sample };
    struct why why;

    snprintf(sample.word, sizeof(sample.word), "%s", PICK(seed, "", "a", "ab", "b"));
    snprintf(event.comm, sizeof(event.comm), "task%d", pid / 2);
    int code = recorder_event(recorder, probes[probe], &event, &why);
    if (code >= 0 && unit_below(seed, 700) == 0)
        code = recorder_gap(recorder, recorder_latest(recorder), 3, &why);
    if (code >= 0 && n == EVENTS / 2)
        code =
            recorder_sample(recorder, &(struct pmev_result){ recorder_latest(recorder) + 1 }, &why);
    if (code >= 0 && n % BLOCK == 0)
        code = recorder_flush(recorder, &why);
    if (code < 0)
        ck_abort_msg("%s", why.text);
}

static void write_archive(const char *name, bool compact, bool with_spans)
{
    struct recorder *recorder = start_recording(name);
    const struct recorder_probe *probes[4];
    uint64_t seed = 1;
    struct why why;

    if (compact)
        ck_ok(recorder_compact(recorder, &why), why);
    ck_ok(recorder_probe(recorder, "qa:start", fields + 1, 4, NULL, &probes[0], &why), why);
    ck_ok(recorder_probe(recorder, "qa:end", fields + 1, 4, NULL, &probes[1], &why), why);
    ck_ok(recorder_probe(recorder, "qa:brief", fields + 1, 2, NULL, &probes[2], &why), why);
    if (with_spans)
        ck_ok(recorder_span_probe(recorder, "qa:span", fields, 5, NULL, &probes[3], &why), why);
    for (uint64_t n = 0; n < EVENTS; n++)
        record_one(recorder, probes, with_spans ? 4 : 3, &seed, n);
    ck_ok(recorder_finish(recorder, NULL, &why), why);
}

static void put_test(FILE *out, uint64_t *seed)
{
    const char *compare = PICK(seed, "==", "!=", "<", "<=", ">", ">=");

    switch (unit_below(seed, 5)) {
    case 0:
        fprintf(out, "n %s %d", compare, (int)unit_below(seed, EVENTS));
        break;
    case 1:
        fprintf(out, "level %s %d", compare, (int)unit_below(seed, 10) - 4);
        break;
    case 2:
        fprintf(out, "%s %s %d", PICK(seed, "TGID", "tid"), compare, 10 + (int)unit_below(seed, 7));
        break;
    default:
        fputs(PICK(seed, "comm == task6", "comm != task5", "comm ~ \"*7\"", "cpu == 1", "word == a",
                   "word ~ \"a*\"", "key & 1", "key < level", "level in (-3, 2)",
                   "n > 0x7fffffffffffffff"),
              out);
    }
}

static void put_predicate(FILE *out, uint64_t *seed, int depth)
{
    if (depth == 0 || unit_below(seed, 2)) {
        put_test(out, seed);
        return;
    }
    fputs(PICK(seed, "(", "(", "!("), out);
    put_predicate(out, seed, depth - 1);
    fputs(PICK(seed, " && ", " || "), out);
    put_predicate(out, seed, depth - 1);
    fputs(")", out);
}

/* The caller frees it. */
static char *any_spec(uint64_t *seed)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (unit_below(seed, 4) == 0) {
        fputs("qa:* if ", out);
        put_predicate(out, seed, 1);
        fputs(PICK(seed, "; ", " | count by key; ", " | select word; "), out);
    }
    fputs(PICK(seed, "qa:*", "qa:*", "qa:start", "qa:s*", "qa:start -> qa:end by key",
               "qa:start if level < 0 -> qa:end by tid"),
          out);
    if (unit_below(seed, 5)) {
        fputs(" | if ", out);
        put_predicate(out, seed, 2);
    }
    fputs(PICK(seed, "", "", " | select level", " | let twice = n * 2 | select twice",
               " | limit 5/s", " | count", " | count by comm", " | count by probe, word",
               " | sum level by tid", " | hist n by key", " | count by n; set rows=10",
               " | top 3 by level",
               " | let half = level / 2 | stats count, min n, p50 level by half | top 2",
               " | count by word | if count > 100", " | count by cpu | every 10ms"),
          out);
    fclose(out);
    return text;
}

/* Returns the bytes of the answer, or the refusal, for the caller to free. */
static char *answer(const char *name, const char *spec, struct history_window window, size_t *size,
                    int *records)
{
    struct pmev_reader *reader;
    struct replay *replay = NULL;
    const pmValueSet *batch;
    struct why why;
    char *bytes;
    FILE *out = open_memstream(&bytes, size);

    ck_ok(pmev_reader_open(in_folder(name), &reader, why.text), why);
    int code = replay_new(reader, &(struct replay_request){ spec, NULL, window }, &replay, &why);
    *records = 0;
    while (code >= 0 && (code = replay_next(replay, &batch, &why)) > 0) {
        const pmEventArray *array = (const pmEventArray *)batch->vlist[0].value.pval;

        fwrite(array->ea_record, 1, array->ea_len - WIRE_ARRAY_HEAD, out);
        *records += array->ea_nrecords;
    }
    fputs(code < 0 ? why.text : "", out);
    replay_free(replay);
    pmev_reader_close(reader);
    fclose(out);
    return bytes;
}

START_TEST(a_compact_archive_gives_the_same_answers)
{
    uint64_t seed = 100 + (uint64_t)_i;
    int telling = 0;

    write_archive("ordinary", false, _i % 2);
    write_archive("compact", true, _i % 2);
    for (int round = 0; round < SPECS; round++) {
        struct history_window window = { 0, HISTORY_FOREVER };
        char *spec = any_spec(&seed);
        size_t sizes[2];
        int records[2];

        if (unit_below(&seed, 3) == 0) {
            window.start = EPOCH + unit_below(&seed, EVENTS) * STEP;
            window.finish = window.start + unit_below(&seed, EVENTS) * STEP;
        }
        char *ordinary = answer("ordinary", spec, window, &sizes[0], &records[0]);
        char *compact = answer("compact", spec, window, &sizes[1], &records[1]);
        ck_assert_msg(sizes[0] == sizes[1] && memcmp(ordinary, compact, sizes[0]) == 0,
                      "%s, in round %d: %d records, and compact %d", spec, round, records[0],
                      records[1]);
        telling += records[0] > 8;
        free(ordinary);
        free(compact);
        free(spec);
    }
    ck_assert_int_gt(telling, SPECS / 5);
}

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_loop_test(tests, a_compact_archive_gives_the_same_answers, 0, 4);
}
