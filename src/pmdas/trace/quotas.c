#include "pmdas/trace/quotas.h"

#include "base/array.h"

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
    uint64_t contexts, streams, probes;
};

static void add_usage(struct usage *total, const struct usage *part)
{
    total->contexts += part->contexts;
    total->streams += part->streams;
    total->probes += part->probes;
}

/* Of the contexts other than the client's, and the streams other than one. */
static void measure(const struct agent *agent, const struct client *client,
                    const struct stream *but, struct usage *own, struct usage *all)
{
    *own = *all = (struct usage){ 0 };
    for (const struct client *each = agent->clients; each; each = each->hh.next) {
        struct usage its = { 0 };

        for (const struct stream *stream = each->streams; stream; stream = stream->next)
            if (stream != but && stream->name)
                its =
                    (struct usage){ each != client, its.streams + 1,
                                    its.probes + subscription_status(stream->subscription).probes };
        add_usage(all, &its);
        if (each->identity.uid == client->identity.uid)
            add_usage(own, &its);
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

int quotas_admit(struct agent *agent, const struct client *client, const struct stream *stream,
                 struct why *why)
{
    const struct config *config = &agent->config;
    struct usage own;
    struct usage all;

    measure(agent, client, stream, &own, &all);
    const struct {
        uint64_t used, most;
        const char *what, *whose, *setting;
    } limits[] = {
        { own.contexts, config->user_contexts, "contexts", "this user has", "user" },
        { all.contexts, config->all_contexts, "contexts", "there are", "all" },
        { own.streams, config->user_streams, "streams", "this user has", "user" },
        { all.streams, config->all_streams, "streams", "there are", "all" },
    };
    for (size_t i = 0; i < ARRAY_COUNT(limits); i++)
        if (limits[i].used >= limits[i].most)
            return why_set(why, -EDQUOT,
                           "%s %" PRIu64 " %s of events already; end one, or raise %s_%s in the "
                           "agent's configuration",
                           limits[i].whose, limits[i].used, limits[i].what, limits[i].setting,
                           limits[i].what);
    struct user_quota *quota = quota_of(agent, client->identity.uid);
    if (!quota)
        return why_no_memory(why);
    struct pipeline *pipeline = subscription_lock(stream->subscription);
    pipeline_charge(pipeline, &quota->share);
    pipeline_unlock(pipeline);
    return 0;
}

size_t quotas_probes_left(const struct agent *agent, const struct client *client,
                          const struct stream *stream)
{
    const struct config *config = &agent->config;
    struct usage own;
    struct usage all;

    measure(agent, client, stream, &own, &all);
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
