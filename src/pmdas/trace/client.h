/* client.h - one PMAPI context.  pmcd reuses their numbers at once, so nothing of one is kept
 * past its end. */
#ifndef KTRACE_CLIENT_H
#define KTRACE_CLIENT_H

#include "pmdas/trace/access.h"
#include "pmdas/trace/agent.h"

#include <uthash.h>

#define CLIENT_CONTAINER_SIZE 1024

struct request;

struct client {
    int context;
    struct identity identity;
    bool confined; /* it has named a container */
    char container[CLIENT_CONTAINER_SIZE];
    bool has_browsed;         /* it has listed a subtree */
    uint64_t objects_fetched; /* a bit for each metric of trace.objects */
    struct stream *streams;
    struct shared *functions; /* those that it has chosen, or NULL */
    struct why error;
    bool denial_logged;
    struct subscription *check; /* until it is done */
    char *checked, *plan;
    struct subscription *listing;
    size_t listed; /* bytes of it that have been fetched */
    bool walked;   /* it has listed the whole of one of our subtrees */
    pmID *glanced; /* the metrics that it has fetched since */
    size_t nglanced;
    size_t socket_room;    /* bytes, once enlarging it has been tried */
    size_t reply_bytes;    /* so far */
    unsigned first_metric; /* of a fetch: the one after that which last filled a reply */
    bool awaits_stores;    /* it has asked what is pending */
    UT_hash_handle hh;
};

/* Makes it on first sight, as nobody.  Returns NULL if there is no memory. */
struct client *client_get(struct agent *agent, int context);
void client_end(struct agent *agent, int context);

/* A container is only the client's own claim, so it narrows and grants nothing. */
void client_confine(struct client *client, const char *container, size_t length);
const char *client_container(const struct client *client); /* NULL if it has named none */
/* Refuses something that is the whole host's, if the client has named a container. */
int client_need_host(const struct client *client, const char *what, struct why *why);

/* Keeps the reason for the client, and logs it.  Returns code. */
int client_refuse(struct agent *agent, struct client *client, int code, const struct why *why);

/* A walk of the namespace fetches each metric once, and should turn nothing on.  Returns whether
 * this fetch may be that one. */
bool client_glances(struct client *client, pmID pmid);

/* Collects what has been decided since the last request.  Returns how much is still pending. */
unsigned client_settle(struct agent *agent, struct client *client);

/* The notes of all its subscriptions, for the caller to free. */
char *client_notes(const struct client *client);

/* Puts a new subscription in *place, and takes it out again if its start fails in good time.
 * Returns as subscription_await(). */
int client_ask(const struct request *request, struct subscription **place,
               const struct subscription_request *wanted, struct why *why);
int client_check(const struct request *request, const char *spec, struct why *why);
int client_list(const struct request *request, const char *pattern, struct why *why);
/* Gives the next page of the listing, for the caller to free. */
int client_next_page(struct agent *agent, struct client *client, char **page);

#endif
