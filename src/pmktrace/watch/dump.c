#include "pmktrace/watch/dump.h"

#include "pmktrace/connection/catalog.h"
#include "pmktrace/process/signals.h"
#include "pmktrace/report.h"
#include "pmktrace/watch/printing.h"

/* Returns as follow_into().  drill may be NULL. */
static int print_objects(const struct options *options, struct agent *agent, const char *metric,
                         struct drill *drill, struct why *why)
{
    struct printer printer;

    printer_init(&printer, options->json, catalog_glossary);
    printer.of_dump = true;
    printer.drill = drill;
    signals_catch(NULL);
    int end = printing_follow(agent, metric, options, NULL, &printer, why);
    if (drill && *drill->why.text)
        end = why_set(why, -EINVAL, "%s", drill->why.text);
    if (end >= 0)
        printing_report(&printer, end, why, NULL);
    printer_clear(&printer);
    return end;
}

static int subscribe_to_events(const struct drill *drill, struct why *why)
{
    struct output spec = { 0 };
    struct request request;

    drill_write(drill, &spec);
    int code = spec.length ? request_init(&request, spec.text, why) : -ENOENT;
    if (!spec.length)
        why_set(why, code, "no object that matches has any events, so there is nothing to trace");
    free(spec.text);
    if (code < 0 || (code = request_add_settings(&request, 0, false, why)) < 0)
        return code;
    return request_store(&request, why);
}

/* Returns 0 once it has subscribed to the objects' events, or else as follow_into(). */
static int drill_down(const struct request *request, bool json, struct agent *agent,
                      struct why *why)
{
    struct drill drill = { 0 };
    char metric[REQUEST_METRIC_MAX];
    char *clauses = NULL;

    snprintf(metric, sizeof(metric), "trace.objects.%s.events", request->collection);
    int end = agent_fetch_text(metric, &clauses, why);
    if (end < 0)
        return end;
    drill_init(&drill, clauses);
    /* The limits are on the events. */
    end = print_objects(&(struct options){ .json = json }, agent, request->metric, &drill, why);
    if (end == FOLLOW_LIMITED && signals_count() == 0)
        end = subscribe_to_events(&drill, why);
    drill_clear(&drill);
    free(clauses);
    return end;
}

int dump_print(void *context, const struct options *options, struct agent *agent,
               const struct request *request, const struct child *child)
{
    struct why why;
    int end = options->events ? drill_down(request, options->json, agent, &why)
                              : print_objects(options, agent, request->metric, NULL, &why);

    if (end < 0)
        report_why(&why, NULL);
    return end == 0 ? printing_live(context, options, agent, request, child) : end;
}
