#include "pmdas/trace/client.h"

#include "base/array.h"
#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/families/shared.h"
#include "pmdas/trace/state/journal.h"
#include "pmdas/trace/stream.h"
#include "source/tracefs/policy.h"

#include <errno.h>

#define NOTES_PATIENCE_NSEC (CLOCK_SEC / 4) /* for all of a client's streams together */

enum { PAGE_BYTES = 96 * 1024 };

static struct client *find(const struct agent *agent, int context)
{
    struct client *client;

    HASH_FIND_INT(agent->clients, &context, client);
    return client;
}

struct client *client_get(struct agent *agent, int context)
{
    struct client *client = find(agent, context);

    if (!client && (client = calloc(1, sizeof(*client)))) {
        client->context = context;
        client->error.at = WHY_NOWHERE;
        HASH_ADD_INT(agent->clients, context, client);
    }
    return client;
}

void client_end(struct agent *agent, int context)
{
    struct client *client = find(agent, context);

    if (!client)
        return;
    shared_leave_all(agent, client);
    while (client->streams)
        stream_close(agent, client, client->streams);
    journal_forget(agent, client);
    subscription_close(client->check);
    subscription_close(client->listing);
    HASH_DEL(agent->clients, client);
    free(client->glanced);
    free(client->checked);
    free(client->plan);
    free(client);
}

void client_confine(struct client *client, const char *container, size_t length)
{
    length = container ? strnlen(container, length) : 0;
    client->confined = true;
    /* Part of a name that is too long might be another's, and an empty one is nobody's. */
    snprintf(client->container, sizeof(client->container), "%.*s",
             length < sizeof(client->container) ? (int)length : 0, length ? container : "");
}

const char *client_container(const struct client *client)
{
    return client->confined ? client->container : NULL;
}

int client_need_host(const struct client *client, const char *what, struct why *why)
{
    if (!client->confined)
        return 0;
    return why_set(why, -ENOTSUP, "%s is the whole host's, and cannot be confined to a container",
                   what);
}

int client_refuse(struct agent *agent, struct client *client, int code, const struct why *why)
{
    client->error = *why;
    policy_explain(&client->error);
    agent->refused++;
    if (!client->denial_logged)
        log_refusal(&agent->log, &client->identity, client->error.text);
    client->denial_logged |=
        code == PM_ERR_PERMISSION && access_role(&client->identity) != ACCESS_ADMIN;
    return code;
}

bool client_glances(struct client *client, pmID pmid)
{
    if (!client->walked)
        return false;
    for (size_t i = 0; i < client->nglanced; i++)
        if (client->glanced[i] == pmid)
            return false;
    pmID *glanced = grow(client->glanced, client->nglanced, sizeof(pmID));
    if (glanced) {
        client->glanced = glanced;
        glanced[client->nglanced++] = pmid;
    }
    return true;
}

unsigned client_settle(struct agent *agent, struct client *client)
{
    struct why why;
    int code = client->check ? subscription_await(client->check, 0, &why) : 0;

    if (code < 0)
        client_refuse(agent, client, code, &why);
    if (code != 0) {
        const char *plan = code > 0 ? subscription_listing(client->check) : NULL;

        free(client->plan);
        client->plan = plan ? strdup(plan) : NULL;
        subscription_close(client->check);
        client->check = NULL;
    }
    unsigned pending = client->check != NULL;
    for (struct stream *stream = client->streams; stream; stream = stream->next)
        pending += stream_settle(agent, client, stream);
    return pending + (client->listing && subscription_status(client->listing).starting);
}

char *client_notes(const struct client *client)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + NOTES_PATIENCE_NSEC;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    for (const struct stream *stream = client->streams; stream; stream = stream->next)
        subscription_notes(stream->subscription, deadline, out);
    if (client->functions)
        shared_notes(client->functions, deadline, out);
    fclose(out);
    return text;
}

int client_ask(const struct request *request, struct subscription **place,
               const struct subscription_request *wanted, struct why *why)
{
    subscription_close(*place);
    *place = subscription_open(request->agent->service, &(struct subscription_options){ 0 });
    int code = *place && subscription_start(*place, wanted) == 0
                   ? subscription_await(*place, request->deadline, why)
                   : why_no_memory(why);

    if (code < 0) {
        subscription_close(*place);
        *place = NULL;
    }
    return code;
}

int client_check(const struct request *request, const char *spec, struct why *why)
{
    struct client *client = request->client;
    const struct subscription_request wanted = {
        .kind = SUBSCRIBE_CHECK,
        .plan = { .text = spec,
                  .base = definitions_find(request->agent, DEFINITION_DEFAULT)->spec,
                  .may_replace = true,
                  .definition = stream_classify(spec).is_functions },
        .viewer = client->identity.pid,
        .container = client_container(client),
    };
    int code = client_ask(request, &client->check, &wanted, why);

    if (code >= 0) {
        free(client->checked);
        client->checked = strdup(spec);
    }
    return code;
}

int client_list(const struct request *request, const char *pattern, struct why *why)
{
    struct client *client = request->client;
    const struct subscription_request wanted = { .kind = SUBSCRIBE_LIST,
                                                 .plan.text = *pattern ? pattern : "*:*",
                                                 .viewer = client->identity.pid };

    client->listed = 0;
    return client_ask(request, &client->listing, &wanted, why);
}

/* As many whole descriptions as fit, or as much of one as does. */
static size_t page_length(const char *text)
{
    static const char start[] = "\nprobe: ";
    size_t length = strnlen(text, PAGE_BYTES);

    for (size_t at = length; length == PAGE_BYTES && at > 0; at--)
        if (strncmp(text + at - 1, start, strlen(start)) == 0)
            return at;
    return length;
}

int client_next_page(struct agent *agent, struct client *client, char **page)
{
    struct why why;
    int code = client->listing ? subscription_await(client->listing, 0, &why) : 1;

    if (code == 0)
        return PM_ERR_AGAIN;
    const char *rest =
        client->listing && code > 0 ? subscription_listing(client->listing) + client->listed : "";
    size_t length = page_length(rest);
    if (code < 0)
        client_refuse(agent, client, code, &why);
    else if (!(*page = strndup(rest, length)))
        return -ENOMEM;
    client->listed += length;
    if (length == 0) {
        subscription_close(client->listing);
        client->listing = NULL;
    }
    return code;
}
