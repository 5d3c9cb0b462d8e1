/* arm64.c - every instruction is one word, so a few masks find those that change the flow. */
#include "base/array.h"
#include "symbols/code/decoders.h"

#include <string.h>

#define ADD_MASK 0xff000000 /* of two 64-bit registers */
#define ADD 0x8b000000

static const struct form {
    uint32_t mask, bits;
    enum flow flow;
    uint8_t offset_at, offset_width; /* the distance to its target, in words */
} forms[] = {
    { 0xfffffc1f, 0xd65f0000, FLOW_RETURN, 0, 0 },
    { 0xfffffbff, 0xd65f0bff, FLOW_RETURN, 0, 0 }, /* retaa, retab */
    { 0xfc000000, 0x14000000, FLOW_JUMP, 0, 26 },
    { 0xfc000000, 0x94000000, FLOW_CALL, 0, 26 },
    { 0xff000000, 0x54000000, FLOW_BRANCH, 5, 19 },
    { 0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19 }, /* cbz, cbnz */
    { 0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14 }, /* tbz, tbnz */
    { 0xfefff000, 0xd61f0000, FLOW_INDIRECT_JUMP, 0, 0 },
    { 0xfefff000, 0xd63f0000, FLOW_INDIRECT_CALL, 0, 0 },
    { 0xffe0001f, 0xd4200000, FLOW_TRAP, 0, 0 },
    { 0xffff0000, 0x00000000, FLOW_TRAP, 0, 0 },
    { 0xffffffff, 0xd503201f, FLOW_PADDING, 0, 0 },
};

static uint64_t target_of(const struct form *form, uint32_t word, uint64_t address)
{
    uint64_t sign = UINT64_C(1) << (form->offset_width - 1);
    uint64_t words = word >> form->offset_at & (2 * sign - 1);

    return address + sizeof(word) * ((words ^ sign) - sign);
}

bool arm64_decode(struct decoder *decoder, const uint8_t *bytes, size_t size,
                  struct instruction *out)
{
    uint32_t word;

    if (size < sizeof(word))
        return false;
    memcpy(&word, bytes, sizeof(word));
    out->size = sizeof(word);
    /* The kernel emulates a probed return here, so its return probes would save nothing. */
    out->is_unruly = true;
    for (const struct form *form = forms; form < forms + ARRAY_COUNT(forms); form++) {
        if ((word & form->mask) != form->bits)
            continue;
        out->flow = form->flow;
        if (form->offset_width)
            out->target = target_of(form, word, out->address);
    }
    out->is_relative = out->flow == FLOW_INDIRECT_JUMP && (decoder->sums >> (word >> 5 & 31) & 1);
    decoder->sums = (word & ADD_MASK) == ADD ? 1U << (word & 31) : 0;
    return true;
}
