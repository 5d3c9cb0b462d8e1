#include "symbols/stacks/namer.h"

#include "base/hashes.h"
#include "base/threads.h"
#include "libpcp_event/seeded_hash.h"
#include "symbols/stacks/request.h"

#include <dirent.h>
#include <errno.h>
#include <sys/param.h>
#include <utlist.h>

#define TICKETS_MAX 65536
#define EXPECTED_MAX 16
#define BATCH_STACKS_MAX 1024
/* Naming causes events of its own, such as switches, which must not keep it busy. */
#define PAUSE_NSEC (10 * CLOCK_MSEC)
/* A batch costs more than the few samples in it, so those that nobody is waiting for are saved up.
 */
#define SAVING_NSEC (250 * CLOCK_MSEC)
#define SAVED_BYTES_MAX ((size_t)1 << 20)
#define CHECK_PERIOD_NSEC CLOCK_SEC /* of the log, if there is nothing to name */
#define VERSIONS 256
#define PASSING_NSEC CLOCK_SEC /* for how long a name that may change is used again */

/* A stack as the kernel gave it, in the version of a space. */
struct ticket {
    uint64_t key, id, expires;
    bool is_pending, is_single; /* a single one is for one event, and goes once that has it */
    struct space *space;        /* held while it is pending, like the stack */
    uint64_t nsec;
    struct batch_stack *stack;
    struct ticket *prev, *next;
    UT_hash_handle hh;
};

struct namer {
    struct namer_options options;
    pthread_t thread;
    bool started;
    struct confined *child;
    struct request *request;
    DIR *processes;

    pthread_mutex_t lock; /* of the rest; never held across a system call that can wait */
    pthread_cond_t work, progress;
    bool stopping, expects_all, listed_all;
    pid_t expected[EXPECTED_MAX];
    size_t nexpected;
    uint64_t seed, serials, next_batch, next_check;
    bool is_due;                 /* what is pending has been saved up for long enough */
    bool is_awaited;             /* by a reader, who should not have to wait for the next pass */
    uint64_t versions[VERSIONS]; /* of spaces that have had a stack lately */
    struct spaces *spaces;
    struct ticket *tickets, *pending, *settled; /* the lists have the oldest first */
    struct ticket *unlisted; /* the first pending one whose space has not been seen to */
    size_t pending_bytes, charged;
};

static struct ticket *find(const struct namer *namer, uint64_t key)
{
    struct ticket *ticket;

    HASH_FIND_BYHASHVALUE(hh, namer->tickets, &key, sizeof(key), (unsigned)key, ticket);
    return ticket;
}

static void discard(struct namer *namer, struct ticket *ticket)
{
    HASH_DEL(namer->tickets, ticket); // NOLINT(clang-analyzer-*): it cannot follow uthash
    DL_DELETE(namer->settled, ticket);
    free(ticket);
}

static void settle_oldest(struct namer *namer, uint64_t id, bool is_lasting)
{
    struct ticket *ticket = namer->pending;

    DL_DELETE(namer->pending, ticket); // NOLINT(clang-analyzer-core.NullDereference)
    DL_APPEND(namer->settled, ticket);
    namer->pending_bytes -= ticket->stack->part.size;
    space_release(namer->spaces, ticket->space);
    free(ticket->stack);
    ticket->is_pending = false;
    ticket->id = id;
    ticket->expires = is_lasting ? NEVER : ticket->nsec + PASSING_NSEC;
}

/* The caller holds the space, as this lets go of the lock. */
static void list_space(struct namer *namer, struct space *held)
{
    struct space_mappings listing;

    for (struct space *space; !namer->stopping && (space = space_to_list(held));) {
        pid_t pid = space_identity(space).pids[0];

        pthread_mutex_unlock(&namer->lock);
        space_list(pid, &listing);
        pthread_mutex_lock(&namer->lock);
        spaces_accept(namer->spaces, space, &listing);
    }
}

static void list_process(struct namer *namer, pid_t pid)
{
    struct space *space = spaces_find(namer->spaces, pid, clock_now(CLOCK_BOOTTIME));

    if (space) {
        space_hold(space);
        list_space(namer, space);
        space_release(namer->spaces, space);
    }
}

static void list_one_more(struct namer *namer)
{
    pthread_mutex_unlock(&namer->lock);
    if (!namer->processes)
        namer->processes = opendir("/proc");
    const struct dirent *entry = namer->processes ? readdir(namer->processes) : NULL;
    pthread_mutex_lock(&namer->lock);
    if (entry && atoi(entry->d_name) > 0)
        list_process(namer, atoi(entry->d_name));
    namer->listed_all = !entry || spaces_memory(namer->spaces) > SPACES_MEMORY_MAX / 2;
}

static size_t fill_request(struct namer *namer)
{
    const struct ticket *ticket = namer->pending;
    size_t count = 0;

    request_begin(namer->request);
    for (; ticket && count < BATCH_STACKS_MAX &&
           request_add(namer->request, ticket->space, ticket->nsec, ticket->stack);
         ticket = ticket->next)
        count++;
    namer->is_due = ticket != NULL;
    namer->next_batch = ticket ? 0 : clock_now(CLOCK_MONOTONIC) + PAUSE_NSEC;
    return count ? count : 1; /* one that fits in no batch gets no answer */
}

/* Stacks that came while a CPU was not logged get their processes listed afresh. */
static void check_log(struct namer *namer)
{
    pthread_mutex_unlock(&namer->lock);
    uint64_t since = spaces_check_log(namer->spaces);
    pthread_mutex_lock(&namer->lock);
    namer->next_check = clock_now(CLOCK_MONOTONIC) + CHECK_PERIOD_NSEC;
    if (!since)
        return;
    spaces_mend_log(namer->spaces, since);
    namer->unlisted = namer->pending;
    for (struct ticket *ticket = namer->pending; ticket; ticket = ticket->next) {
        struct space *space =
            spaces_find(namer->spaces, space_identity(ticket->space).pids[0], ticket->nsec);

        if (space) {
            space_hold(space);
            space_release(namer->spaces, ticket->space);
            ticket->space = space;
        }
    }
}

static void name_some(struct namer *namer)
{
    struct confined_reply reply;

    check_log(namer);
    /* All that wait are listed first, as their processes may end while the child is busy. */
    for (; namer->unlisted; namer->unlisted = namer->unlisted->next)
        list_space(namer, namer->unlisted->space);
    size_t count = fill_request(namer), at = 0;
    bool is_awaited = namer->is_awaited;
    namer->is_awaited &= namer->is_due;
    pthread_mutex_unlock(&namer->lock);
    if (request_send(namer->request, namer->child, &reply) < 0)
        reply.size = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = at < reply.size ? strlen(reply.bytes + at) : 0;
        uint64_t id = STACK_UNNAMED;

        if (length && length < (size_t)4 * STACK_TEXT_MAX)
            id = stack_table_add(namer->options.table, reply.bytes + at + 1, length - 1);
        pthread_mutex_lock(&namer->lock);
        settle_oldest(namer, id, id != STACK_UNNAMED && reply.bytes[at] == BATCH_LASTING);
        pthread_mutex_unlock(&namer->lock);
        at += length + 1;
    }
    free(reply.bytes);
    pthread_cond_broadcast(&namer->progress);
    if (is_awaited)
        namer->options.named(namer->options.context);
    pthread_mutex_lock(&namer->lock);
}

static void *run(void *context)
{
    struct namer *namer = context;

    pthread_mutex_lock(&namer->lock);
    while (!namer->stopping) {
        bool has_work = namer->pending && namer->is_due;

        if (has_work && clock_now(CLOCK_MONOTONIC) < namer->next_batch)
            thread_wait(&namer->work, &namer->lock, namer->next_batch);
        else if (has_work)
            name_some(namer);
        else if (clock_now(CLOCK_MONOTONIC) >= namer->next_check)
            check_log(namer);
        else if (namer->nexpected)
            list_process(namer, namer->expected[--namer->nexpected]);
        else if (namer->expects_all && !namer->listed_all)
            list_one_more(namer);
        else
            thread_wait(&namer->work, &namer->lock, namer->next_check);
    }
    pthread_mutex_unlock(&namer->lock);
    return NULL;
}

int namer_new(const struct namer_options *options, struct namer **out, struct why *why)
{
    struct namer *namer = malloc(sizeof(*namer));

    if (!namer)
        return why_no_memory(why);
    *namer = (struct namer){ .options = *options,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .work = PTHREAD_COND_INITIALIZER,
                             .progress = PTHREAD_COND_INITIALIZER,
                             .seed = hash_seed() };
    if (!(namer->child = confined_new()) || !(namer->request = request_new()) ||
        !(namer->spaces = spaces_new()) ||
        !(namer->started = thread_start(&namer->thread, run, namer))) {
        namer_free(namer);
        return why_set(why, -ENOMEM, "no memory or threads left for naming stacks");
    }
    *out = namer;
    return 0;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    if (namer->started) {
        pthread_mutex_lock(&namer->lock);
        namer->stopping = true;
        pthread_mutex_unlock(&namer->lock);
        pthread_cond_signal(&namer->work);
        confined_cancel(namer->child);
        pthread_join(namer->thread, NULL);
    }
    while (namer->pending)
        settle_oldest(namer, STACK_UNNAMED, false);
    HASH_RELEASE(namer->tickets, free);
    *namer->options.memory -= namer->charged;
    if (namer->processes)
        closedir(namer->processes);
    spaces_free(namer->spaces);
    request_free(namer->request);
    confined_free(namer->child);
    free(namer);
}

void namer_expect(struct namer *namer, pid_t pid)
{
    pthread_mutex_lock(&namer->lock);
    if (pid && namer->nexpected < EXPECTED_MAX)
        namer->expected[namer->nexpected++] = pid;
    else
        namer->expects_all = true;
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->work);
}

/* A process may end at any moment, and take with it the only way to the files that it has mapped.
 */
static bool is_new_version(struct namer *namer, uint64_t version)
{
    uint64_t *known = &namer->versions[hash_word(0, version) % VERSIONS];
    bool is_new = *known != version;

    *known = version;
    return is_new;
}

static bool add_ticket(struct namer *namer, uint64_t key, struct space *space,
                       const struct stack_sample *sample)
{
    if (HASH_COUNT(namer->tickets) >= TICKETS_MAX && namer->settled)
        discard(namer, namer->settled);
    if (HASH_COUNT(namer->tickets) >= TICKETS_MAX || // NOLINT(clang-analyzer-unix.Malloc)
        namer->pending_bytes >= namer->options.budget)
        return false;
    struct ticket *ticket = malloc(sizeof(*ticket));
    struct batch_stack *stack = ticket ? request_stack_new(sample) : NULL;
    if (!stack) {
        free(ticket);
        return false;
    }
    *ticket = (struct ticket){ .key = key,
                               .is_pending = true,
                               .is_single = sample->registers != NULL,
                               .space = space,
                               .nsec = sample->nsec,
                               .stack = stack };
    space_hold(space);
    namer->pending_bytes += stack->part.size;
    namer->is_awaited |= !sample->is_sample;
    namer->is_due |= is_new_version(namer, space_version(space, sample->nsec)) ||
                     !sample->is_sample ||
                     namer->pending_bytes > MIN(SAVED_BYTES_MAX, namer->options.budget / 4);
    HASH_ADD_BYHASHVALUE(hh, namer->tickets, key, sizeof(key), (unsigned)key, ticket);
    DL_APPEND(namer->pending, ticket);
    if (!namer->unlisted)
        namer->unlisted = ticket;
    return true;
}

/* A copy of a stack has to be unwound before anyone can tell if it is like another. */
static uint64_t key_of(struct namer *namer, const struct space *space,
                       const struct stack_sample *sample)
{
    if (sample->registers)
        return hash_word(~namer->seed, ++namer->serials);
    uint64_t hash = hash_word(namer->seed + sample->is_sample, space_version(space, sample->nsec));
    return hash_bytes(hash, sample->user, sample->nuser * sizeof(*sample->user));
}

static bool submit(struct namer *namer, const struct stack_sample *sample, uint64_t *out)
{
    struct space *space = spaces_find(namer->spaces, sample->pid, sample->nsec);

    *out = STACK_UNNAMED;
    if (!space)
        return true;
    uint64_t key = key_of(namer, space, sample);
    struct ticket *ticket = find(namer, key);
    if (ticket && !ticket->is_pending) {
        if (sample->nsec < ticket->expires && stack_table_touch(namer->options.table, ticket->id)) {
            *out = ticket->id;
            return true;
        }
        discard(namer, ticket);
        ticket = NULL;
    }
    if (!ticket && !add_ticket(namer, key, space, sample))
        return true;
    *out = key;
    return false;
}

bool namer_submit(struct namer *namer, const struct stack_sample *sample, uint64_t *out)
{
    *out = STACK_EMPTY;
    /* The child's own events would give it more to do, for ever. */
    if (sample->pid == confined_pid(namer->child) && !sample->is_sample)
        return true;
    pthread_mutex_lock(&namer->lock);
    bool is_named = submit(namer, sample, out);
    pthread_mutex_unlock(&namer->lock);
    return is_named;
}

void namer_keep_history(struct namer *namer, bool wanted)
{
    pthread_mutex_lock(&namer->lock);
    spaces_keep_ended(namer->spaces, wanted);
    pthread_mutex_unlock(&namer->lock);
}

void namer_tend(struct namer *namer, bool is_awaited)
{
    pthread_mutex_lock(&namer->lock);
    spaces_update(namer->spaces);
    size_t bytes = namer->pending_bytes + spaces_memory(namer->spaces) +
                   spaces_log_memory(namer->spaces) +
                   HASH_COUNT(namer->tickets) * sizeof(struct ticket);
    *namer->options.memory += bytes - namer->charged;
    namer->charged = bytes;
    namer->is_awaited |= is_awaited && namer->pending;
    if (namer->pending)
        namer->is_due |=
            is_awaited || namer->pending->nsec + SAVING_NSEC < clock_now(CLOCK_BOOTTIME);
    bool has_work = namer->pending && namer->is_due;
    pthread_mutex_unlock(&namer->lock);
    if (has_work)
        pthread_cond_signal(&namer->work);
}

static bool is_pending(const struct namer *namer, uint64_t key)
{
    const struct ticket *ticket = find(namer, key);

    return ticket && ticket->is_pending;
}

void namer_await(struct namer *namer, uint64_t ticket, uint64_t deadline)
{
    pthread_mutex_lock(&namer->lock);
    namer->is_due = true;
    pthread_cond_signal(&namer->work);
    while (is_pending(namer, ticket) && thread_wait(&namer->progress, &namer->lock, deadline))
        continue;
    pthread_mutex_unlock(&namer->lock);
}

bool namer_redeem(struct namer *namer, uint64_t key, uint64_t *id)
{
    pthread_mutex_lock(&namer->lock);
    struct ticket *ticket = find(namer, key);
    bool is_named = !ticket || !ticket->is_pending;

    *id = ticket && is_named ? ticket->id : STACK_UNNAMED;
    if (ticket && is_named && ticket->is_single)
        discard(namer, ticket);
    pthread_mutex_unlock(&namer->lock);
    return is_named;
}
