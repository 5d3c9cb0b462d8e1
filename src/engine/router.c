#include "engine/router.h"

#include "engine/producer.h"
#include "engine/route_index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

enum { FEW_ROUTES = 3 }; /* are quicker to try one by one */

struct route_list {
    struct route *routes;
    size_t count;
    struct route_index *index; /* NULL if they are few, or there was no memory */
};

struct member {
    struct pipeline *pipeline;
    size_t routes;
    UT_hash_handle hh;
};

struct router {
    struct route_list *by_probe;
    size_t nprobes;
    struct member *members;
    struct producer *producer; /* or NULL */
};

struct router *router_new(void)
{
    return calloc(1, sizeof(struct router));
}

void router_set_producer(struct router *router, struct producer *producer)
{
    router->producer = producer;
}

void router_free(struct router *router)
{
    if (!router)
        return;
    struct member *member = router->members;
    HASH_CLEAR(hh, router->members);
    for (struct member *next; member; member = next) {
        next = member->hh.next;
        free(member);
    }
    for (size_t i = 0; i < router->nprobes; i++) {
        free(router->by_probe[i].routes);
        route_index_free(router->by_probe[i].index);
    }
    free(router->by_probe);
    free(router);
}

static struct route_list *list_for(struct router *router, uint32_t probe)
{
    if (probe >= router->nprobes) {
        size_t count = (size_t)probe + 256;
        struct route_list *lists = reallocarray(router->by_probe, count, sizeof(*lists));
        if (!lists)
            return NULL;
        memset(lists + router->nprobes, 0, (count - router->nprobes) * sizeof(*lists));
        router->by_probe = lists;
        router->nprobes = count;
    }
    return &router->by_probe[probe];
}

static void reindex(struct route_list *list)
{
    route_index_free(list->index);
    list->index = list->count > FEW_ROUTES ? route_index_new(list->routes, list->count) : NULL;
}

int router_add(struct router *router, struct pipeline *pipeline, const struct rule *rules)
{
    struct route_list *list = list_for(router, rules->probe->id);
    struct route *routes = list ? reallocarray(list->routes, list->count + 1, sizeof(*routes)) : 0;
    struct member *member;

    if (!routes)
        return -ENOMEM;
    list->routes = routes;
    HASH_FIND_PTR(router->members, &pipeline, member);
    if (!member) {
        if (!(member = calloc(1, sizeof(*member))))
            return -ENOMEM;
        member->pipeline = pipeline;
        HASH_ADD_PTR(router->members, pipeline, member);
    }
    member->routes++;
    routes[list->count++] = (struct route){ pipeline, rules };
    reindex(list);
    return 0;
}

void router_remove(struct router *router, const struct pipeline *pipeline, const struct rule *rules)
{
    struct member *member;

    HASH_FIND_PTR(router->members, &pipeline, member);
    if (!member || rules->probe->id >= router->nprobes)
        return;
    struct route_list *list = &router->by_probe[rules->probe->id];
    for (size_t i = 0; i < list->count; i++) {
        if (list->routes[i].pipeline == pipeline && list->routes[i].rules == rules) {
            list->routes[i] = list->routes[--list->count];
            reindex(list);
            if (--member->routes == 0) {
                HASH_DEL(router->members, member);
                free(member);
            }
            return;
        }
    }
}

static void remove_all(struct router *router, uint32_t probe)
{
    while (probe < router->nprobes && router->by_probe[probe].count) {
        struct route route = router->by_probe[probe].routes[0];
        router_remove(router, route.pipeline, route.rules);
    }
}

int router_move(struct router *from, struct router *to, uint32_t probe)
{
    int code = 0;

    for (size_t i = 0; code == 0 && probe < from->nprobes && i < from->by_probe[probe].count; i++) {
        const struct route *route = &from->by_probe[probe].routes[i];
        code = router_add(to, route->pipeline, route->rules);
    }
    remove_all(code < 0 ? to : from, probe);
    return code;
}

const struct probe *router_probe(const struct router *router, uint32_t probe)
{
    if (probe >= router->nprobes || !router->by_probe[probe].count)
        return NULL;
    return router->by_probe[probe].routes->rules->probe;
}

void router_deliver(const struct router *router, uint32_t probe, const struct pmev_event *event)
{
    if (probe >= router->nprobes)
        return;
    const struct route_list *list = &router->by_probe[probe];
    /* The index would trust what is not known of the task. */
    if (list->index && !(router->producer && router->producer->unsure)) {
        route_index_deliver(list->index, router->producer, event);
        return;
    }
    for (size_t i = 0; i < list->count; i++)
        pipeline_offer_from(router->producer, list->routes[i].pipeline, list->routes[i].rules,
                            event);
}

static struct pipeline *claimed(const struct router *router, struct pipeline *pipeline)
{
    producer_claim(router->producer, pipeline_client(pipeline));
    return pipeline;
}

void router_lose(const struct router *router, uint64_t nsec, uint64_t count)
{
    for (const struct member *member = router->members; member; member = member->hh.next)
        pipeline_lose(claimed(router, member->pipeline), RING_OVERRUN, nsec, count);
}

void router_blind(const struct router *router, uint64_t nsec)
{
    for (const struct member *member = router->members; member; member = member->hh.next)
        pipeline_blind(claimed(router, member->pipeline), nsec);
}

void router_lose_probe(const struct router *router, uint32_t probe, uint64_t nsec, uint64_t count)
{
    for (size_t i = 0; probe < router->nprobes && i < router->by_probe[probe].count; i++)
        pipeline_lose(claimed(router, router->by_probe[probe].routes[i].pipeline), RING_OVERRUN,
                      nsec, count);
}
