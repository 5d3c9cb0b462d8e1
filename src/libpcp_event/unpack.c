/* unpack.c - pmUnpackEventRecords() and its kin, in one block and one pass.
 *
 * The block holds the list of results, a copy of the array, then each result with its value sets.
 * A packed parameter ends in a valid pmValueBlock, so values point into the copy. */
#include "anon.h"
#include "cursor.h"
#include "result.h"
#include "stock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Some programs free each result and then the list.  To let pmFreeResult() pass over ours, each
 * starts half way between two addresses that malloc() could return, behind a seal. */
#define BLOCK_ALIGNMENT 16
#define SEAL_SIZE sizeof(uint64_t)
#define SEAL_KEY 0x706d65765f726573

/* malloc() maps a block this large afresh each time, and page faults then outweigh the work. */
#define FRESH_BLOCK_SIZE ((size_t)32 << 20)
#define HUGE_PAGE_SIZE ((size_t)2 << 20)

struct arena {
    char *next;
    pmID flags_pmid, missed_pmid; /* 0 until needed, as finding them can cost a round trip */
};

HOT uint64_t seal_of(const void *result)
{
    return (uintptr_t)result ^ SEAL_KEY;
}

static bool is_in_arena(const void *result)
{
    uint64_t seal;

    if ((uintptr_t)result % BLOCK_ALIGNMENT != SEAL_SIZE)
        return false;
    memcpy(&seal, (const char *)result - SEAL_SIZE, sizeof(seal));
    return seal == seal_of(result);
}

HOT void *new_result(struct arena *arena, size_t sets)
{
    char *result = arena->next + -(uintptr_t)arena->next % BLOCK_ALIGNMENT + SEAL_SIZE;
    uint64_t seal = seal_of(result);

    memcpy(result - SEAL_SIZE, &seal, sizeof(seal));
    arena->next = result + result_size(sets);
    return result;
}

HOT pmValueSet *new_set(struct arena *arena, pmID pmid, int format)
{
    pmValueSet *set = (pmValueSet *)arena->next;

    arena->next += sizeof(*set);
    set->pmid = pmid;
    set->numval = 1;
    set->valfmt = format;
    set->vlist[0].inst = (int)PM_IN_NULL;
    return set;
}

HOT pmValueSet *new_word(struct arena *arena, pmID pmid, uint32_t word)
{
    pmValueSet *set = new_set(arena, pmid, PM_VAL_INSITU);

    set->vlist[0].value.lval = (int)word;
    return set;
}

HOT pmValueSet *new_value(struct arena *arena, const struct cursor_value *value)
{
    if (value->type <= PM_TYPE_U32)
        return new_word(arena, value->pmid, wire_load(value->bytes));

    pmValueSet *set = new_set(arena, value->pmid, PM_VAL_DPTR);
    char *block = (char *)value->bytes - WIRE_TAG_SIZE;
    uint32_t number_size = wire_number_size(value->type);

    if (unlikely(number_size > 0 && value->size > number_size))
        wire_store(block, wire_tag(value->type, number_size));
    set->vlist[0].value.pval = (pmValueBlock *)block;
    return set;
}

HOT pmID remembered_pmid(pmID *memory, unsigned item)
{
    if (unlikely(*memory == 0))
        *memory = anon_pmid(item);
    return *memory;
}

/* Returns NULL, with the error in the cursor, if the record is corrupt. */
HOT void *unpack_record(struct arena *arena, struct pmev_cursor *cursor, enum resolution resolution)
{
    struct pmev_record record = { 0 };
    struct cursor_value value = { 0 };

    if (cursor_next_record(cursor, &record) < 0)
        return NULL;
    bool gap = record.flags == PM_EVENT_FLAG_MISSED;
    uint32_t count = record.nparams + (record.flags != 0) + gap;
    void *result = new_result(arena, count);
    pmValueSet **sets = result_sets(result);

    /* As in libpcp, 32 bits of seconds are signed. */
    result_set_head(result, resolution,
                    resolution == MICROSECONDS ? (int32_t)record.sec : (time_t)record.sec,
                    record.nsec, (int)count);
    if (record.flags != 0)
        *sets++ = new_word(arena, remembered_pmid(&arena->flags_pmid, ANON_FLAGS), record.flags);
    if (gap)
        *sets++ = new_word(arena, remembered_pmid(&arena->missed_pmid, ANON_MISSED), record.missed);
    while (cursor->params_left > 0) {
        if (cursor_next_value(cursor, &value) < 0)
            return NULL;
        *sets++ = new_value(arena, &value);
    }
    return result;
}

/* Enough for the most parameters that the bytes could hold, even as a record claims them before
 * it is found corrupt.  Pages that go unused are never touched. */
static size_t results_size(size_t records, size_t bytes)
{
    size_t set_size = sizeof(pmValueSet *) + sizeof(pmValueSet);
    size_t most_params = bytes / WIRE_PARAM_HEAD;

    /* A record's head is as long as the two parameters that it can turn into. */
    _Static_assert(WIRE_RECORD_HEAD >= 2 * WIRE_PARAM_HEAD, "flags and a count must fit");
    return records * (BLOCK_ALIGNMENT + SEAL_SIZE + result_size(0)) + most_params * set_size;
}

static void *new_block(size_t size)
{
    char *block = malloc(size);

    if (block && size >= FRESH_BLOCK_SIZE) {
        size_t lead = -(uintptr_t)block % HUGE_PAGE_SIZE;
        madvise(block + lead, (size - lead) & ~(HUGE_PAGE_SIZE - 1), MADV_HUGEPAGE);
    }
    return block;
}

HOT int unpack_all(struct pmev_cursor start, enum resolution resolution, void ***out)
{
    int records = (int)start.records_left;
    int type = start.type;
    size_t bytes = (size_t)(start.end - start.next);
    size_t list_size = ((size_t)records + 1) * sizeof(void *);
    void **list = (void **)new_block(list_size + bytes + results_size((size_t)records, bytes));
    if (!list)
        return -ENOMEM;
    char *copy = memcpy((char *)list + list_size, start.next, bytes);
    struct arena arena = { .next = copy + bytes };
    /* A cursor whose address is given to no one can stay in registers. */
    struct pmev_cursor cursor = {
        .next = copy, .end = copy + bytes, .records_left = (uint32_t)records, .type = type
    };

    for (int i = 0; i < records; i++) {
        list[i] = unpack_record(&arena, &cursor, resolution);
        if (!list[i]) {
            free((void *)list);
            return cursor.error;
        }
    }
    list[records] = NULL;
    *out = list;
    return records;
}

/* Pages of the buffer that go unused are never touched. */
static int unpack_dense(struct pmev_cursor *cursor, void ***out)
{
    pmValueSet expanded = { .numval = 1, .valfmt = PM_VAL_SPTR };
    struct pmev_packer packer;
    void *buffer = malloc(PMEV_ARRAY_MAX);
    int status = buffer ? pmev_packer_init(&packer, buffer, PMEV_ARRAY_MAX) : -ENOMEM;

    while (status >= 0 && (status = pmev_packer_copy(&packer, cursor)) > 0)
        continue;
    if (status == 0) {
        expanded.vlist[0].value.pval = pmev_packer_finish(&packer);
        pmev_cursor_init(cursor, &expanded, 0);
        status = unpack_all(*cursor, MICROSECONDS, out);
    }
    free(buffer);
    return status;
}

HOT int unpack(const pmValueSet *values, int index, enum resolution resolution, void ***out)
{
    int type = resolution == MICROSECONDS ? PM_TYPE_EVENT : PM_TYPE_HIGHRES_EVENT;
    struct pmev_cursor start;
    int records = pmev_cursor_init(&start, values, index);

    *out = NULL;
    if (start.type != 0 && start.type != type)
        return PM_ERR_TYPE;
    if (records <= 0)
        return records;
    return start.dense ? unpack_dense(&start, out) : unpack_all(start, resolution, out);
}

int pmUnpackEventRecords(pmValueSet *values, int index, pmLowResResult ***results)
{
    return unpack(values, index, MICROSECONDS, (void ***)results);
}

int pmUnpackHighResEventRecords(pmValueSet *values, int index, pmHighResResult ***results)
{
    return unpack(values, index, NANOSECONDS, (void ***)results);
}

void pmFreeEventResult(pmLowResResult **results)
{
    free((void *)results);
}

void pmFreeHighResEventResult(pmHighResResult **results)
{
    free((void *)results);
}

void pmFreeLowResResult(pmLowResResult *result)
{
    if (!is_in_arena(result))
        stock()->pmFreeLowResResult(result);
}

void pmFreeHighResResult(pmHighResResult *result)
{
    if (!is_in_arena(result))
        stock()->pmFreeHighResResult(result);
}
