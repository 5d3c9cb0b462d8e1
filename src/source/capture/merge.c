#include "source/capture/merge.h"

#include <errno.h>
#include <kbuffer.h>
#include <stdlib.h>
#include <string.h>

/* A buffer is busy after this many records in a row, each close behind the one before. */
enum { BUSY_STREAK = 16, BUSY_SPACING_NSEC = 200000 };
enum { HOLD_PERCENT_MAX = 33 }; /* that a ring may fill while a quiet CPU is waited for */

#define PAGE_LENGTH ((1UL << 27) - 1)
#define PAGE_FOLLOWS_LOSS (1UL << 31)
#define PAGE_STATES_LOSS (1UL << 30) /* in a long that follows the data */

struct page {
    uint64_t nsec;
    unsigned long commit; /* the length of the data, and those flags */
    char data[];
};

struct cpu_buffer {
    struct merge_record record; /* the next one; with no data, its time is that of the last */
    struct kbuffer *parser;     /* NULL for a ring */
    uint64_t streak, lost;
    uint64_t loaded_at; /* the horizon then, which any loss that was found comes after */
    struct merge_ring ring;
    struct merge_source source;
    void *page;
};

struct contender {
    uint64_t nsec; /* UINT64_MAX once its buffer is dry */
    size_t leaf;
};

struct merge {
    struct cpu_buffer **cpu_buffers;
    size_t nbuffers;
    /* A tournament of the buffers that began the pass with a record.  Node n has the earlier of
     * nodes 2n and 2n + 1, so 1 has the winner, and the leaves start at nleaves. */
    struct contender *nodes;
    struct cpu_buffer **entrants; /* by leaf */
    size_t nleaves;
    enum { TOP_FRESH, TOP_TAKEN, TOP_MOVED } top;
    uint64_t calm_until, fence, watermark, horizon, taken, late;
    bool wants_fence;
    merge_warn_fn *warn;
    void *warn_context;
};

struct merge *merge_new(void)
{
    return calloc(1, sizeof(struct merge));
}

static void cpu_buffer_free(struct cpu_buffer *cpu_buffer)
{
    if (cpu_buffer) {
        if (cpu_buffer->parser)
            kbuffer_free(cpu_buffer->parser);
        free(cpu_buffer->page);
    }
    free(cpu_buffer);
}

void merge_free(struct merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->nbuffers; i++)
        cpu_buffer_free(merge->cpu_buffers[i]);
    free(merge->cpu_buffers);
    free(merge->nodes);
    free(merge->entrants);
    free(merge);
}

void merge_warn_of_loss(struct merge *merge, merge_warn_fn *warn, void *context)
{
    merge->warn = warn;
    merge->warn_context = context;
}

/* Not kbuffer_missed_events(), which can say 0 if the page opens with a time or with padding. */
uint64_t merge_count_lost(const struct merge_source *source, int cpu, const void *bytes,
                          uint64_t *lost)
{
    const struct page *page = bytes;
    size_t length = page->commit & PAGE_LENGTH;
    unsigned long stated = 0;

    if (!(page->commit & PAGE_FOLLOWS_LOSS))
        return 0;
    if ((page->commit & PAGE_STATES_LOSS) &&
        sizeof(*page) + length + sizeof(stated) <= source->page_size)
        memcpy(&stated, page->data + length, sizeof(stated));
    uint64_t count = stated;
    if (count == 0) { /* the page had no room for the number */
        uint64_t total = source->overruns(source->context, cpu);
        count = total > *lost ? total - *lost : 1;
    }
    *lost += count;
    return count;
}

static void note_spacing(struct cpu_buffer *cpu_buffer, uint64_t spacing)
{
    cpu_buffer->streak = spacing < BUSY_SPACING_NSEC ? cpu_buffer->streak + 1 : 0;
}

static void cpu_buffer_found(struct cpu_buffer *cpu_buffer, void *data, uint64_t nsec)
{
    note_spacing(cpu_buffer, nsec - cpu_buffer->record.nsec);
    cpu_buffer->record.nsec = nsec;
    cpu_buffer->record.data = data;
    cpu_buffer->record.size = (uint32_t)kbuffer_event_size(cpu_buffer->parser);
}

static void ring_load(const struct merge *merge, struct cpu_buffer *cpu_buffer)
{
    struct merge_record *record = &cpu_buffer->record;
    uint64_t last = record->nsec;

    if (!cpu_buffer->ring.next(cpu_buffer->ring.context, record)) {
        record->data = NULL;
        return;
    }
    note_spacing(cpu_buffer, record->nsec - last);
    if (record->missed && merge->warn)
        merge->warn(merge->warn_context, record);
}

static void cpu_buffer_load(const struct merge *merge, struct cpu_buffer *cpu_buffer)
{
    unsigned long long nsec;

    if (!cpu_buffer->record.owes_count)
        cpu_buffer->loaded_at = merge_horizon(merge);
    if (!cpu_buffer->parser) {
        ring_load(merge, cpu_buffer);
        return;
    }
    cpu_buffer->record.data = NULL;
    while (cpu_buffer->source.read(cpu_buffer->source.context, cpu_buffer->record.cpu,
                                   cpu_buffer->page)) {
        if (kbuffer_load_subbuffer(cpu_buffer->parser, cpu_buffer->page) < 0)
            continue;
        cpu_buffer->record.missed += merge_count_lost(&cpu_buffer->source, cpu_buffer->record.cpu,
                                                      cpu_buffer->page, &cpu_buffer->lost);
        void *data = kbuffer_read_event(cpu_buffer->parser, &nsec);
        if (data) {
            cpu_buffer_found(cpu_buffer, data, nsec);
            if (cpu_buffer->record.missed && merge->warn)
                merge->warn(merge->warn_context, &cpu_buffer->record);
            return;
        }
    }
}

static void cpu_buffer_advance(const struct merge *merge, struct cpu_buffer *cpu_buffer)
{
    unsigned long long nsec;
    void *data = cpu_buffer->parser ? kbuffer_next_event(cpu_buffer->parser, &nsec) : NULL;

    cpu_buffer->record.missed = 0;
    if (data)
        cpu_buffer_found(cpu_buffer, data, nsec);
    else
        cpu_buffer_load(merge, cpu_buffer);
}

static struct cpu_buffer *winner(const struct merge *merge)
{
    return merge->entrants[merge->nodes[1].leaf];
}

/* Lets go of the record last taken. */
static void move_top(struct merge *merge)
{
    if (merge->top == TOP_TAKEN) {
        cpu_buffer_advance(merge, winner(merge));
        merge->top = TOP_MOVED;
    }
}

static void end_pass(struct merge *merge)
{
    move_top(merge);
    merge->top = TOP_FRESH;
    merge->nleaves = 0;
}

static int make_room(struct merge *merge)
{
    end_pass(merge);
    struct cpu_buffer **cpu_buffers =
        reallocarray(merge->cpu_buffers, merge->nbuffers + 1, sizeof(struct cpu_buffer *));
    if (!cpu_buffers)
        return -ENOMEM;
    merge->cpu_buffers = cpu_buffers;
    if (!(cpu_buffers =
              reallocarray(merge->entrants, merge->nbuffers + 1, sizeof(struct cpu_buffer *))))
        return -ENOMEM;
    merge->entrants = cpu_buffers;
    struct contender *nodes = reallocarray(merge->nodes, 2 * (merge->nbuffers + 1), sizeof(*nodes));
    if (!nodes)
        return -ENOMEM;
    merge->nodes = nodes;
    return 0;
}

/* Also makes room for it in the merge.  NULL if there is no memory. */
static struct cpu_buffer *cpu_buffer_new(struct merge *merge, int cpu, void *owner)
{
    struct cpu_buffer *cpu_buffer = make_room(merge) < 0 ? NULL : calloc(1, sizeof(*cpu_buffer));

    if (cpu_buffer)
        cpu_buffer->record = (struct merge_record){ .cpu = cpu, .owner = owner };
    return cpu_buffer;
}

int merge_add(struct merge *merge, const struct merge_source *source, int cpu, void *owner)
{
    struct cpu_buffer *cpu_buffer = cpu_buffer_new(merge, cpu, owner);

    if (!cpu_buffer || !(cpu_buffer->page = calloc(1, source->page_size)) ||
        !(cpu_buffer->parser =
              kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST))) {
        cpu_buffer_free(cpu_buffer);
        return -ENOMEM;
    }
    cpu_buffer->source = *source;
    merge->cpu_buffers[merge->nbuffers++] = cpu_buffer;
    return 0;
}

int merge_add_ring(struct merge *merge, const struct merge_ring *ring, int cpu, void *owner)
{
    struct cpu_buffer *cpu_buffer = cpu_buffer_new(merge, cpu, owner);

    if (!cpu_buffer)
        return -ENOMEM;
    cpu_buffer->ring = *ring;
    merge->cpu_buffers[merge->nbuffers++] = cpu_buffer;
    return 0;
}

void merge_remove(struct merge *merge, const void *owner)
{
    size_t kept = 0;

    end_pass(merge);
    for (size_t i = 0; i < merge->nbuffers; i++) {
        if (merge->cpu_buffers[i]->record.owner == owner)
            cpu_buffer_free(merge->cpu_buffers[i]);
        else
            merge->cpu_buffers[kept++] = merge->cpu_buffers[i];
    }
    merge->nbuffers = kept;
}

/* By masks, since with many CPUs a branch here would be mispredicted half the time. */
static struct contender earlier(struct contender a, struct contender b)
{
    uint64_t takes_b = -(uint64_t)(b.nsec < a.nsec);

    return (struct contender){ a.nsec ^ ((a.nsec ^ b.nsec) & takes_b),
                               a.leaf ^ ((a.leaf ^ b.leaf) & takes_b) };
}

static void replay_winner(struct merge *merge, uint64_t nsec)
{
    struct contender *nodes = merge->nodes;
    struct contender best = { nsec, nodes[1].leaf };
    size_t at = merge->nleaves + best.leaf;

    for (nodes[at] = best; at > 1; at /= 2)
        nodes[at / 2] = best = earlier(best, nodes[at ^ 1]);
}

static void note_dry(struct merge *merge, const struct cpu_buffer *cpu_buffer)
{
    uint64_t last = cpu_buffer->record.nsec;

    if (cpu_buffer->streak < BUSY_STREAK || cpu_buffer->record.is_dated_early ||
        last >= merge->calm_until || last + MERGE_SLACK_NSEC <= merge->fence)
        return;
    merge->wants_fence = true;
    if (last < merge->watermark)
        merge->watermark = last;
}

unsigned merge_percent_full(const struct merge *merge)
{
    unsigned most = 0;

    for (size_t i = 0; i < merge->nbuffers; i++) {
        const struct merge_ring *ring = &merge->cpu_buffers[i]->ring;
        unsigned percent = ring->percent_full ? ring->percent_full(ring->context) : 0;

        if (percent > most)
            most = percent;
    }
    return most;
}

void merge_begin(struct merge *merge, uint64_t now, uint64_t fence)
{
    end_pass(merge);
    merge->watermark = merge->calm_until = now - MERGE_SLACK_NSEC;
    merge->fence = merge_percent_full(merge) > HOLD_PERCENT_MAX ? now : fence;
    merge->wants_fence = false;
    for (size_t i = 0; i < merge->nbuffers; i++) {
        struct cpu_buffer *cpu_buffer = merge->cpu_buffers[i];

        if (!cpu_buffer->record.data)
            cpu_buffer_load(merge, cpu_buffer);
        if (cpu_buffer->record.data)
            merge->entrants[merge->nleaves++] = cpu_buffer;
        else
            note_dry(merge, cpu_buffer);
    }
    for (size_t leaf = 0; leaf < merge->nleaves; leaf++)
        merge->nodes[merge->nleaves + leaf] =
            (struct contender){ merge->entrants[leaf]->record.nsec, leaf };
    for (size_t at = merge->nleaves; at-- > 1;)
        merge->nodes[at] = earlier(merge->nodes[2 * at], merge->nodes[2 * at + 1]);
}

const struct merge_record *merge_next(struct merge *merge)
{
    move_top(merge);
    if (merge->top == TOP_MOVED) {
        const struct cpu_buffer *moved = winner(merge);

        if (!moved->record.data)
            note_dry(merge, moved);
        replay_winner(merge, moved->record.data ? moved->record.nsec : UINT64_MAX);
        merge->top = TOP_FRESH;
    }
    if (merge->nleaves == 0 || merge->nodes[1].nsec > merge->watermark) {
        if (merge->watermark > merge->horizon)
            merge->horizon = merge->watermark;
        return NULL;
    }
    struct merge_record *record = &winner(merge)->record;
    if (record->nsec < merge->taken) {
        record->nsec = merge->taken;
        merge->late++;
    }
    merge->taken = record->nsec;
    merge->top = TOP_TAKEN;
    return record;
}

const struct merge_record *merge_peek_cpu_buffer(struct merge *merge)
{
    move_top(merge);
    const struct merge_record *record = &winner(merge)->record;
    return record->data ? record : NULL;
}

void merge_skip_peeked(struct merge *merge)
{
    merge->top = TOP_TAKEN;
}

uint64_t merge_horizon(const struct merge *merge)
{
    /* Others may share the time of the last one taken. */
    return merge->taken > merge->horizon ? merge->taken - 1 : merge->horizon;
}

uint64_t merge_accounted_to(const struct merge *merge)
{
    uint64_t until = merge_horizon(merge);

    for (size_t i = 0; i < merge->nbuffers; i++) {
        const struct cpu_buffer *each = merge->cpu_buffers[i];
        bool has_loss = each->record.data ? each->record.missed > 0 : each->record.owes_count;

        if (has_loss && each->loaded_at < until)
            until = each->loaded_at;
    }
    return until;
}

bool merge_wants_fence(const struct merge *merge)
{
    return merge->wants_fence;
}

uint64_t merge_late(const struct merge *merge)
{
    return merge->late;
}
