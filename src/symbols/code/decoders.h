/* decoders.h - the part of decoder.h that each processor has for itself. */
#ifndef KTRACE_SYMBOLS_CODE_DECODERS_H
#define KTRACE_SYMBOLS_CODE_DECODERS_H

#include "symbols/code/capstone.h"
#include "symbols/code/decoder.h"

struct decoder {
    int machine;
    const struct capstone_calls *calls;
    csh capstone;
    cs_insn *decoded;
    uint32_t sums;    /* a bit for each general register that holds the sum of two others */
    uint32_t entries; /* and for each that holds an entry of a table, on arm64 */
};

/* out has its address, and is otherwise zero. */
bool x86_decode(struct decoder *decoder, const uint8_t *bytes, size_t size,
                struct instruction *out);
bool arm64_decode(struct decoder *decoder, const uint8_t *bytes, size_t size,
                  struct instruction *out);

#endif
