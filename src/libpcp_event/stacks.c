/* stacks.c - a stack goes whole once, with a label, and after that as the label alone.
 *
 * The sender forgets all when what it has sent reaches a limit, and the receiver keeps the newest
 * up to that limit.  So the receiver has all that the sender thinks it has. */
#include "stacks.h"

#include "hash.h"
#include "seeded_hash.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#define LABEL_START "[stack "
#define LABEL_END "]\0#" /* no other string has a NUL in it, so none can pass for a label */
#define ID_DIGITS 16
#define LABEL_LENGTH (sizeof(LABEL_START) - 1 + ID_DIGITS + 1)
#define LABEL_SIZE (LABEL_LENGTH + 2)
#define STACK_LEAST (2 * LABEL_SIZE)

#define KEPT_MAX ((size_t)32 << 20)
#define STACK_OVERHEAD 1024 /* counted for each, which bounds their number too */
#define SENT_SLOTS (2 * KEPT_MAX / STACK_OVERHEAD)
#define RECORD_STACKS_MAX 4

struct received {
    uint64_t id;
    size_t size;
    UT_hash_handle hh;
    char text[];
};

struct labelled {
    uint64_t id;
    size_t size;
};

struct pmev_stacks {
    size_t kept;
    void *array; /* of PMEV_ARRAY_MAX bytes, once one has been rewritten */

    uint64_t seed;
    uint64_t *sent;                             /* their ids, by hash; 0 in a free slot */
    struct labelled pending[RECORD_STACKS_MAX]; /* the new ones in the record being packed */
    size_t npending, spared;
    char text[PMEV_TEXT_MAX + 1 + LABEL_SIZE];

    struct received *received; /* the oldest first */
    size_t unknown;
};

int pmev_stacks_new(struct pmev_stacks **out)
{
    struct pmev_stacks *stacks = calloc(1, sizeof(*stacks));

    if (!stacks)
        return -ENOMEM;
    if (getrandom(&stacks->seed, sizeof(stacks->seed), GRND_NONBLOCK) < 0)
        stacks->seed = hash_seed();
    *out = stacks;
    return 0;
}

static void forget_received(struct pmev_stacks *stacks, struct received *stack)
{
    HASH_DEL(stacks->received, stack); // NOLINT(clang-analyzer-*): it cannot follow uthash
    stacks->kept -= stack->size + STACK_OVERHEAD;
    free(stack);
}

void pmev_stacks_forget(struct pmev_stacks *stacks)
{
    while (stacks->received)
        forget_received(stacks, stacks->received); // NOLINT(clang-analyzer-unix.Malloc)
    free(stacks->sent);
    stacks->sent = NULL;
    stacks->kept = stacks->npending = stacks->spared = 0;
}

void pmev_stacks_free(struct pmev_stacks *stacks)
{
    if (stacks) {
        pmev_stacks_forget(stacks);
        free(stacks->array);
    }
    free(stacks);
}

bool stacks_are_in(const char *name)
{
    const char *last = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;

    return strcmp(last, "stack") == 0 || strcmp(last, "end_stack") == 0;
}

static uint64_t *sent_slot(const struct pmev_stacks *stacks, uint64_t id)
{
    size_t slot = id >> 1;

    while (stacks->sent[slot %= SENT_SLOTS] && stacks->sent[slot] != id)
        slot++;
    return &stacks->sent[slot];
}

static char *put_label(char *to, uint64_t id)
{
    to = mempcpy(to, LABEL_START, strlen(LABEL_START));
    for (int digit = ID_DIGITS - 1; digit >= 0; digit--)
        *to++ = "0123456789abcdef"[id >> 4 * digit & 0xf];
    return mempcpy(to, LABEL_END, sizeof(LABEL_END) - 1);
}

void stacks_shorten(struct pmev_stacks *stacks, struct bytes *text)
{
    char *to = stacks->text;

    if (text->size < STACK_LEAST || text->size > PMEV_TEXT_MAX ||
        (!stacks->sent && !(stacks->sent = calloc(SENT_SLOTS, sizeof(*stacks->sent)))))
        return;
    uint64_t id = hash_bytes(stacks->seed, text->data, text->size) | 1;
    if (*sent_slot(stacks, id)) {
        stacks->spared += text->size;
    } else if (stacks->npending < RECORD_STACKS_MAX && !memchr(text->data, '\0', text->size)) {
        stacks->pending[stacks->npending++] = (struct labelled){ id, text->size };
        to = mempcpy(to, text->data, text->size);
        *to++ = '\n';
    } else {
        return;
    }
    *text = (struct bytes){ stacks->text, (size_t)(put_label(to, id) - stacks->text) };
}

size_t pmev_stacks_settle(struct pmev_stacks *stacks, bool is_packed)
{
    size_t spared = is_packed ? stacks->spared : 0;

    for (size_t i = 0; is_packed && i < stacks->npending; i++) {
        *sent_slot(stacks, stacks->pending[i].id) = stacks->pending[i].id;
        stacks->kept += stacks->pending[i].size + STACK_OVERHEAD;
    }
    stacks->npending = stacks->spared = 0;
    /* The next record's own new stacks must not push out one that it refers to. */
    if (stacks->kept > KEPT_MAX - (size_t)RECORD_STACKS_MAX * (PMEV_TEXT_MAX + STACK_OVERHEAD))
        pmev_stacks_forget(stacks);
    return spared;
}

static int start_array(struct pmev_stacks *stacks, struct pmev_packer *packer)
{
    if (!stacks->array && !(stacks->array = malloc(PMEV_ARRAY_MAX)))
        return -ENOMEM;
    return pmev_packer_init(packer, stacks->array, PMEV_ARRAY_MAX);
}

/* Returns as pmev_cursor_record(). */
static int copy_head(struct pmev_cursor *cursor, struct pmev_packer *packer)
{
    struct pmev_record record;
    int code = pmev_cursor_record(cursor, &record);

    if (code <= 0)
        return code;
    uint64_t nsec = (uint64_t)record.sec * NSEC_PER_SEC + record.nsec;
    code = record.flags == PM_EVENT_FLAG_MISSED
               ? pmev_packer_missed(packer, nsec, (int32_t)record.missed)
               : pmev_packer_record(packer, nsec, record.flags);
    return code < 0 ? code : 1;
}

pmValueBlock *stacks_shorten_array(struct pmev_stacks *stacks, const pmValueSet *values,
                                   bool (*is_stack)(void *context, pmID pmid), void *context)
{
    struct pmev_cursor cursor;
    struct pmev_packer packer;
    struct pmev_param param;
    int code = start_array(stacks, &packer) ?: pmev_cursor_init(&cursor, values, 0);

    while (code >= 0 && (code = copy_head(&cursor, &packer)) > 0) {
        while (code >= 0 && (code = pmev_cursor_param(&cursor, &param)) > 0) {
            struct bytes text = { param.data, param.size };

            if (param.type == PM_TYPE_STRING && param.size >= STACK_LEAST &&
                is_stack(context, param.pmid))
                stacks_shorten(stacks, &text);
            param.data = text.data;
            param.size = (uint32_t)text.size;
            code = pmev_packer_param(&packer, &param);
        }
        pmev_stacks_settle(stacks, true);
    }
    if (code < 0)
        pmev_stacks_forget(stacks);
    return code < 0 ? NULL : pmev_packer_finish(&packer);
}

static bool may_be_labelled(const pmValueBlock *array)
{
    const char *at = (const char *)array, *end = at + array->vlen;

    for (; (at = memchr(at, *LABEL_START, (size_t)(end - at))); at++)
        if ((size_t)(end - at) >= LABEL_SIZE && memcmp(at, LABEL_START, strlen(LABEL_START)) == 0)
            return true;
    return false;
}

bool stacks_may_be_labelled(const pmValueSet *values)
{
    const pmValueBlock *array = values->vlist[0].value.pval;

    return values->numval == 1 && values->valfmt != PM_VAL_INSITU &&
           array->vtype == PM_TYPE_EVENT && may_be_labelled(array);
}

/* end is that of the parameter's bytes, which go on past its text if it has a label. */
static bool read_label(const struct pmev_param *param, const char *end, uint64_t *id)
{
    if (param->type != PM_TYPE_STRING || param->size < LABEL_LENGTH)
        return false;
    const char *label = param->data + param->size - LABEL_LENGTH;
    const char *digits = label + strlen(LABEL_START);
    if (end - label < (ptrdiff_t)LABEL_SIZE ||
        memcmp(digits + ID_DIGITS, LABEL_END, sizeof(LABEL_END) - 1) != 0 ||
        memcmp(label, LABEL_START, strlen(LABEL_START)) != 0)
        return false;
    *id = 0;
    for (int i = 0; i < ID_DIGITS; i++)
        *id = *id << 4 | (uint64_t)((digits[i] > '9' ? digits[i] + 9 : digits[i]) & 0xf);
    return true;
}

static unsigned hash_id(const struct pmev_stacks *stacks, uint64_t id)
{
    return (unsigned)hash_word(stacks->seed, id);
}

static struct received *find_received(const struct pmev_stacks *stacks, uint64_t id)
{
    struct received *stack;

    HASH_FIND_BYHASHVALUE(hh, stacks->received, &id, sizeof(id), hash_id(stacks, id), stack);
    return stack;
}

static int receive(struct pmev_stacks *stacks, uint64_t id, const char *text, size_t size)
{
    struct received *stack = find_received(stacks, id);

    if (stack)
        forget_received(stacks, stack);
    if (!(stack = malloc(sizeof(*stack) + size)))
        return -ENOMEM;
    *stack = (struct received){ .id = id, .size = size };
    memcpy(stack->text, text, size);
    // NOLINTNEXTLINE(clang-analyzer-*)
    HASH_ADD_BYHASHVALUE(hh, stacks->received, id, sizeof(id), hash_id(stacks, id), stack);
    if (!HASH_WAS_ADDED(hh, stack)) {
        free(stack);
        return -ENOMEM;
    }
    for (stacks->kept += size + STACK_OVERHEAD; stacks->kept > KEPT_MAX;)
        forget_received(stacks, stacks->received); // NOLINT(clang-analyzer-*)
    return 0;
}

static int restore_param(struct pmev_stacks *stacks, struct pmev_param *param, const char *end)
{
    uint64_t id;

    if (!read_label(param, end, &id))
        return 0;
    if (param->size > LABEL_LENGTH) {
        param->size -= LABEL_LENGTH + 1;
        return receive(stacks, id, param->data, param->size);
    }
    const struct received *stack = find_received(stacks, id);
    if (stack) {
        param->data = stack->text;
        param->size = (uint32_t)stack->size;
    }
    stacks->unknown += !stack;
    return 0;
}

bool stacks_may_be_whole(const char *bytes, size_t size)
{
    return memmem(bytes, size, "\n" LABEL_START, strlen("\n" LABEL_START)) != NULL;
}

void stacks_learn(struct pmev_stacks *stacks, const pmValueSet *values)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;
    uint64_t id;

    if (!stacks_may_be_labelled(values) || pmev_cursor_init(&cursor, values, 0) < 0)
        return;
    while (pmev_cursor_record(&cursor, &record) > 0)
        while (pmev_cursor_param(&cursor, &param) > 0)
            if (param.size > LABEL_LENGTH && read_label(&param, cursor.next, &id))
                receive(stacks, id, param.data, param.size - LABEL_LENGTH - 1);
}

int pmev_stacks_restore(struct pmev_stacks *stacks, const pmValueSet *values, pmValueSet *out)
{
    struct pmev_cursor cursor;
    struct pmev_packer packer;
    struct pmev_param param;

    stacks->unknown = 0;
    if (!stacks_may_be_labelled(values))
        return 0;
    int code = start_array(stacks, &packer) ?: pmev_cursor_init(&cursor, values, 0);
    while (code >= 0 && (code = copy_head(&cursor, &packer)) > 0)
        while (code >= 0 && (code = pmev_cursor_param(&cursor, &param)) > 0)
            code = restore_param(stacks, &param, cursor.next) ?: pmev_packer_param(&packer, &param);
    if (code < 0)
        return code;
    pmValue value = { values->vlist[0].inst, { .pval = pmev_packer_finish(&packer) } };
    *out = (pmValueSet){ values->pmid, 1, PM_VAL_SPTR, { value } };
    return 1;
}

size_t stacks_unknown(const struct pmev_stacks *stacks)
{
    return stacks->unknown;
}
