/* arm64.c - every instruction is one word, so a few masks find those that change the flow. */
#include "base/array.h"
#include "symbols/code/decoders.h"

#include <string.h>

#define ADD_MASK 0xff000000 /* of two 64-bit registers */
#define ADD 0x8b000000
#define LOAD_INDEXED_MASK 0xffe0fc00 /* ldr xT, [xN, xM, lsl #3] */
#define LOAD_INDEXED 0xf8607800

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
    { 0xffffff3f, 0xd503241f, FLOW_PADDING, 0, 0 }, /* bti */
};

struct pattern {
    uint32_t mask, bits;
};

/* The kernel can neither step these nor emulate them. */
static const struct pattern unprobeable[] = {
    { 0x3f800000, 0x08000000 }, /* exclusive loads and stores */
    { 0x3b000000, 0x18000000 }, /* loads of literals */
    { 0xff000000, 0xd4000000 }, /* svc, brk */
    { 0xfe1ff800, 0xd61f0800 }, /* retaa, braa and the like */
    { 0xffffff9f, 0xd503239f }, /* autiasp and the like */
    { 0xfff00000, 0xd5100000 }, /* msr */
};

/* A stub in the procedure linkage table. */
static const struct pattern stub[] = {
    { 0x9f00001f, 0x90000010 }, /* adrp x16, PAGE */
    { 0xffc003ff, 0xf9400211 }, /* ldr x17, [x16, OFFSET] */
    { 0xffc003ff, 0x91000210 }, /* add x16, x16, OFFSET */
    { 0xffffffff, 0xd61f0220 }, /* br x17 */
};

uint64_t arm64_page(uint32_t word, uint64_t address)
{
    uint64_t sign = UINT64_C(1) << 20, pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);

    return ((address >> 12) + ((pages ^ sign) - sign)) << 12;
}

/* The whole stub counts as one jump through a pointer, which is what it is on x86-64. */
static bool decode_stub(const uint8_t *bytes, size_t size, struct instruction *out)
{
    uint32_t words[ARRAY_COUNT(stub)];

    if (size < sizeof(words))
        return false;
    memcpy(words, bytes, sizeof(words));
    for (size_t i = 0; i < ARRAY_COUNT(stub); i++)
        if ((words[i] & stub[i].mask) != stub[i].bits)
            return false;
    out->size = sizeof(words);
    out->flow = FLOW_INDIRECT_JUMP;
    out->target = arm64_page(words[0], out->address) + (words[2] >> 10 & 0xfff);
    return true;
}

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
    if (decode_stub(bytes, size, out))
        return true;
    for (size_t i = 0; i < ARRAY_COUNT(unprobeable); i++)
        out->is_unprobeable |= (word & unprobeable[i].mask) == unprobeable[i].bits;
    for (const struct form *form = forms; form < forms + ARRAY_COUNT(forms); form++) {
        if ((word & form->mask) != form->bits)
            continue;
        out->flow = form->flow;
        if (form->offset_width)
            out->target = target_of(form, word, out->address);
    }
    uint32_t through = out->flow == FLOW_INDIRECT_JUMP ? 1U << (word >> 5 & 31) : 0;
    out->is_relative = decoder->sums & through;
    out->is_indexed = decoder->entries & through;
    decoder->sums = (word & ADD_MASK) == ADD ? 1U << (word & 31) : 0;
    decoder->entries = (word & LOAD_INDEXED_MASK) == LOAD_INDEXED ? 1U << (word & 31) : 0;
    return true;
}
