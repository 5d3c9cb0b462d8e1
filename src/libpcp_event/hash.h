/* hash.h - uthash, made to leave an item out rather than exit when there is no memory. */
#ifndef PCP_EVENT_HASH_H
#define PCP_EVENT_HASH_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define HASH_WAS_ADDED(handle, item) ((item)->handle.tbl != NULL)

#endif
