/* sandbox.c - runs a command with a private pmcd and agent that stock tools reach by default. */
#include "client/agent.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "pmktrace/commands.h"

static int start_command(const struct options *options, struct private_pmcd *pmcd,
                         struct child *child, struct why *why)
{
    char *shell = getenv("SHELL"), *path = getenv("PATH");
    char *interactive[] = { shell && *shell ? shell : "/bin/sh", NULL };
    char sandbox_setting[PRIVATE_PATH_MAX], *path_setting;

    snprintf(sandbox_setting, sizeof(sandbox_setting), "KTRACE_SANDBOX=%s", pmcd->directory);
    if (asprintf(&path_setting, "PATH=%s:%s", pmcd->bin, path ? path : "/usr/bin:/bin") < 0)
        return why_no_memory(why);
    char *settings[] = { pmcd->socket_setting, pmcd->run_setting, pmcd->tmp_setting,
                         sandbox_setting, path_setting, "PMLOGGER_LOCAL=1",
                         /* These would send tools elsewhere. */
                         "PCP_HOST", "PMPROXY_HOST", NULL };
    int code = child_start(child, options->command ? options->command : interactive,
                           &options->inheritance, settings, why);
    free(path_setting);
    return code;
}

static int run_command(const struct options *options, struct private_pmcd *pmcd)
{
    struct agent agent = { 0 };
    struct child child = { .link = -1 };
    struct why why;

    if (start_command(options, pmcd, &child, &why) < 0)
        return report_why(&why, NULL);
    unsetenv("PMPROXY_HOST");
    int code = agent_open_private(&agent, pmcd, &why);
    agent_close(&agent);
    if (code < 0) {
        child_finish(&child);
        return report_why(&why, NULL);
    }
    if (!options->command && isatty(STDIN_FILENO))
        report(0, "PCP's tools now reach a private pmcd; try pminfo -f trace.events, then exit");
    signals_catch(&child);
    child_release(&child);
    child_let_go(&child, 0);
    while (!signals_wait(child.link, SIGNALS_FOREVER))
        continue;
    return child_finish(&child);
}

int sandbox_main(const struct options *options)
{
    struct private_pmcd pmcd;
    struct why why;
    int status = private_start(&pmcd, options->config, true, &why) < 0
                     ? report_why(&why, NULL)
                     : run_command(options, &pmcd);

    private_stop(&pmcd);
    return status;
}
