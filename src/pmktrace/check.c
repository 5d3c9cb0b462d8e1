/* check.c - says whether the agent would accept a spec, and where the mistake is. */
#include "client/agent.h"
#include "client/report.h"
#include "client/request.h"
#include "pmktrace/commands.h"

#include <errno.h>
#include <stdlib.h>

static int print_plan(struct why *why)
{
    char *text = NULL;
    int code = agent_fetch_text("trace.client.plan", &text, why);

    if (code >= 0)
        fputs(text, stdout);
    free(text);
    return code;
}

int check_main(const struct options *options)
{
    struct agent agent = { 0 };
    struct request request;
    struct why why;

    if (options->nwords == 0)
        return report(EXIT_USAGE, "check needs a spec, such as 'sched:sched_switch if cpu == 0'");
    int code = request_init(&request, options->words, &why);
    if (code >= 0)
        code = agent_open(&agent, options->host, &why);
    /* Only its own metric knows a stream's fields. */
    if (code >= 0)
        code = request.stream ? request_store(&request, &why)
                              : agent_store("trace.client.check", request.text, &why);
    if (code >= 0 && options->explain)
        code = request.stream
                   ? why_set(&why, -EINVAL, "--explain needs a spec, and not the name of a stream")
                   : print_plan(&why);
    agent_close(&agent);
    return code < 0 ? report_why(&why, options->words) : report(EXIT_SUCCESS, "the spec is valid");
}
