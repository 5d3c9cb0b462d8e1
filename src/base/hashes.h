/* hashes.h - what uthash leaves to its users. */
#ifndef KTRACE_BASE_HASHES_H
#define KTRACE_BASE_HASHES_H

#include <uthash.h>

/* Empties a table whose handle is hh, and gives each item to release. */
#define HASH_RELEASE(table, release)                                                               \
    do {                                                                                           \
        __typeof__(table) hash_item = (table);                                                     \
        HASH_CLEAR(hh, table);                                                                     \
        for (__typeof__(table) hash_next; hash_item; hash_item = hash_next) {                      \
            hash_next = hash_item->hh.next;                                                        \
            (release)(hash_item);                                                                  \
        }                                                                                          \
    } while (0)

#endif
