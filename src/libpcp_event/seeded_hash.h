/* seeded_hash.h - 64-bit hashes that stand for what was hashed.
 * Start from a secret seed, so that a traced program cannot choose what collides. */
#ifndef PCP_EVENT_SEEDED_HASH_H
#define PCP_EVENT_SEEDED_HASH_H

#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;

    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    uint64_t word, tail = 0;
    size_t at = 0;

    for (; at + sizeof(word) <= size; at += sizeof(word)) {
        memcpy(&word, (const char *)bytes + at, sizeof(word));
        hash = hash_word(hash, word);
    }
    if (at < size)
        memcpy(&tail, (const char *)bytes + at, size - at);
    return hash_word(hash_word(hash, tail), size);
}

/* The same throughout one process. */
static inline uint64_t hash_seed(void)
{
    return hash_bytes(0, (const void *)getauxval(AT_RANDOM), 16);
}

#endif
