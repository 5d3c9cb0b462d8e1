/* A row's digests are together: those of its blocks, and then those of each larger size. */
#include "web/digests.h"

#include "base/array.h"
#include "web/totals.h"

#include <sys/param.h>

#define FAN 8

int digests_plan(struct digests *digests, struct tracks *tracks, const struct events *events,
                 const struct kinds *kinds)
{
    if (!digests->tally && !(digests->tally = calloc(1, sizeof(*digests->tally))))
        return -ENOMEM;
    *digests->tally = (struct tally){ events, kinds, .flames = FLAMES_ALL };
    for (struct track *track = tracks->table; track; track = track->hh.next) {
        for (struct row *row = track->rows; row < track->rows + track->nrows; row++) {
            if (row->count < DIGEST_BLOCK)
                continue;
            struct row **rows = grow(digests->rows, digests->nrows, sizeof(struct row *));
            if (!rows)
                return -ENOMEM;
            rows[digests->nrows++] = row;
            digests->rows = rows;
        }
    }
    return 0;
}

/* The largest digest that starts where the stretch does and lies within it, of those below a size.
 * start is the row's first.  Returns NULL if there is none. */
static const struct digest *largest(const struct digest *start, struct stretch stretch,
                                    uint64_t below, uint32_t *size)
{
    const struct digest *found = NULL;

    for (uint64_t each = DIGEST_BLOCK;
         start && each < below && stretch.first % each == 0 && stretch.first + each <= stretch.past;
         each *= FAN) {
        found = start + stretch.first / each;
        *size = (uint32_t)each;
        start += stretch.row->count / each;
    }
    return found;
}

static const struct digest *start_of(const struct digests *digests, const struct row *row)
{
    return row->digests ? &digests->list[row->digests - 1] : NULL;
}

/* reach is NULL unless it is wanted. */
static int add_up(const struct digests *digests, const struct digest *start, struct stretch rest,
                  uint64_t below, struct tally *tally, uint64_t *reach)
{
    int code = 0;

    for (uint32_t size; code == 0 && rest.first < rest.past; rest.first += size) {
        const struct digest *digest = largest(start, rest, below, &size);

        if (digest) {
            for (uint64_t i = digest->first; code == 0 && i < digest->past; i++)
                code = tally_share(tally, digests->shares[i]);
            if (reach)
                *reach = MAX(*reach, digest->reach);
            continue;
        }
        uint32_t id = rest.row->ids[rest.first];
        size = 1;
        code = tally_event(tally, id);
        if (reach)
            *reach = MAX(*reach, events_end(tally->events, id));
    }
    return code;
}

int digests_tally(const struct digests *digests, struct stretch stretch, struct tally *tally)
{
    return add_up(digests, start_of(digests, stretch.row), stretch, UINT64_MAX, tally, NULL);
}

uint32_t digests_skip_ended(const struct digests *digests, struct stretch stretch, uint64_t nsec)
{
    const struct digest *start = start_of(digests, stretch.row);
    uint32_t blocks = stretch.row->count / DIGEST_BLOCK, block = stretch.first / DIGEST_BLOCK;

    while (start && block < blocks && block * DIGEST_BLOCK < stretch.past &&
           start[block].reach <= nsec)
        block++;
    return MIN(MAX(block * DIGEST_BLOCK, stretch.first), stretch.past);
}

/* What the next digest of a row is of; nothing if it has them all. */
static struct stretch next_stretch(struct row *row, size_t made)
{
    for (uint64_t size = DIGEST_BLOCK; size <= row->count; size *= FAN) {
        if (made < row->count / size)
            return (struct stretch){ row, (uint32_t)(made * size),
                                     .past = (uint32_t)((made + 1) * size) };
        made -= row->count / size;
    }
    return (struct stretch){ .row = row };
}

static int add_digest(struct digests *digests, struct stretch stretch, struct spill *spill)
{
    struct tally *tally = digests->tally;
    struct digest digest = { .first = digests->nshares };
    int code = spill_reserve(spill, &digests->list_array, (digests->count + 1) * sizeof(digest));

    tally_restart(tally);
    if (code < 0 ||
        (code = add_up(digests, &digests->list[digests->row_start], stretch,
                       stretch.past - stretch.first, tally, &digest.reach)) < 0 ||
        (code = spill_reserve(spill, &digests->shares_array,
                              (digests->nshares + tally->nweighed) * sizeof(struct share))) < 0)
        return code;
    for (size_t i = 0; i < tally->nweighed; i++)
        digests->shares[digests->nshares++] = tally->shares[tally->weighed[i]];
    digest.past = digests->nshares;
    digests->list[digests->count++] = digest;
    return 0;
}

int digests_step(struct digests *digests, struct spill *spill)
{
    if (digests->next_row == digests->nrows) {
        if (digests->tally)
            tally_clear(digests->tally);
        return 0;
    }
    struct row *row = digests->rows[digests->next_row];
    struct stretch stretch = next_stretch(row, digests->count - digests->row_start);
    if (stretch.first == stretch.past) {
        row->digests = digests->row_start + 1;
        digests->row_start = digests->count;
        digests->next_row++;
        return 1;
    }
    totals_extend(row, digests->tally->events, stretch.past);
    return add_digest(digests, stretch, spill) ?: 1;
}

void digests_clear(struct digests *digests, struct spill *spill)
{
    spill_free(spill, &digests->list_array);
    spill_free(spill, &digests->shares_array);
    if (digests->tally)
        tally_clear(digests->tally);
    free(digests->tally);
    free(digests->rows);
    *digests = (struct digests){ 0 };
}
