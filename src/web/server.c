#include "web/server.h"

#include "client/process/signals.h"
#include "schema/names.h"
#include "spec/number.h"
#include "spec/spec.h"
#include "web/api.h"
#include "web/guard.h"
#include "web/json.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/random.h>
#include <sys/stat.h>

#define BODY_MAX SPEC_TEXT_MAX
#define IDLE_SECONDS 60U
#define JSON "application/json"

static const struct page_file {
    const char *name, *text;
} page_files[] = {
#include "page_files.h"

#define HTTP_TOO_LARGE 413 /* libmicrohttpd has renamed it twice */
};

static const char *const media_types[][2] = {
    { ".html", "text/html; charset=utf-8" },
    { ".css", "text/css" },
    { ".js", "text/javascript" },
    { ".svg", "image/svg+xml" },
};

static const char *const fixed_headers[][2] = {
    { "Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; "
                                 "frame-ancestors 'none'; require-trusted-types-for 'script'" },
    { "Cross-Origin-Resource-Policy", "same-origin" },
    { "Referrer-Policy", "same-origin" },
    { "X-Content-Type-Options", "nosniff" },
    { "Cache-Control", "no-store" },
};

struct server {
    struct MHD_Daemon *daemon;
    struct session *session;
    struct jobs jobs;
    char token[GUARD_TOKEN_LENGTH + 1], url[GUARD_TOKEN_LENGTH + 32];
};

struct reply {
    unsigned status;
    struct MHD_Response *response;
    const char *type;
};

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct reply reply)
{
    if (!reply.response)
        return MHD_NO;
    MHD_add_response_header(reply.response, "Content-Type", reply.type);
    for (size_t i = 0; i < ARRAY_COUNT(fixed_headers); i++)
        MHD_add_response_header(reply.response, fixed_headers[i][0], fixed_headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, reply.status, reply.response);
    MHD_destroy_response(reply.response);
    return result;
}

static struct reply with_header(struct reply reply, const char *name, const char *value)
{
    if (reply.response)
        MHD_add_response_header(reply.response, name, value);
    return reply;
}

/* Takes an object that has been opened. */
static struct reply json_reply(unsigned status, struct output *out)
{
    json_close(out, '}');
    out->text[out->length - 1] = '\n';
    return (struct reply){
        status, MHD_create_response_from_buffer(out->length, out->text, MHD_RESPMEM_MUST_FREE), JSON
    };
}

static struct reply refusal_at(unsigned status, const char *reason, int at)
{
    struct output out = { 0 };

    output_print(&out, "{\"at\":%d,", at);
    json_text(&out, "error", reason);
    return json_reply(status, &out);
}

static struct reply refusal(unsigned status, const char *reason)
{
    return refusal_at(status, reason, WHY_NOWHERE);
}

static struct reply wrong_method(const char *right)
{
    return with_header(refusal(MHD_HTTP_METHOD_NOT_ALLOWED, "wrong method; see the Allow header"),
                       "Allow", right);
}

static unsigned status_of(int code, const struct why *why)
{
    if (why->at != WHY_NOWHERE)
        return MHD_HTTP_BAD_REQUEST;
    switch (code) {
    case -ENOENT:
        return MHD_HTTP_NOT_FOUND;
    case -EBUSY:
        return MHD_HTTP_CONFLICT;
    case -ENOMEM:
    case -ECONNREFUSED:
    case PM_ERR_IPC:
    case PM_ERR_NOAGENT:
    case PM_ERR_TIMEOUT:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_BAD_REQUEST;
    }
}

static struct reply download(int fd, const char *name)
{
    char disposition[NAME_MAX];
    struct stat status = { 0 };

    fstat(fd, &status);
    snprintf(disposition, sizeof(disposition), "attachment; filename=\"%s\"", name);
    return with_header((struct reply){ MHD_HTTP_OK,
                                       MHD_create_response_from_fd64((uint64_t)status.st_size, fd),
                                       "application/octet-stream" },
                       "Content-Disposition", disposition);
}

static const char *argument(void *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static struct reply call_api(struct server *server, struct MHD_Connection *connection,
                             const struct endpoint *endpoint, struct output *body)
{
    struct call call = { server->session, &server->jobs, argument, connection, .file = -1 };

    if (body->length > BODY_MAX)
        return refusal(HTTP_TOO_LARGE, "the body is longer than a spec may be");
    *output_reserve(body, 1) = '\0';
    if (strlen(body->text) != body->length)
        return refusal(MHD_HTTP_BAD_REQUEST, "the body has a NUL in it");
    call.body = body->text;
    output_print(&call.out, "{");
    int code = api_answer(endpoint, &call);
    if (code >= 0 && call.file < 0)
        return json_reply(MHD_HTTP_OK, &call.out);
    free(call.out.text);
    return code >= 0 ? download(call.file, call.file_name)
                     : refusal_at(status_of(code, &call.why), call.why.text, call.why.at);
}

static struct reply serve_file(const char *name, const char *method)
{
    const struct page_file *file = page_files;
    size_t type = 0;

    while (file < page_files + ARRAY_COUNT(page_files) && strcmp(file->name, name) != 0)
        file++;
    if (file == page_files + ARRAY_COUNT(page_files))
        return refusal(MHD_HTTP_NOT_FOUND, "there is no such page");
    if (strcmp(method, "GET") != 0)
        return wrong_method("GET");
    while (type + 1 < ARRAY_COUNT(media_types) &&
           strcmp(strrchr(name, '.'), media_types[type][0]) != 0)
        type++;
    return (struct reply){ MHD_HTTP_OK,
                           MHD_create_response_from_buffer(strlen(file->text), (void *)file->text,
                                                           MHD_RESPMEM_PERSISTENT),
                           media_types[type][1] };
}

static struct reply route(struct server *server, struct MHD_Connection *connection,
                          const char *path, const char *method, struct output *body)
{
    const char *name = names_after(path, "/api/");
    const struct endpoint *endpoint = name ? api_find(name) : NULL;

    if (!*path) /* the page's own addresses need the slash */
        return with_header(refusal(MHD_HTTP_FOUND, "moved"), "Location",
                           server->url + strlen(server->url) - GUARD_TOKEN_LENGTH - 2);
    if (!endpoint)
        return serve_file(path[1] ? path + 1 : "index.html", method);
    if (strcmp(method, endpoint->method) != 0)
        return wrong_method(endpoint->method);
    return call_api(server, connection, endpoint, body);
}

/* Called for a request's headers, for each piece of its body, and at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *piece,
                                  size_t *size, void **state)
{
    struct server *server = context;
    struct output *body = *state;
    const char *path = NULL;
    const char *reason = guard_refusal(
        server->token, url, MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Origin"), &path);

    (void)version;
    if (reason)
        return send_reply(connection, refusal(MHD_HTTP_FORBIDDEN, reason));
    if (!body)
        return (*state = calloc(1, sizeof(*body))) ? MHD_YES : MHD_NO;
    if (*size == 0)
        return send_reply(connection, route(server, connection, path, method, body));
    if (body->length <= BODY_MAX)
        output_commit(body, put_bytes(output_reserve(body, *size), piece, *size));
    *size = 0;
    return MHD_YES;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    struct output *body = *state;

    (void)context, (void)connection, (void)code;
    if (body)
        free(body->text);
    free(body);
    *state = NULL;
}

static int make_token(char *token, struct why *why)
{
    unsigned char bytes[GUARD_TOKEN_LENGTH / 2];

    if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
        return why_set(why, -errno, "cannot make a token: %s", strerror(errno));
    *put_hex_bytes(token, bytes, sizeof(bytes)) = '\0';
    return 0;
}

static int listen_on(struct server *server, uint16_t port, struct why *why)
{
    struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };

    server->daemon =
        MHD_start_daemon(MHD_USE_EPOLL, port, NULL, NULL, on_request, server, MHD_OPTION_SOCK_ADDR,
                         &address, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon)
        return why_set(why, -EADDRINUSE, "cannot listen on port %u: %s; choose another with -p",
                       port, strerror(errno));
    snprintf(server->url, sizeof(server->url), "http://127.0.0.1:%u/%s/",
             MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port, server->token);
    return 0;
}

int server_new(uint16_t port, struct server **out, struct why *why)
{
    struct server *server = calloc(1, sizeof(*server));

    if (!server)
        return why_no_memory(why);
    int code = make_token(server->token, why);
    if (code < 0 || (code = listen_on(server, port, why)) < 0) {
        server_free(server);
        return code;
    }
    *out = server;
    return 0;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    jobs_clear(&server->jobs);
    free(server);
}

const char *server_url(const struct server *server)
{
    return server->url;
}

void server_step(struct server *server, struct session *session, uint64_t nsec)
{
    MHD_UNSIGNED_LONG_LONG msec;

    if (MHD_get_timeout(server->daemon, &msec) == MHD_YES && msec * NUMBER_MSEC < nsec)
        nsec = msec * NUMBER_MSEC;
    signals_wait(MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, nsec);
    signals_wait(-1, 0); /* a wait that ends at once, for a request, lets no signal in */
    server->session = session;
    MHD_run(server->daemon);
}
