#include "pmktrace/watch/dump.h"

#include "client/probe_list.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "pmktrace/watch/printing.h"

/* Returns as follow_into().  drill may be NULL. */
static int print_objects(const struct options *options, struct agent *agent, const char *metric,
                         struct object_events *object_events, struct why *why)
{
    struct printer printer;

    printer_init(&printer, options->json, probe_list_glossary);
    printer.of_dump = true;
    printer.object_events = object_events;
    signals_catch(NULL);
    int end = printing_follow(agent, metric, options, NULL, &printer, why);
    if (object_events && *object_events->why.text)
        end = why_set(why, -EINVAL, "%s", object_events->why.text);
    if (end >= 0)
        printing_report(&printer, end, why, NULL);
    printer_clear(&printer);
    return end;
}

static int subscribe_to_events(const struct object_events *object_events, struct why *why)
{
    struct output spec = { 0 };
    struct request request;

    object_events_write(object_events, &spec);
    int code = spec.length ? request_init(&request, spec.text, why) : -ENOENT;
    if (!spec.length)
        why_set(why, code, "no object that matches has any events, so there is nothing to trace");
    free(spec.text);
    if (code < 0 || (code = request_add_settings(&request, 0, false, why)) < 0)
        return code;
    return request_store(&request, why);
}

/* Returns 0 once it has subscribed to the objects' events, or else as follow_into(). */
static int object_events_down(const struct request *request, bool json, struct agent *agent,
                              struct why *why)
{
    struct object_events object_events = { 0 };
    char metric[REQUEST_METRIC_MAX];
    char *clauses = NULL;

    snprintf(metric, sizeof(metric), "trace.objects.%s.events", request->collection);
    int end = agent_fetch_text(metric, &clauses, why);
    if (end < 0)
        return end;
    object_events_init(&object_events, clauses);
    /* The limits are on the events. */
    end = print_objects(&(struct options){ .json = json }, agent, request->metric, &object_events,
                        why);
    if (end == FOLLOW_LIMITED && signals_count() == 0)
        end = subscribe_to_events(&object_events, why);
    object_events_clear(&object_events);
    free(clauses);
    return end;
}

int dump_print(void *context, const struct options *options, struct agent *agent,
               const struct request *request, const struct child *child)
{
    struct why why;
    int end = options->events ? object_events_down(request, options->json, agent, &why)
                              : print_objects(options, agent, request->metric, NULL, &why);

    if (end < 0)
        report_why(&why, NULL);
    return end == 0 ? printing_live(context, options, agent, request, child) : end;
}
