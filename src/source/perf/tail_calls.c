#include "source/perf/tail_calls.h"

#include <stdlib.h>
#include <uthash.h>

#define IN_PROGRESS_MAX 262144
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* arm64 may sign the rest */

/* A call that an exception has ended stays here, but another from the same frame and the same
 * caller is of the same function. */
struct tail_call {
    struct tail_key {
        struct user_frame frame;
        uint64_t pid, caller;
    } key;
    UT_hash_handle hh;
};

static void forget(struct tail_calls *calls, struct tail_call *call)
{
    HASH_DEL(calls->in_progress, call); // NOLINT(clang-analyzer-*): it cannot follow uthash
    free(call);
}

void tail_calls_clear(struct tail_calls *calls)
{
    while (calls->in_progress)
        forget(calls, calls->in_progress); // NOLINT(clang-analyzer-*): as above
}

static enum tail_verdict enter(struct tail_calls *calls, const struct tail_key *key)
{
    struct tail_call *call = malloc(sizeof(*call));

    if (!call)
        return TAIL_MISSED;
    call->key = *key;
    HASH_ADD(hh, calls->in_progress, key, sizeof(*key), call);
    if (HASH_COUNT(calls->in_progress) <= IN_PROGRESS_MAX)
        return TAIL_NO_EVENT;
    forget(calls, calls->in_progress);
    return TAIL_MISSED;
}

enum tail_verdict tail_calls_judge(struct tail_calls *calls, int pid,
                                   const struct pmev_event *event)
{
    struct tail_key key = { user_frame_read(&calls->fields, event), (uint64_t)pid, 0 };
    struct tail_call *call;
    uint64_t site;

    if (event->size < calls->fields.size)
        return TAIL_MISSED;
    memcpy(&site, (const char *)event->data + calls->fields.site, sizeof(site));
    memcpy(&key.caller, (const char *)event->data + calls->fields.caller, sizeof(key.caller));
    key.caller &= ADDRESS_MASK;
    HASH_FIND(hh, calls->in_progress, &key, sizeof(key), call);
    if (site == CALL_SITE_ENTRY)
        return call ? TAIL_NO_EVENT : enter(calls, &key);
    if (!call)
        return site == CALL_SITE_RETURN ? TAIL_RETURNED : TAIL_NO_EVENT;
    forget(calls, call);
    return site == CALL_SITE_UNSEEN_RETURN ? TAIL_MISSED : TAIL_RETURNED;
}
