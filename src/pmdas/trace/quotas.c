#include "pmdas/trace/quotas.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <utlist.h>

struct user_quota {
    uid_t uid;
    struct ring_share share;
    struct user_quota *next;
};

struct usage {
    uint64_t streams, probes;
};

static uint64_t probes_of(const struct stream *stream)
{
    return stream->feed->demand ? stream->feed->demand->plan->nrules : 0;
}

/* Of the streams other than one. */
static void measure(const struct agent *agent, uid_t uid, const struct stream *but,
                    struct usage *own, struct usage *all)
{
    *own = *all = (struct usage){ 0 };
    for (const struct client *each = agent->clients; each; each = each->hh.next) {
        for (const struct stream *stream = each->streams; stream; stream = stream->next) {
            if (stream == but || !stream->name)
                continue;
            all->streams++;
            all->probes += probes_of(stream);
            own->streams += each->identity.uid == uid;
            own->probes += each->identity.uid == uid ? probes_of(stream) : 0;
        }
    }
}

static struct user_quota *quota_of(struct agent *agent, uid_t uid)
{
    struct user_quota *quota;

    LL_SEARCH_SCALAR(agent->quotas, quota, uid, uid);
    if (!quota && (quota = calloc(1, sizeof(*quota)))) {
        quota->uid = uid;
        quota->share.budget = agent->config.user_memory;
        LL_PREPEND(agent->quotas, quota);
    }
    return quota;
}

int quotas_admit(struct agent *agent, uid_t uid, const struct stream *stream, struct why *why)
{
    struct usage own;
    struct usage all;

    measure(agent, uid, stream, &own, &all);
    if (own.streams >= agent->config.user_streams)
        return why_set(why, -EDQUOT,
                       "user %u reads %" PRIu64 " streams already; end one, or raise "
                       "user_streams in the agent's configuration",
                       uid, own.streams);
    if (all.streams >= agent->config.all_streams)
        return why_set(why, -EDQUOT,
                       "%" PRIu64 " streams are being read already; end one, or raise "
                       "all_streams in the agent's configuration",
                       all.streams);
    struct user_quota *quota = quota_of(agent, uid);
    if (!quota)
        return why_no_memory(why);
    subscription_charge(stream->feed->subscription, &quota->share);
    return 0;
}

size_t quotas_probes_left(const struct agent *agent, uid_t uid, const struct stream *stream)
{
    const struct config *config = &agent->config;
    struct usage own;
    struct usage all;

    measure(agent, uid, stream, &own, &all);
    return MIN(config->user_probes - MIN(own.probes, config->user_probes),
               config->all_probes - MIN(all.probes, config->all_probes));
}

void quotas_clear(struct agent *agent)
{
    for (struct user_quota *quota; (quota = agent->quotas);) {
        agent->quotas = quota->next;
        free(quota);
    }
}
