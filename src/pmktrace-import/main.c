/* main.c - pmktrace import.  It is a program of its own so that no other subcommand pays to load
 * its libraries.  Some of those trust what they read, so the work is done in a child. */
#include "client/report.h"
#include "pmktrace-import/import.h"
#include "recorder/recorder.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int work(const struct command_line *line, struct import_stage *stage, const sigset_t *mask)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    sigprocmask(SIG_SETMASK, mask, NULL);
    return import_run(line, stage);
}

/* Passes signals on until the child ends, and returns its wait status. */
static int supervise(pid_t child, const sigset_t *signals)
{
    int status = 0;

    while (waitpid(child, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(child, number);
    }
    return status;
}

static int explain(const struct command_line *line, const struct import_stage *stage, int number)
{
    bool is_crash = number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGFPE;

    if (stage->is_writing)
        recorder_remove(line->output);
    if (is_crash && stage->reading)
        return report(EXIT_FAILURE, "%s: it is damaged in a way that made its reader crash (%s)",
                      stage->reading, strsignal(number));
    return report(EXIT_FAILURE, "the import was ended by a signal (%s)", strsignal(number));
}

int main(int argc, char **argv)
{
    static const int passed[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    struct command_line line = { 0 };
    sigset_t signals, before;

    setvbuf(stderr, NULL, _IOLBF, 0);
    int status = command_line_parse(argc, argv, &line);
    if (status != COMMAND_LINE_RUN)
        return status;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof(passed) / sizeof(passed[0]); i++)
        sigaddset(&signals, passed[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    struct import_stage *stage =
        mmap(NULL, sizeof(*stage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = stage == MAP_FAILED ? -1 : fork();
    if (child < 0)
        return report(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
    if (child == 0)
        return work(&line, stage, &before);
    status = supervise(child, &signals);
    return WIFSIGNALED(status) ? explain(&line, stage, WTERMSIG(status)) : WEXITSTATUS(status);
}
