#include "client/request.h"

#include "client/agent.h"

#include <ctype.h>
#include <fnmatch.h>

#define STREAM "stream:"
#define STREAM_METRIC "trace.stream."
#define STATS "stats:"
#define SETTINGS_ROOM 180

/* Blanks out a leading stream:NAME or stats:NAME, and chooses its metric. */
static int take_stream(struct request *request, struct why *why)
{
    char *word = request->text + strspn(request->text, " \t\r\n");
    const char *prefix = strncasecmp(word, STATS, strlen(STATS)) == 0 ? STATS : STREAM;

    if (strncasecmp(word, prefix, strlen(prefix)) != 0)
        return 0;
    const char *name = word + strlen(prefix);
    int length = (int)strcspn(name, " \t\r\n;|"), valid = 0;
    while (isalnum((unsigned char)name[valid]) || name[valid] == '_')
        valid++;
    if (length == 0 || valid < length || length >= REQUEST_METRIC_MAX - (int)strlen(STREAM_METRIC))
        return why_set_at(why, -EINVAL, (int)(name + valid - request->text),
                          "expected the name of a stream: letters, digits and _");
    snprintf(request->metric, sizeof(request->metric), STREAM_METRIC "%.*s", length, name);
    if (strcmp(prefix, STATS) == 0)
        request->kind = SPEC_TABLE;
    request->stream = request->metric + strlen(STREAM_METRIC);
    memset(word, ' ', strlen(prefix) + (size_t)length);
    return 0;
}

int request_init(struct request *request, const char *spec, struct why *why)
{
    struct spec *parsed;

    if (strlen(spec) > SPEC_TEXT_MAX - SETTINGS_ROOM)
        return why_set(why, -E2BIG, "the spec has %zu bytes; the limit is %d", strlen(spec),
                       SPEC_TEXT_MAX - SETTINGS_ROOM);
    *request = (struct request){ .metric = "trace.events", .length = (int)strlen(spec) };
    stpcpy(request->text, spec);
    int code = take_stream(request, why);
    if (code < 0 || (code = spec_parse(request->text, strlen(spec), &parsed, why)) < 0)
        return code;
    memcpy(request->settings, parsed->settings, sizeof(request->settings));
    if (request->kind != SPEC_TABLE && parsed->kind != SPEC_EVENTS)
        request->kind = parsed->kind;
    request->names_period = parsed->names_period;
    request->has_period = parsed->period != 0;
    request->has_objects = parsed->has_objects;
    request->is_paced = parsed->nclauses > 0 && parsed->kind == SPEC_EVENTS;
    for (size_t i = 0; i < parsed->nclauses && request->is_paced; i++)
        request->is_paced = fnmatch("profile:[0-9]*", parsed->clauses[i].probe.text ?: "", 0) == 0;
    if (parsed->has_objects)
        sscanf(parsed->clauses->probe.text, SPEC_OBJECTS_PREFIX "%127s", request->collection);
    spec_free(parsed);
    return 0;
}

void request_add_period(struct request *request, uint64_t nsec)
{
    if (nsec == 0 || request->kind != SPEC_TABLE || request->has_objects || request->names_period)
        return;
    snprintf(strchr(request->text, '\0'), SETTINGS_ROOM / 3, "\n; | every %lluns",
             (unsigned long long)nsec);
    request->has_period = true;
}

void request_add_partial(struct request *request)
{
    if (request->kind == SPEC_TABLE)
        stpcpy(strchr(request->text, '\0'), "\nset partial=yes");
}

int request_add_settings(struct request *request, pid_t tree, bool roomy, struct why *why)
{
    if (tree && request->settings[SPEC_TREE].given)
        return why_set_at(why, -EINVAL, request->settings[SPEC_TREE].at,
                          "set tree cannot go with a command or -p, whose own tree is traced");
    /* A reply that fits pmcd's socket buffer cannot block pmcd when we are stopped. */
    char *end = stpcpy(strchr(request->text, '\0'), "\nset batch=120KiB, dense=2");
    if (roomy && !request->settings[SPEC_BUFFER].given)
        end = stpcpy(end, ", buffer=256MiB");
    if (request->has_period)
        end = stpcpy(end, ", preview=yes");
    if (tree)
        snprintf(end, SETTINGS_ROOM / 3, ", tree=%d", (int)tree);
    return 0;
}

int request_store(const struct request *request, struct why *why)
{
    pmID pmid;
    int code = request->stream ? agent_lookup(request->metric, &pmid, why) : 0;

    if (code == PM_ERR_NAME)
        return why_set(why, code, "no %s is named %s; pminfo -f trace.define lists them",
                       request->kind == SPEC_TABLE ? "statistic" : "stream", request->stream);
    if (code >= 0 && (code = agent_store(request->metric, request->text, why)) < 0 &&
        why->at > request->length)
        why->at = WHY_NOWHERE;
    return code;
}
