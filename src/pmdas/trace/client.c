#include "pmdas/trace/client.h"

#include "base/array.h"
#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/state/journal.h"
#include "pmdas/trace/stream.h"

#include <errno.h>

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
    const struct family *family;

    if (!client)
        return;
    for (size_t i = 0; (family = metrics_family(i)); i++)
        if (family->leave)
            family->leave(&(struct request){ .agent = agent, .client = client });
    while (client->streams)
        stream_close(agent, client, client->streams);
    journal_forget(agent, client);
    tracer_release(agent->tracer, client->check);
    tracer_release(agent->tracer, client->listing);
    HASH_DEL(agent->clients, client);
    free(client->glanced);
    free(client->checked);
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
    agent->refused++;
    if (!client->denial_logged)
        log_refusal(&agent->log, &client->identity, why->text);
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

static int order_outcome(const struct order *order, struct why *why)
{
    if (order->code < 0)
        *why = order->why;
    return order->code;
}

unsigned client_settle(struct agent *agent, struct client *client)
{
    unsigned pending = 0;
    struct why why;

    if (client->check && client->check->done) {
        if (order_outcome(client->check, &why) < 0)
            client_refuse(agent, client, client->check->code, &why);
        tracer_release(agent->tracer, client->check);
        client->check = NULL;
    }
    for (struct stream *stream = client->streams; stream; stream = stream->next)
        pending += stream_settle(agent, client, stream);
    return pending + (client->check != NULL) + (client->listing && !client->listing->done);
}

/* Puts a new order in *slot, and takes it out again if it fails in good time. */
static int ask(const struct request *request, struct order **slot, const struct order *wanted,
               struct why *why)
{
    struct agent *agent = request->agent;
    struct order *order = tracer_order(agent->tracer, wanted);

    if (!order)
        return why_no_memory(why);
    tracer_release(agent->tracer, *slot);
    *slot = order;
    if (!tracer_await(agent->tracer, order, request->deadline))
        return 0;
    int code = order_outcome(order, why);
    if (code < 0) {
        tracer_release(agent->tracer, order);
        *slot = NULL;
    }
    return code;
}

int client_check(const struct request *request, const char *spec, struct why *why)
{
    struct client *client = request->client;
    struct order wanted = {
        .kind = ORDER_CHECK,
        .request = { spec, definitions_find(request->agent, DEFINITION_DEFAULT)->spec, true,
                     false },
        .viewer = client->identity.pid,
        .container = client_container(client),
    };
    int code = ask(request, &client->check, &wanted, why);

    if (code >= 0) {
        free(client->checked);
        client->checked = strdup(spec);
    }
    return code;
}

int client_list(const struct request *request, const char *pattern, struct why *why)
{
    struct client *client = request->client;
    struct order wanted = { .kind = ORDER_LIST,
                            .request.text = *pattern ? pattern : "*:*",
                            .viewer = client->identity.pid };

    client->listed = 0;
    return ask(request, &client->listing, &wanted, why);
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
    struct order *order = client->listing;
    struct why why;

    if (order && !order->done)
        return PM_ERR_AGAIN;
    int code = order ? order_outcome(order, &why) : 0;
    const char *rest = order && code >= 0 ? order->listing + client->listed : "";
    size_t length = page_length(rest);
    if (code < 0)
        client_refuse(agent, client, code, &why);
    else if (!(*page = strndup(rest, length)))
        return -ENOMEM;
    client->listed += length;
    if (length == 0) {
        tracer_release(agent->tracer, order);
        client->listing = NULL;
    }
    return code;
}
