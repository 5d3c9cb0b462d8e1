/* Plans that run in the kernel give the answers that the engine gives from tracefs's events. */
#include "base/array.h"
#include "base/output.h"
#include "unit/service/live.h"
#include "unit/unit.h"

#include <bpf/bpf.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/syscall.h>

enum { SPECS = 12, STEPS = 1500, CALLS = 25, FIRST_FD = 900, BURST = 1000 };

#define PICK(seed, array) (array)[unit_below(seed, ARRAY_COUNT(array))]
#define PERIOD_NSEC (200 * CLOCK_MSEC)
#define NAP_NSEC (30 * CLOCK_MSEC)

static struct service *service;
static struct worker worker;

static const char *const names[] = { "alpha", "alphabet", "beta", "b", "fifteen-letters" };

static int64_t random_offset(uint64_t *seed)
{
    int64_t magnitude = (int64_t)(unit_random(seed) >> (1 + unit_below(seed, 63)));

    return unit_below(seed, 2) ? (int64_t)unit_below(seed, 5)
                               : magnitude * (unit_below(seed, 3) ? 1 : -1);
}

static void *take_steps(void *opaque)
{
    uint64_t *seed = opaque;

    for (int i = 0; i < STEPS / 3; i++) {
        long fd = FIRST_FD + (long)unit_below(seed, 4), choice = (long)unit_below(seed, 100);

        if (choice < 60)
            syscall(SYS_lseek, fd, random_offset(seed), unit_below(seed, 4));
        else if (choice < 75)
            syscall(SYS_dup, fd + 10 * unit_below(seed, 3));
        else if (choice < 92)
            syscall(SYS_tgkill, getpid(), gettid(), unit_below(seed, 2) ? SIGURG : SIGWINCH);
        else if (choice < 98)
            prctl(PR_SET_NAME, PICK(seed, names));
        else
            usleep(1);
    }
    return NULL;
}

/* Two threads and a child, which is another user. */
static void work_at_random(uint64_t seed)
{
    uint64_t seeds[] = { unit_random(&seed), unit_random(&seed) };
    pthread_t thread;

    dup2(memfd_create("open", 0), FIRST_FD);
    if (fork() == 0) {
        if (setuid(61234) == 0)
            take_steps(&seeds[0]);
        _exit(0);
    }
    pthread_create(&thread, NULL, take_steps, &seeds[1]);
    take_steps(&seed);
    pthread_join(thread, NULL);
    wait(NULL);
}

/* Its calls nest, and some are left by a jump over several of them. */
long probed_descent(long levels, int salt, jmp_buf *out);
long probed_leaf(long number, short small);

__attribute__((noinline)) long probed_leaf(long number, short small)
{
    STAP_PROBE2(ktrace_qa, leaf, number, small);
    return number % 5 + small;
}

__attribute__((noinline)) long probed_descent(long levels, int salt, jmp_buf *out)
{
    if (levels == 0 && salt % 4 == 0)
        longjmp(*out, 1);
    volatile long below = levels ? probed_descent(levels - 1, salt + 1, out) : 0;
    return below + probed_leaf(levels * salt, (short)-salt);
}

static void *make_calls(void *opaque)
{
    uint64_t *seed = opaque;
    jmp_buf out;

    for (volatile int i = 0; i < CALLS; i++) {
        if (unit_below(seed, 8) == 0)
            prctl(PR_SET_NAME, PICK(seed, names));
        if (!setjmp(out))
            probed_descent((long)unit_below(seed, 5), (int)unit_below(seed, 24), &out);
    }
    return NULL;
}

/* A fork could lose the probes for a moment on an old kernel, at no fixed call. */
static void call_at_random(uint64_t seed)
{
    uint64_t other = unit_random(&seed);
    pthread_t thread;

    pthread_create(&thread, NULL, make_calls, &other);
    make_calls(&seed);
    pthread_join(thread, NULL);
}

/* Fields come in lists that NULL ends.  One with a "$" before it is text. */
static const struct subject {
    const char *probes, *guard;
    const char *fields[6];
    bool can_stream;
} subjects[] = {
    { "syscalls:sys_enter_lseek", NULL, { "fd", "offset", "whence" }, true },
    { "syscalls:sys_exit_lseek", NULL, { "ret" }, true },
    { "syscalls:sys_e*_lseek", NULL, { "ret", "fd", "offset" } },
    { "raw_syscalls:sys_enter", NULL, { "id" }, true },
    { "raw_syscalls:sys_exit", NULL, { "id", "ret" }, true },
    { "syscalls:sys_enter_lseek -> syscalls:sys_exit_lseek by tid",
      NULL,
      { "fd", "offset", "ret" },
      true },
    { "syscalls:sys_enter_[ld][su][ep]* -> syscalls:sys_exit_[ld][su][ep]* by tid",
      NULL,
      { "fd", "fildes", "ret" } },
    { "syscalls:sys_enter_lseek if whence == 1 -> syscalls:sys_exit_lseek if ret < 0 by tid",
      NULL,
      { "fd", "offset", "ret" },
      true },
    { "syscalls:sys_enter_lseek -> syscalls:sys_enter_dup by tid",
      NULL,
      { "fd", "offset", "fildes" } },
    { "syscalls:sys_enter_lseek -> syscalls:sys_enter_dup by tid, fd=fildes first",
      NULL,
      { "fd", "offset", "whence" } },
    { "syscalls:sys_enter_tgkill -> signal:signal_generate by tid, sig",
      NULL,
      { "sig", "result" } },
    { "signal:signal_generate", "sig != 17", { "sig", "code", "result", "$comm" } },
    { "sched:sched_switch",
      "prev_state < 16 && prev_comm ~ \"alpha*\"",
      { "prev_state", "prev_prio", "$prev_comm" } },
};

#define DESCENT "@:probed_descent(levels=arg1:s64, salt=arg2:s32)"
#define LEAF "@:probed_leaf(number=arg1:s64, small=arg2:s16)"
#define RESULT "(retval:s64)"

/* "@" stands for this program. */
static const struct subject user_subjects[] = {
    { "uprobe:" LEAF, NULL, { "number", "small" } },
    { "usdt:@:ktrace_qa:leaf", NULL, { "arg1", "arg2" } },
    { "uretprobe:@:probed_*" RESULT, NULL, { "retval" } },
    { "uprobe:" DESCENT " -> uretprobe:@:probed_descent" RESULT " by tid",
      NULL,
      { "levels", "salt", "retval" } },
    { "uprobe:" DESCENT " if salt & 2 -> uretprobe:@:probed_descent" RESULT " if retval < 0 by tid",
      NULL,
      { "levels", "salt", "retval" } },
    { "uprobe:@:probed_*(first=arg1:s64) -> uretprobe:@:probed_*" RESULT " by tid",
      NULL,
      { "first", "retval" } },
    { "uprobe:" DESCENT " -> uprobe:" LEAF " by tid", NULL, { "levels", "number", "small" } },
};

static const char *random_field(uint64_t *seed, const struct subject *subject, bool numbers_only)
{
    static const char *const of_task[] = { "$COMM", "UID", "$CGROUP", "TGID", "common_pid" };
    size_t count = 1;

    while (subject->fields[count])
        count++;
    /* The running task of a switch may be anyone's. */
    bool has_task = !strstr(subject->probes, "sched:");
    const char *field = has_task && unit_below(seed, 3) == 0
                            ? PICK(seed, of_task)
                            : subject->fields[unit_below(seed, count)];
    return numbers_only && *field == '$' ? random_field(seed, subject, true) : field;
}

static void write_predicate(struct output *spec, uint64_t *seed, const struct subject *subject,
                            int depth)
{
    static const char *const texts[] = { "== alpha",   "!= beta",    "~ \"alpha*\"",
                                         "~ \"*eta\"", "~ \"*ph*\"", "== \"fifteen-letters\"",
                                         "~ \"*s\"",   "== \"/\"",   "~ \"*\"",
                                         "~ \"!b*\"" };
    static const char *const operators[] = { "==", "!=", "<", "<=", ">", ">=", "&" };
    static const char *const numbers[] = { "1",   "2",  "3",  "8",     "23",
                                           "901", "-9", "-1", "61234", "4294967296" };

    if (depth > 0 && unit_below(seed, 3)) {
        output_print(spec, "%s(", unit_below(seed, 4) ? "" : "!");
        write_predicate(spec, seed, subject, depth - 1);
        output_print(spec, unit_below(seed, 3) ? " || " : " && ");
        write_predicate(spec, seed, subject, depth - 1);
        output_print(spec, ")");
        return;
    }
    const char *field = random_field(seed, subject, false);
    if (*field != '$' && unit_below(seed, 4) == 0)
        output_print(spec, "%s %s $%s", field, PICK(seed, operators),
                     random_field(seed, subject, true));
    else if (*field == '$')
        output_print(spec, "%s %s", field + 1, PICK(seed, texts));
    else
        output_print(spec, "%s %s %s", field, PICK(seed, operators), PICK(seed, numbers));
}

static void write_probes(struct output *spec, const char *probes)
{
    for (const char *at; (at = strchr(probes, '@')); probes = at + 1)
        output_print(spec, "%.*s/proc/%d/exe", (int)(at - probes), probes, worker.pid);
    output_print(spec, "%s", probes);
}

static char *random_spec(uint64_t *seed, const struct subject *subject)
{
    static const char *const adders[] = { "sum", "hist" }, *const arithmetic[] = { "+", "-", "&" };
    struct output spec = { 0 };
    const char *keys[2] = { NULL };

    write_probes(&spec, subject->probes);
    if (subject->guard)
        output_print(&spec, " if %s", subject->guard);
    if (unit_below(seed, 4)) {
        output_print(&spec, " | if ");
        write_predicate(&spec, seed, subject, 3);
    }
    if (subject->can_stream && unit_below(seed, 3) == 0) {
        output_print(&spec, " | select %s", subject->fields[0]);
        return spec.text;
    }
    if (unit_below(seed, 4) == 0) {
        const char *a = random_field(seed, subject, true), *b = random_field(seed, subject, true);

        output_print(&spec, " | let v = %s %s %s * 3, k = bucket(%s, 1000) | if v != 7", a,
                     PICK(seed, arithmetic), b, a);
        output_print(&spec, " | stats count, sum v, min v, max %s, p90 v by k; set rows=100000", b);
        return spec.text;
    }
    if (unit_below(seed, 2))
        output_print(&spec, " | count");
    else
        output_print(&spec, " | %s %s", PICK(seed, adders), random_field(seed, subject, true));
    for (size_t i = 0, count = unit_below(seed, 3); i < count; i++) {
        keys[i] = unit_below(seed, 6) ? random_field(seed, subject, false) : "probe";
        if (i == 0 || strcmp(keys[0], keys[1]) != 0)
            output_print(&spec, "%s%s", i ? ", " : " by ", keys[i] + (*keys[i] == '$'));
    }
    output_print(&spec, "; set rows=100000");
    return spec.text;
}

struct answer {
    char **lines;
    size_t count;
};

static void add_record(struct answer *answer, struct pmev_cursor *cursor)
{
    struct output line = { 0 };
    struct pmev_param param;

    output_print(&line, "record");
    while (pmev_cursor_param(cursor, &param) > 0) {
        if (param.pmid == live_common[PMEV_TIME] || param.pmid == live_common[PMEV_CPU] ||
            param.pmid == live_pmid("duration_ns"))
            continue;
        if (param.type == PM_TYPE_STRING || param.type == PM_TYPE_AGGREGATE)
            output_print(&line, " %.*s", (int)param.size, param.data);
        else if (param.type == PM_TYPE_32 || param.type == PM_TYPE_U32)
            output_print(&line, " %d", param.atom.l);
        else
            output_print(&line, " %" PRId64, param.atom.ll);
    }
    answer->lines = grow(answer->lines, answer->count, sizeof(char *));
    answer->lines[answer->count++] = line.text;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void catch_up(struct subscription *subscription)
{
    for (uint64_t now = clock_now(CLOCK_REALTIME); service_horizon(service) < now; usleep(500))
        service_refresh(service);
    ck_assert_int_eq(subscription_poll(subscription, 0, &(struct why){ 0 }), 0);
}

/* Its records as sorted lines, without their times. */
static struct answer read_answer(struct subscription *subscription)
{
    struct answer answer = { 0 };
    struct pmev_cursor cursor;
    struct pmev_record record;

    catch_up(subscription);
    do {
        pmValueBlock *batch = subscription_take(subscription, PMEV_ARRAY_MAX);
        pmValueSet values = { .numval = 1, .valfmt = PM_VAL_DPTR, .vlist[0].value.pval = batch };

        ck_assert_int_ge(pmev_cursor_init(&cursor, &values, 0), 0);
        while (pmev_cursor_record(&cursor, &record) > 0) {
            add_record(&answer, &cursor);
        }
        free(batch);
    } while (subscription_counts(subscription).held);
    if (answer.count)
        qsort(answer.lines, answer.count, sizeof(char *), compare_lines);
    return answer;
}

static void answer_clear(struct answer *answer)
{
    for (size_t i = 0; i < answer->count; i++)
        free(answer->lines[i]);
    free(answer->lines);
}

/* Returns the number of records. */
static size_t expect_same(const char *spec, struct subscription *kernel,
                          struct subscription *engine)
{
    struct answer ours = read_answer(kernel), theirs = read_answer(engine);

    for (size_t i = 0; i < ours.count || i < theirs.count; i++) {
        const char *a = i < ours.count ? ours.lines[i] : "nothing";
        const char *b = i < theirs.count ? theirs.lines[i] : "nothing";

        if (strcmp(a, b) != 0)
            ck_abort_msg("%.900s\nthe kernel has %.300s\nthe engine has %.300s", spec, a, b);
    }
    answer_clear(&ours);
    answer_clear(&theirs);
    return ours.count;
}

static struct subscription *subscribe(const char *spec, const char *source)
{
    struct subscription *subscription =
        subscription_open(service, &(struct subscription_options){ 0 });
    struct why why = { "it timed out", 0 };

    ck_assert_msg(live_store(subscription, spec, source, worker.pid, &why) == 1, "%s: %s", spec,
                  why.text);
    return subscription;
}

static void begin(void (*work)(uint64_t))
{
    struct why why;

    worker = worker_start(work);
    ck_assert_msg(service = live_serve(live_sources, &why), "%s", why.text);
}

static void end(void)
{
    service_free(service);
    worker_stop(&worker);
}

/* A number may not suit its field, and the kernel cannot say what an interrupt interrupted. */
static struct subscription *subscribe_to_any(uint64_t *seed, const struct subject *subject,
                                             char **spec)
{
    struct subscription *subscription =
        subscription_open(service, &(struct subscription_options){ 0 });
    struct why why;

    for (int tries = 0;; tries++) {
        *spec = random_spec(seed, subject ?: &PICK(seed, subjects));
        if (live_store(subscription, *spec, "bpf", worker.pid, &why) == 1)
            return subscription;
        ck_assert_msg(tries < 100, "%s: %s", *spec, why.text);
        ck_assert_msg(!strstr(why.text, "BPF"), "%s: %s", *spec, why.text);
        free(*spec);
    }
}

/* On a slow machine the engine may have been unsure whose some events were. */
static bool has_lost(struct subscription *subscription)
{
    catch_up(subscription);
    struct pipeline *pipeline = subscription_lock(subscription);
    const struct summary *table = pipeline_summary(pipeline);
    bool lost = table && summary_totals(table).lost;
    pipeline_unlock(pipeline);
    return lost;
}

/* With no subjects, each spec has any of the kernel's.  Returns how many had rows or events. */
static size_t compare_random_specs(uint64_t seed, const struct subject *each, size_t count,
                                   const char *other_source)
{
    struct subscription *kernel[SPECS], *engine[SPECS];
    const char *first = getenv("KTRACE_SEED");
    char *specs[SPECS];
    size_t answered = 0;

    seed += first ? strtoull(first, NULL, 0) : 0;
    for (size_t i = 0; i < count; i++) {
        kernel[i] = subscribe_to_any(&seed, each ? &each[i] : NULL, &specs[i]);
        engine[i] = subscribe(specs[i], other_source);
    }
    worker_begin(&worker, seed);
    worker_finish(&worker);
    for (size_t i = 0; i < count; i++) {
        if (!has_lost(engine[i]))
            answered += expect_same(specs[i], kernel[i], engine[i]) > 1;
        subscription_close(kernel[i]);
        subscription_close(engine[i]);
        free(specs[i]);
    }
    return answered;
}

START_TEST(random_specs_have_the_same_answers)
{
    begin(work_at_random);
    ck_assert_uint_ge(compare_random_specs(_i, NULL, SPECS, "tracefs"), SPECS / 4);
    end();
}
END_TEST

START_TEST(random_specs_of_user_probes_have_the_same_answers)
{
    begin(call_at_random);
    ck_assert_uint_ge(compare_random_specs(_i, user_subjects, ARRAY_COUNT(user_subjects), "perf"),
                      2);
    end();
}
END_TEST

static struct summary_totals totals_of(struct subscription *subscription)
{
    catch_up(subscription);
    struct pipeline *pipeline = subscription_lock(subscription);
    struct summary_totals totals = summary_totals(pipeline_summary(pipeline));
    pipeline_unlock(pipeline);
    return totals;
}

static void seek_many(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        lseek(FIRST_FD, (off_t)i, SEEK_SET);
}

static void seek_further(uint64_t burst)
{
    for (uint64_t i = 0; i < BURST; i++)
        lseek(FIRST_FD, (off_t)(burst * BURST + i), SEEK_SET);
}

START_TEST(a_table_with_more_keys_than_the_kernel_has_rows_is_still_whole)
{
    const char *spec = "syscalls:sys_enter_lseek | sum offset by offset; set rows=100000";

    begin(seek_further);
    struct subscription *kernel = subscribe(spec, "bpf");
    for (int round = 0; round < 2; round++) {
        for (uint64_t burst = 1; burst <= 12;
             burst++) { /* each of which the agent can keep up with */
            worker_begin(&worker, burst);
            worker_finish(&worker);
            ck_assert_uint_eq(totals_of(kernel).events, BURST * (12 * round + burst));
        }
        usleep(300000); /* so that the next round may find the table emptied */
    }
    struct pipeline *pipeline = subscription_lock(kernel);
    const struct summary *table = pipeline_summary(pipeline);
    ck_assert_uint_eq(summary_totals(table).rows, 12 * BURST);
    for (size_t i = 0; i < summary_totals(table).rows; i++) {
        const struct summary_row *row = summary_row(table, i);
        if (row->count != 2 || row->measures->sum != 2 * row->parts->number)
            ck_abort_msg("the row of %" PRIu64 " has %" PRIu64, row->parts->number, row->count);
    }
    pipeline_unlock(pipeline);
    subscription_close(kernel);
    end();
}
END_TEST

/* Shared with the worker. */
static struct {
    _Atomic uint64_t sent;
    atomic_bool is_enough;
} * steady;

static void seek_steadily(uint64_t burst)
{
    for (; !steady->is_enough; steady->sent += burst) {
        seek_many(burst);
        usleep(getenv("KTRACE_GUEST") ? 20000 : 100);
    }
}

START_TEST(plans_that_come_and_go_on_the_same_hooks_change_no_count)
{
    static const char *const others[] = {
        "syscalls:sys_enter_lseek if offset == 1",
        "spans:syscall | hist duration by syscall",
        "syscalls:sys_enter_openat",
        "raw_syscalls:sys_exit | count by comm",
    };

    steady = mmap(NULL, sizeof(*steady), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    begin(seek_steadily);
    struct subscription *table = subscribe("syscalls:sys_enter_lseek | count by offset", "bpf");
    struct subscription *spans = subscribe("spans:syscall if syscall == lseek | count", "bpf");
    struct subscription *stream =
        subscribe("syscalls:sys_exit_lseek | select ret; set buffer=64MiB", "bpf");
    worker_begin(&worker, 50);
    for (size_t i = 0; i < ARRAY_COUNT(others); i++) {
        subscription_close(subscribe(others[i], "bpf"));
        ck_assert_int_eq(live_store(stream,
                                    "syscalls:sys_exit_lseek | select ret; set buffer=64MiB", "bpf",
                                    worker.pid, &(struct why){ 0 }),
                         1);
    }
    steady->is_enough = true;
    worker_finish(&worker);
    ck_assert_uint_ge(steady->sent, 100);
    ck_assert_uint_eq(totals_of(table).events, steady->sent);
    ck_assert_uint_eq(totals_of(spans).events, steady->sent);
    ck_assert_uint_eq(subscription_counts(stream).held, steady->sent);
    subscription_close(table);
    subscription_close(spans);
    subscription_close(stream);
    end();
}
END_TEST

static void seek_in_bursts(uint64_t bursts)
{
    for (uint64_t i = 0; i < bursts; i++) { /* each just after a multiple of 200 ms */
        uint64_t due = (clock_now(CLOCK_REALTIME) / PERIOD_NSEC + 1) * PERIOD_NSEC;
        const struct timespec when = clock_timespec(due + PERIOD_NSEC / 10);

        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &when, NULL);
        seek_many(10 * (i + 1));
    }
}

START_TEST(each_period_has_its_own_counts)
{
    const char *spec = "syscalls:sys_enter_lseek | stats count, max offset by fd | every 200ms";
    struct answer answers[2];

    begin(seek_in_bursts);
    struct subscription *both[] = { subscribe(spec, "bpf"), subscribe(spec, "tracefs") };
    worker_begin(&worker, 4);
    worker_finish(&worker);
    usleep(PERIOD_NSEC / 1000);
    for (int i = 0; i < 2; i++)
        answers[i] = read_answer(both[i]);
    /* The rows sort after the heads, of which empty periods have some too. */
    for (size_t i = 1; i <= 4; i++) {
        ck_assert_ptr_nonnull(strstr(answers[0].lines[answers[0].count - i], "table:row"));
        ck_assert_str_eq(answers[0].lines[answers[0].count - i],
                         answers[1].lines[answers[1].count - i]);
    }
    for (int i = 0; i < 2; i++) {
        answer_clear(&answers[i]);
        subscription_close(both[i]);
    }
    end();
}
END_TEST

START_TEST(a_limit_that_is_reached_keeps_the_rest_in_the_kernel)
{
    begin(seek_many);
    struct subscription *limited = subscribe("syscalls:sys_enter_lseek | limit 5/1h", "bpf");
    worker_begin(&worker, 10);
    worker_finish(&worker);
    catch_up(limited);
    uint64_t read = service_counts(service).capture.events;
    worker_begin(&worker, 20000);
    worker_finish(&worker);
    struct answer answer = read_answer(limited);
    ck_assert_uint_eq(subscription_counts(limited).delivered, 5);
    ck_assert_uint_eq(subscription_counts(limited).missed, 20005);
    ck_assert_uint_lt(service_counts(service).capture.events - read, 10000);
    answer_clear(&answer);
    subscription_close(limited);
    end();
}
END_TEST

static atomic_int programs_to_spoil;

/* Stands in front of libbpf's.  A program without its last instruction cannot pass. */
int bpf_prog_load(enum bpf_prog_type type, const char *name, const char *licence,
                  const struct bpf_insn *insns, size_t count,
                  const struct bpf_prog_load_opts *options)
{
    typeof(&bpf_prog_load) load = (typeof(&bpf_prog_load))dlsym(RTLD_NEXT, "bpf_prog_load");
    bool spoils = count > 100 && programs_to_spoil > 0 && programs_to_spoil--;

    return load(type, name, licence, insns, count - spoils, options);
}

START_TEST(a_program_that_the_verifier_refuses_leaves_the_plan_to_the_engine)
{
    static const char *const specs[] = { "syscalls:sys_enter_lseek | hist offset by fd",
                                         "spans:runqueue | count" };

    begin(seek_many);
    struct subscription *engine = subscribe(specs[_i], "tracefs");
    programs_to_spoil = 2; /* it is loaded again, to learn the reason */
    struct subscription *humbled = subscribe(specs[_i], NULL);
    ck_assert_int_eq(programs_to_spoil, 0);
    worker_begin(&worker, 300);
    worker_finish(&worker);
    ck_assert_uint_eq(expect_same(specs[_i], humbled, engine), 2);
    ck_assert_uint_gt(totals_of(humbled).events, 0);
    subscription_close(engine);
    subscription_close(humbled);
    end();
}
END_TEST

static void call_leaf(uint64_t count)
{
    static volatile long sum;

    while (count-- > 0)
        sum += probed_leaf(sum, 1);
}

START_TEST(a_set_of_functions_that_the_verifier_refuses_has_the_same_tables)
{
    struct output spec = { 0 };

    begin(call_leaf);
    write_probes(&spec, "function:@:probed_leaf");
    struct subscription *both[2] = { subscribe(spec.text, NULL) };
    programs_to_spoil = 2;
    both[1] = subscribe(spec.text, NULL);
    ck_assert_int_eq(programs_to_spoil, 0);
    worker_begin(&worker, 30);
    worker_finish(&worker);
    for (size_t i = 0; i < ARRAY_COUNT(both); i++) {
        ck_assert_uint_eq(totals_of(both[i]).events, 30);
        struct pipeline *pipeline = subscription_lock(both[i]);
        ck_assert_uint_eq(summary_totals(pipeline_table(pipeline, PLAN_TIMES)).events, 30);
        pipeline_unlock(pipeline);
        subscription_close(both[i]);
    }
    free(spec.text);
    end();
}
END_TEST

static void nap(uint64_t count)
{
    const struct timespec length = clock_timespec(NAP_NSEC);

    while (count-- > 0) {
        seek_many(100);
        nanosleep(&length, NULL);
    }
}

static void seek_or_end(uint64_t burst)
{
    for (uint64_t i = 0; i < 50; i++) {
        lseek(FIRST_FD, (off_t)(burst * 50 + i), SEEK_SET);
        if (burst == 0)
            lseek(FIRST_FD + 1, (off_t)i, SEEK_SET);
    }
}

START_TEST(spans_that_never_end_give_up_their_room)
{
    begin(seek_or_end);
    struct subscription *table =
        subscribe("syscalls:sys_enter_lseek if fd == 900 -> syscalls:sys_enter_lseek "
                  "if fd == 901 by offset | count; set open=100",
                  "bpf");
    for (uint64_t burst = 1; burst <= 3; burst++) {
        worker_begin(&worker, burst);
        worker_finish(&worker);
    }
    for (uint64_t given_up = 0; given_up == 0; usleep(10000)) {
        catch_up(table);
        const struct pipeline_counts counts = subscription_counts(table);
        given_up = counts.spans.incomplete;
    }
    ck_assert_uint_gt(totals_of(table).lost, 0);
    worker_begin(&worker, 0);
    worker_finish(&worker);
    ck_assert_uint_eq(totals_of(table).events, 50);
    subscription_close(table);
    end();
}
END_TEST

START_TEST(the_verifier_accepts_every_capture_at_once)
{
    begin(seek_many);
    subscription_close(subscribe("spans:syscall if duration > 1ms && CGROUP != /x | select *, buf, "
                                 "vec_val, msg_val, envp_val; raw_syscalls:*",
                                 "bpf"));
    subscription_close(subscribe("syscalls:* | stack", "bpf"));
    end();
}
END_TEST

START_TEST(spans_are_chosen_by_their_durations)
{
    static const char *const specs[] = {
        "spans:syscall if duration >= 30ms && syscall ~ \"*nanosleep\" | select ret",
        "spans:syscall if duration >= 30ms && syscall ~ \"*nanosleep\" | count by syscall",
        "spans:syscall if duration < 30ms && syscall ~ \"*nanosleep\" | select ret",
        "spans:runqueue | count",
        "spans:runqueue if duration < 1h | select next_prio",
    };
    struct subscription *kernel[ARRAY_COUNT(specs)], *engine[ARRAY_COUNT(specs)];
    size_t records[ARRAY_COUNT(specs)];

    begin(nap);
    for (size_t i = 0; i < ARRAY_COUNT(specs); i++) {
        kernel[i] = subscribe(specs[i], "bpf");
        engine[i] = subscribe(specs[i], "tracefs");
    }
    worker_begin(&worker, 5);
    worker_finish(&worker);
    for (size_t i = 0; i < ARRAY_COUNT(specs); i++) {
        records[i] = expect_same(specs[i], kernel[i], engine[i]);
        subscription_close(kernel[i]);
        subscription_close(engine[i]);
    }
    ck_assert_uint_eq(records[0], 2 * 5); /* a start and an end for each */
    ck_assert_uint_eq(records[2], 0);
    ck_assert_uint_ge(records[4], 2 * 5);
    end();
}
END_TEST

void unit_add_tests(TCase *tests)
{
    struct why why;

    if (live_check(&why) < 0) {
        unit_skip("plans in the kernel", why.text);
        return;
    }
    tcase_add_loop_test(tests, random_specs_have_the_same_answers, 0,
                        getenv("KTRACE_GUEST") ? 1 : 3);
    tcase_add_loop_test(tests, random_specs_of_user_probes_have_the_same_answers, 0,
                        getenv("KTRACE_GUEST") ? 1 : 2);
    tcase_add_test(tests, a_table_with_more_keys_than_the_kernel_has_rows_is_still_whole);
    tcase_add_test(tests, plans_that_come_and_go_on_the_same_hooks_change_no_count);
    tcase_add_test(tests, each_period_has_its_own_counts);
    tcase_add_test(tests, a_limit_that_is_reached_keeps_the_rest_in_the_kernel);
    tcase_add_loop_test(tests, a_program_that_the_verifier_refuses_leaves_the_plan_to_the_engine, 0,
                        2);
    tcase_add_test(tests, a_set_of_functions_that_the_verifier_refuses_has_the_same_tables);
    tcase_add_test(tests, the_verifier_accepts_every_capture_at_once);
    tcase_add_test(tests, spans_that_never_end_give_up_their_room);
    tcase_add_test(tests, spans_are_chosen_by_their_durations);
}
