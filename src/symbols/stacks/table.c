#include "symbols/stacks/table.h"

#include "libpcp_event/seeded_hash.h"
#include "schema/frame.h"

#include <pthread.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

struct line {
    uint64_t hash;
    uint32_t users, length;
    UT_hash_handle hh;
    char text[];
};

struct stack {
    uint64_t id;
    size_t count;
    UT_hash_handle hh;
    struct stack *prev, *next;
    struct line *frames[];
};

struct stack_table {
    pthread_mutex_t lock;
    uint64_t seed;
    size_t budget, bytes;
    _Atomic size_t *memory;
    struct line *frames;
    struct stack *stacks, *by_use; /* the oldest is first */
};

struct stack_table *stack_table_new(size_t budget, _Atomic size_t *memory)
{
    struct stack_table *table = malloc(sizeof(*table));

    if (table)
        *table = (struct stack_table){ .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .seed = hash_seed(),
                                       .budget = budget,
                                       .memory = memory };
    return table;
}

static void *take_memory(struct stack_table *table, size_t size)
{
    void *item = calloc(1, size);

    table->bytes += item ? size : 0;
    *table->memory += item ? size : 0;
    return item;
}

static void give_memory(struct stack_table *table, void *item, size_t size)
{
    table->bytes -= size;
    *table->memory -= size;
    free(item);
}

static size_t stack_bytes(size_t count)
{
    return sizeof(struct stack) + count * sizeof(struct line *);
}

static void forget(struct stack_table *table, struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        struct line *frame = stack->frames[i];

        if (frame && --frame->users == 0) {
            HASH_DEL(table->frames, frame); // NOLINT(clang-analyzer-*): it cannot follow uthash
            give_memory(table, frame, sizeof(*frame) + frame->length);
        }
    }
    HASH_DEL(table->stacks, stack); // NOLINT(clang-analyzer-*)
    DL_DELETE(table->by_use, stack);
    give_memory(table, stack, stack_bytes(stack->count));
}

void stack_table_clear(struct stack_table *table)
{
    pthread_mutex_lock(&table->lock);
    while (table->by_use)
        forget(table, table->by_use); // NOLINT(clang-analyzer-unix.Malloc)
    pthread_mutex_unlock(&table->lock);
}

void stack_table_free(struct stack_table *table)
{
    if (table)
        stack_table_clear(table);
    free(table);
}

static struct stack *use(struct stack_table *table, uint64_t id)
{
    struct stack *stack;

    HASH_FIND_BYHASHVALUE(hh, table->stacks, &id, sizeof(id), (unsigned)id, stack);
    if (stack && stack->next) {
        DL_DELETE(table->by_use, stack);
        DL_APPEND(table->by_use, stack);
    }
    return stack;
}

static struct line *hold_frame(struct stack_table *table, const char *text, size_t length)
{
    uint64_t hash = hash_bytes(table->seed, text, length);
    struct line *frame;

    HASH_FIND_BYHASHVALUE(hh, table->frames, &hash, sizeof(hash), (unsigned)hash, frame);
    if (!frame && (frame = take_memory(table, sizeof(*frame) + length))) {
        frame->hash = hash;
        frame->length = (uint32_t)length;
        memcpy(frame->text, text, length);
        HASH_ADD_BYHASHVALUE(hh, table->frames, hash, sizeof(hash), (unsigned)hash, frame);
    }
    if (frame)
        frame->users++;
    return frame;
}

static bool insert(struct stack_table *table, uint64_t id, const char *text, const char *end)
{
    size_t count = 1;

    for (const char *at = text; (at = memchr(at, '\n', end - at)); at++)
        count++;
    struct stack *stack = take_memory(table, stack_bytes(count));
    if (!stack)
        return false;
    stack->id = id;
    stack->count = count;
    HASH_ADD_BYHASHVALUE(hh, table->stacks, id, sizeof(id), (unsigned)id, stack);
    DL_APPEND(table->by_use, stack);
    for (size_t i = 0; i < count; i++) {
        const char *line_end = memchr(text, '\n', end - text) ?: end;

        if (!(stack->frames[i] = hold_frame(table, text, line_end - text))) {
            forget(table, stack);
            return false;
        }
        text = line_end + 1;
    }
    while (table->bytes > table->budget && table->by_use != stack)
        forget(table, table->by_use); // NOLINT(clang-analyzer-unix.Malloc)
    return true;
}

uint64_t stack_table_add(struct stack_table *table, const char *text, size_t length)
{
    uint64_t id = hash_bytes(table->seed, text, length) | 1ULL << 63;

    if (length == 0)
        return STACK_EMPTY;
    pthread_mutex_lock(&table->lock);
    bool held = use(table, id) || insert(table, id, text, text + length);
    pthread_mutex_unlock(&table->lock);
    return held ? id : STACK_UNNAMED;
}

bool stack_table_touch(struct stack_table *table, uint64_t id)
{
    pthread_mutex_lock(&table->lock);
    bool held = id < STACK_FIXED_IDS || use(table, id);
    pthread_mutex_unlock(&table->lock);
    return held;
}

/* Always leaves room to say that the rest was cut.  Returns false once it has said so. */
static bool put_line(char *text, size_t *length, size_t size, const char *line, size_t line_length)
{
    bool fits = *length + 1 + line_length + sizeof(FRAME_CUT) <= size;

    if (*length + sizeof(FRAME_CUT) > size)
        return false;
    if (*length)
        text[(*length)++] = '\n';
    if (!fits) {
        line = FRAME_CUT;
        line_length = strlen(FRAME_CUT);
    }
    memcpy(text + *length, line, line_length);
    *length += line_length;
    return fits;
}

size_t stack_table_append(struct stack_table *table, uint64_t id, char *text, size_t length,
                          size_t size)
{
    static const char *const marks[STACK_FIXED_IDS] = {
        [STACK_UNNAMED] = FRAME_UNNAMED, [STACK_UNTAKEN] = FRAME_INCOMPLETE
    };
    const char *lack = id < STACK_FIXED_IDS ? marks[id] : FRAME_FORGOTTEN;

    if (id == STACK_EMPTY)
        return length;
    pthread_mutex_lock(&table->lock);
    const struct stack *stack = use(table, id);
    for (size_t i = 0; stack && i < stack->count; i++)
        if (!put_line(text, &length, size, stack->frames[i]->text, stack->frames[i]->length))
            break;
    pthread_mutex_unlock(&table->lock);
    if (!stack)
        put_line(text, &length, size, lack, strlen(lack));
    return length;
}
