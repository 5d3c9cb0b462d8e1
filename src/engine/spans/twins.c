#include "engine/spans/twins.h"

enum { LOC_BITS = 16 };

static uint64_t mix(uint64_t hash, uint64_t number)
{
    hash = (hash ^ number) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* A time alone does not tell events apart, as the clock may be coarse.  A half that is a span is
 * known by the event that began it, since each clause lays out the rest in its own way. */
static uint64_t mix_half(uint64_t hash, const struct pmev_event *half, bool is_span)
{
    uint32_t place = is_span ? span_head(half).start_loc : 0;
    uint32_t size = is_span ? place >> LOC_BITS : half->size;
    const unsigned char *bytes = (const unsigned char *)half->data + (uint16_t)place;

    hash = mix(mix(hash, half->nsec), (uint64_t)half->cpu << 32 | (uint32_t)half->tid);
    for (uint32_t i = 0; i < size; i++)
        hash = mix(hash, bytes[i]);
    return hash;
}

bool twins_claim(uint64_t *given, const struct join *join, const struct pmev_event *start,
                 const struct pmev_event *end)
{
    uint64_t hash = mix_half(1, start, join->start_is_span);

    if (join->end)
        hash = mix_half(hash, end, join->end_is_span);
    for (const struct join *twin = join->twin; twin != join; twin = twin->twin)
        if (given[twin->twin_number] == hash && !plan_same_tool(&twin->rule, &join->rule))
            return false;
    given[join->twin_number] = hash;
    return true;
}
