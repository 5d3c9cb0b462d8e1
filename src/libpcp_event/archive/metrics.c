/* metrics.c - the table of an archive's metrics. */
#include "libpcp_event/archive/metrics.h"

#include "libpcp_event/archive/result.h"
#include "libpcp_event/seeded_hash.h"

#include <stdlib.h>

#define NAME_MAX_LENGTH 1023

/* Each value set of each result is looked up, and uthash's own hash would be most of that. */
static unsigned hash_pmid(pmID pmid)
{
    return (unsigned)hash_word(0, pmid);
}

struct known *known_find(struct known *table, pmID pmid)
{
    struct known *known;

    HASH_FIND_BYHASHVALUE(hh, table, &pmid, sizeof(pmid), hash_pmid(pmid), known);
    return known;
}

struct known *known_add(struct known **table, const char *name, size_t length, const pmDesc *desc)
{
    struct known *known = calloc(1, sizeof(*known) + length + 1);

    if (!known)
        return NULL;
    known->metric.name = memcpy(known + 1, name, length);
    known->metric.desc = *desc;
    HASH_ADD_BYHASHVALUE(hh, *table, metric.desc.pmid, sizeof(pmID), hash_pmid(desc->pmid), known);
    if (HASH_WAS_ADDED(hh, known))
        return known;
    free(known);
    return NULL;
}

void known_free_all(struct known **table)
{
    struct known *known = *table;

    HASH_CLEAR(hh, *table);
    for (struct known *next; known; known = next) {
        next = known->hh.next;
        free((char *)known->metric.summary);
        free((char *)known->metric.help);
        free(known);
    }
}

bool known_is_name(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (name[i] == '\0' ||
            (name[i] == '.' && (i == 0 || i + 1 == length || name[i + 1] == '.')))
            return false;
    return length > 0 && length <= NAME_MAX_LENGTH;
}

bool known_fits(const struct known *known, const pmValueSet *set)
{
    int type = known->metric.desc.type;
    int held = result_block_type(set);

    if (set->numval <= 0 || held == type)
        return true;
    if (held == PM_TYPE_UNKNOWN)
        return type == PM_TYPE_32 || type == PM_TYPE_U32 || type == PM_TYPE_FLOAT;
    /* Some agents label a block loosely. */
    return wire_is_param_type(type) && wire_is_param_type(held) &&
           wire_number_size(type) <= wire_number_size(held);
}
