#include "source/offcpu/session.h"

#include "base/array.h"
#include "source/bpf/run/mailbox.h"
#include "source/offcpu/session.skel.h"
#include "source/offcpu/sums.h"
#include "source/source.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define KIB 1024UL
#define SWEEP_PERIOD_NSEC (100 * CLOCK_MSEC)
/* For each CPU, unless all of them together would pass the last. */
#define RING_BYTES (8192 * KIB)
#define LEAST_RING_BYTES (128 * KIB)
#define ALL_RINGS_BYTES (32768 * KIB)

struct cpu_ring {
    struct mailbox mailbox;
    const volatile __u64 *lost;
    uint64_t lost_seen;
    unsigned long gap_at; /* where the losses since lost_seen stand, or 0 */
};

struct offcpu_session {
    struct offcpu_options options;
    struct session_bpf *programs;
    struct cpu_ring *cpus;
    struct tap_ring *rings;
    size_t count, reserved;
    struct offcpu_sums *sums; /* one for each CPU, or NULL; their ring is the last */
    struct offcpu_sums_reader *sums_reader;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool ending;
};

/* A ring drops what it has no room for, so a loss comes after all that it held then. */
static uint64_t take_losses(struct cpu_ring *ring, uint64_t end)
{
    uint64_t lost = *ring->lost - ring->lost_seen;

    if (lost && !ring->gap_at)
        ring->gap_at = end + 1;
    if (!lost || ring->mailbox.position + 1 < ring->gap_at)
        return 0;
    ring->lost_seen += lost;
    ring->gap_at = 0;
    return lost;
}

static unsigned percent_full(void *ring)
{
    return mailbox_percent_full(&((struct cpu_ring *)ring)->mailbox);
}

static bool next_record(void *context, struct merge_record *record)
{
    struct cpu_ring *ring = context;
    uint64_t missed = take_losses(ring, __atomic_load_n(ring->mailbox.producer, __ATOMIC_ACQUIRE));
    uint32_t size;
    const struct offcpu_record *next = mailbox_next(&ring->mailbox, &size);

    if (!next && !missed)
        return false;
    record->missed = missed;
    record->data = next ? (const void *)next : ring->mailbox.data;
    record->size = next ? size : 0;
    record->nsec = next ? next->nsec : clock_now(CLOCK_BOOTTIME);
    return true;
}

static void session_free(struct offcpu_session *session)
{
    atomic_uint *sessions = session->options.sessions;

    if (session->sums)
        munmap(session->sums, session->count * sizeof(*session->sums));
    free(session->sums_reader);
    session_bpf__destroy(session->programs);
    for (size_t i = 0; i < session->count; i++)
        mailbox_close(&session->cpus[i].mailbox);
    ring_release_kernel(session->options.account, session->reserved);
    free(session->cpus);
    free(session->rings);
    free(session);
    --*sessions;
}

static int add_ring(struct offcpu_session *session, size_t size, struct why *why)
{
    uint32_t cpu = (uint32_t)session->count;
    struct cpu_ring *ring = &session->cpus[cpu];
    int code = mailbox_open(&ring->mailbox, size, why);

    if (code < 0)
        return code;
    session->count++;
    ring->lost = &session->programs->bss->lost[cpu];
    /* Its descriptor is readable whenever it holds anything, so it is not waited on. */
    session->rings[cpu] = (struct tap_ring){ { ring, next_record, percent_full }, (int)cpu, -1 };
    return bpf_map_update_elem(bpf_map__fd(session->programs->maps.rings), &cpu, &ring->mailbox.fd,
                               0);
}

static int add_sums(struct offcpu_session *session)
{
    size_t bytes = session->count * sizeof(*session->sums);
    void *sums = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                      bpf_map__fd(session->programs->maps.sums), 0);

    if (sums == MAP_FAILED)
        return -errno;
    session->sums = sums;
    session->sums_reader =
        offcpu_sums_reader_new(sums, session->count, session->options.settings.period,
                               &session->programs->bss->wall_offset);
    session->rings[session->count] =
        (struct tap_ring){ { session->sums_reader, offcpu_sums_next, NULL }, 0, -1 };
    return session->sums_reader ? 0 : -ENOMEM;
}

static bool has_tracepoint(const struct btf *kernel, const char *type)
{
    return btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0;
}

static bool has_enumerator(const struct btf *kernel, const char *type, const char *name)
{
    int id = btf__find_by_name_kind(kernel, type, BTF_KIND_ENUM);
    const struct btf_type *found = id > 0 ? btf__type_by_id(kernel, (uint32_t)id) : NULL;

    for (int i = 0; found && i < btf_vlen(found); i++)
        if (strcmp(btf__name_by_offset(kernel, btf_enum(found)[i].name_off), name) == 0)
            return true;
    return false;
}

static int load(struct offcpu_session *session, size_t cpus)
{
    const struct offcpu_options *options = &session->options;
    struct btf *kernel = btf__load_vmlinux_btf();
    struct session_bpf *programs = session->programs = kernel ? session_bpf__open() : NULL;

    if (!programs) {
        btf__free(kernel);
        return -ENOENT;
    }
    bool copies = options->settings.user_over != UINT64_MAX;
    bool has_exit = has_tracepoint(kernel, "btf_trace_sched_exit_tp");
    bool can_sleep = has_enumerator(kernel, "bpf_func_id", "BPF_FUNC_copy_from_user_task");
    btf__free(kernel);
    programs->rodata->settings = options->settings;
    programs->rodata->settings.can_sleep = can_sleep;
    if (!can_sleep)
        bpf_program__set_flags(programs->progs.ktrace_sweep, 0);
    bpf_program__set_autoload(programs->progs.ktrace_resumed, copies && has_exit);
    bpf_program__set_autoload(programs->progs.ktrace_switched, copies && !has_exit);
    bpf_program__set_autoload(programs->progs.ktrace_sweep, options->finds_long_waits);
    bpf_map__set_max_entries(programs->maps.rings, cpus);
    bpf_map__set_max_entries(programs->maps.sums, options->settings.sums ? cpus : 1);
    return session_bpf__load(programs);
}

static int iterate(const struct bpf_link *link)
{
    char nothing[8];
    int fd = bpf_iter_create(bpf_link__fd(link));

    if (fd < 0)
        return fd;
    while (read(fd, nothing, sizeof(nothing)) < 0 && errno == EAGAIN)
        continue;
    close(fd);
    return 0;
}

/* Without this hook, waits have a mark in place of their user stacks, and nothing else is lost. */
static void attach_after_switch(struct session_bpf *programs)
{
    static const char *const names[] = { "finish_task_switch.isra.0", "finish_task_switch" };
    const struct bpf_program *program = programs->progs.ktrace_switched;

    for (size_t i = 0; i < ARRAY_COUNT(names) && bpf_program__autoload(program); i++)
        if (!programs->links.ktrace_switched)
            programs->links.ktrace_switched = bpf_program__attach_kprobe(program, false, names[i]);
    programs->bss->cannot_copy = bpf_program__autoload(program) && !programs->links.ktrace_switched;
}

static int attach(struct offcpu_session *session)
{
    int code = session_bpf__attach(session->programs);

    attach_after_switch(session->programs);
    /* The second round finds those that were born to a parent whom the first had yet to reach. */
    for (int round = 0; round < 2 && code >= 0; round++)
        code = iterate(session->programs->links.ktrace_adopt);
    return code;
}

static void *run(void *context)
{
    struct offcpu_session *session = context;
    bool sweeps = session->options.finds_long_waits;

    pthread_mutex_lock(&session->lock);
    while (!session->ending) {
        if (thread_wait(&session->ended, &session->lock,
                        sweeps ? clock_now(CLOCK_MONOTONIC) + SWEEP_PERIOD_NSEC : NEVER) ||
            !sweeps)
            continue;
        pthread_mutex_unlock(&session->lock);
        iterate(session->programs->links.ktrace_sweep);
        pthread_mutex_lock(&session->lock);
    }
    pthread_mutex_unlock(&session->lock);
    session_free(session);
    return NULL;
}

static int assemble(struct offcpu_session *session, struct why *why)
{
    struct ring_account *account = session->options.account;
    struct offcpu_settings *settings = &session->options.settings;
    size_t cpus = (size_t)MIN(MAX(libbpf_num_possible_cpus(), 1), OFFCPU_CPUS), bytes = RING_BYTES;
    int code =
        source_reserve_buffers(account, cpus, LEAST_RING_BYTES, ALL_RINGS_BYTES, &bytes, why);

    if (code < 0)
        return code;
    session->reserved = bytes * cpus;
    /* Without room for sums, each wait is sent. */
    if (settings->sums &&
        (settings->sums = ring_reserve_kernel(account, cpus * sizeof(*session->sums))))
        session->reserved += cpus * sizeof(*session->sums);
    session->cpus = calloc(cpus, sizeof(*session->cpus));
    session->rings = calloc(cpus + 1, sizeof(*session->rings));
    code = session->cpus && session->rings ? load(session, cpus) : -ENOMEM;
    while (code >= 0 && session->count < cpus)
        code = add_ring(session, bytes, why);
    if (code >= 0 && settings->sums)
        code = add_sums(session);
    if (code < 0 || (code = attach(session)) < 0)
        return why_set(why, -ENOTSUP,
                       "cannot follow threads' waits (%s); that needs Linux 5.15, with BPF and "
                       "BTF (CONFIG_DEBUG_INFO_BTF)",
                       strerror(-code));
    return thread_start(NULL, run, session) ? 0 : why_set(why, -EAGAIN, "cannot start a thread");
}

int offcpu_session_start(const struct offcpu_options *options, struct offcpu_session **out,
                         struct why *why)
{
    struct offcpu_session *session = calloc(1, sizeof(*session));

    if (!session)
        return why_no_memory(why);
    session->options = *options;
    ++*options->sessions;
    int code = assemble(session, why);
    if (code < 0)
        session_free(session);
    else
        *out = session;
    return code;
}

void offcpu_session_end(struct offcpu_session *session)
{
    if (!session)
        return;
    pthread_mutex_lock(&session->lock);
    session->ending = true;
    pthread_cond_signal(&session->ended);
    pthread_mutex_unlock(&session->lock);
}

size_t offcpu_session_rings(const struct offcpu_session *session, const struct tap_ring **rings)
{
    *rings = session->rings;
    return session->count + (session->sums != NULL);
}
