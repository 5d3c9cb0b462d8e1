#include "source/tracefs/pages.h"

#include <errno.h>
#include <kbuffer.h>
#include <stdlib.h>
#include <string.h>

struct page {
    struct page *next;
    uint64_t nsec;   /* of its first record */
    uint64_t missed; /* records lost just before it */
    size_t size;
    char bytes[];
};

struct queue {
    int cpu;
    struct page *oldest, *newest;
    size_t bytes;
    uint64_t overruns; /* the kernel's, as far as pages account for them */
    /* While replaying. */
    const struct page *unread;
    uint64_t missed;
};

struct pages {
    struct merge_source source;
    struct kbuffer *parser;
    char *scratch;
    size_t share, count;
    struct queue queues[];
};

struct pages *pages_new(const struct merge_source *source, const int *cpus, size_t count,
                        size_t bytes)
{
    struct pages *pages = calloc(1, sizeof(*pages) + count * sizeof(struct queue));

    if (!pages || !(pages->scratch = calloc(1, source->page_size)) ||
        !(pages->parser = kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST))) {
        pages_free(pages);
        return NULL;
    }
    pages->source = *source;
    pages->share = bytes;
    pages->count = count;
    for (size_t i = 0; i < count; i++)
        pages->queues[i].cpu = cpus[i];
    return pages;
}

static void drop_oldest(struct queue *queue)
{
    struct page *page = queue->oldest;

    queue->oldest = page->next;
    queue->bytes -= page->size;
    free(page);
}

void pages_free(struct pages *pages)
{
    if (!pages)
        return;
    for (size_t i = 0; i < pages->count; i++)
        while (pages->queues[i].oldest)
            drop_oldest(&pages->queues[i]);
    kbuffer_free(pages->parser);
    free(pages->scratch);
    free(pages);
}

/* Keeps only the part of the page in the scratch space that is in use. */
static int keep_page(struct pages *pages, struct queue *queue)
{
    size_t size = (size_t)kbuffer_start_of_data(pages->parser) +
                  (size_t)kbuffer_subbuffer_size(pages->parser);
    uint64_t missed =
        merge_count_lost(&pages->source, queue->cpu, pages->scratch, &queue->overruns);
    struct page *page = malloc(sizeof(*page) + size);

    if (!page)
        return -ENOMEM;
    *page =
        (struct page){ .nsec = kbuffer_timestamp(pages->parser), .missed = missed, .size = size };
    memcpy(page->bytes, pages->scratch, size);
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = page;
    queue->newest = page;
    queue->bytes += size;
    return 0;
}

int pages_pull(struct pages *pages, uint64_t until)
{
    const struct merge_source *source = &pages->source;

    for (struct queue *queue = pages->queues; queue < pages->queues + pages->count; queue++) {
        while (source->read(source->context, queue->cpu, pages->scratch) &&
               kbuffer_load_subbuffer(pages->parser, pages->scratch) == 0) {
            if (keep_page(pages, queue) < 0)
                return -ENOMEM;
            if (queue->newest->nsec > until)
                break;
        }
    }
    return 0;
}

static uint64_t count_records(struct pages *pages, const struct page *page)
{
    uint64_t count = 0;

    memcpy(pages->scratch, page->bytes, page->size);
    kbuffer_load_subbuffer(pages->parser, pages->scratch);
    for (void *data = kbuffer_read_event(pages->parser, NULL); data; count++)
        data = kbuffer_next_event(pages->parser, NULL);
    return count;
}

void pages_trim(struct pages *pages)
{
    for (struct queue *queue = pages->queues; queue < pages->queues + pages->count; queue++) {
        while (queue->oldest && queue->bytes - queue->oldest->size >= pages->share) {
            const struct page *page = queue->oldest;

            page->next->missed += page->missed + count_records(pages, page);
            drop_oldest(queue);
        }
    }
}

/* The merge reads a buffer's next page just before it gives that page's first record. */
static bool read_kept(void *context, int cpu, void *out)
{
    struct queue *queue = context;
    const struct page *page = queue->unread;

    (void)cpu;
    if (!page)
        return false;
    memcpy(out, page->bytes, page->size);
    queue->missed += page->missed;
    queue->unread = page->next;
    return true;
}

static uint64_t no_overruns(void *context, int cpu)
{
    (void)context, (void)cpu;
    return 0;
}

int pages_replay(struct pages *pages, uint64_t after, uint64_t until, struct stack_records *stacks,
                 pages_visit_fn *visit, void *context)
{
    struct merge *merge = merge_new();
    int code = merge ? 0 : -ENOMEM;

    for (size_t i = 0; i < pages->count && code == 0; i++) {
        struct queue *queue = &pages->queues[i];
        struct merge_source kept = { queue, read_kept, no_overruns, pages->source.page_size };

        queue->unread = queue->oldest;
        while (queue->unread && queue->unread->next && queue->unread->next->nsec <= after)
            queue->unread = queue->unread->next;
        queue->missed = 0;
        code = merge_add(merge, &kept, queue->cpu, queue);
    }
    if (code == 0)
        merge_begin(merge, until + MERGE_SLACK_NSEC, UINT64_MAX);
    for (const struct merge_record *next; code == 0 && (next = merge_next(merge));) {
        struct queue *queue = next->owner;
        struct merge_record record = *next;
        struct stack_sample stack = { 0 };

        record.missed = queue->missed;
        queue->missed = 0;
        bool is_event =
            !stacks || stack_records_take(stacks, merge, &record.data, &record.size, &stack);
        if (queue->missed) /* so what came next was another event's */
            stack = (struct stack_sample){ 0 };
        if (record.nsec > after && !visit(context, &record, is_event ? &stack : NULL))
            break;
    }
    merge_free(merge);
    return code;
}
