/* pmdaktrace - serves kernel probe events to pmcd.  See pmdaktrace(1). */
#include "pmdas/trace/callbacks/callbacks.h"
#include "pmdas/trace/fixed.h"
#include "pmdas/trace/privilege.h"
#include "source/tracefs/mount.h"

#include "base/array.h"
#include "source/tasks/namespaces.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHECK = 'C', PMNS = 'N' };

struct arguments {
    int action; /* 0 to serve */
    const char *config;
    char default_config[PATH_MAX], default_state[PATH_MAX];
};

static volatile sig_atomic_t pmcd_fd, nothing_fd;

static bool read_arguments(int argc, char **argv, pmdaInterface *dispatch, struct agent *agent,
                           struct arguments *arguments)
{
    static pmLongOptions long_options[] = {
        PMDA_OPTIONS_HEADER("Options"),
        PMOPT_DEBUG,
        PMDAOPT_DOMAIN,
        PMDAOPT_LOGFILE,
        { "config", 1, 'c', "FILE", "read the configuration from FILE" },
        { "state", 1, 'S', "DIR", "keep definitions and PMIDs in DIR" },
        { "lazy", 0, 'L', NULL, "leave tracefs alone until a subscription needs it" },
        { "check", 0, CHECK, NULL, "check privilege, tracefs and the configuration, and exit" },
        { "pmns", 0, PMNS, NULL, "print the names below trace, and exit" },
        PMOPT_HELP,
        PMDA_OPTIONS_END,
    };
    pmdaOptions options = { .short_options = "Cc:D:d:Ll:NS:?", .long_options = long_options };

    snprintf(arguments->default_config, PATH_MAX, "%s/ktrace/ktrace.conf",
             pmGetConfig("PCP_SYSCONF_DIR"));
    snprintf(arguments->default_state, PATH_MAX, "%s/config/ktrace", pmGetConfig("PCP_VAR_DIR"));
    agent->state = arguments->default_state;
    for (int option; (option = pmdaGetOptions(argc, argv, &options, dispatch)) != EOF;) {
        if (option == 'c')
            arguments->config = options.optarg;
        else if (option == 'S')
            agent->state = options.optarg;
        else if (option == 'L')
            agent->lazy = true;
        else if (option == CHECK || option == PMNS)
            arguments->action = option;
        else
            options.errors++;
    }
    agent->domain = (unsigned)dispatch->domain;
    if (options.errors || options.optind < argc)
        pmdaUsageMessage(&options);
    return !options.errors && options.optind == argc;
}

static void print_pmns(unsigned domain)
{
    const struct fixed *fixed;
    const struct family *family;

    for (size_t i = 0; (fixed = fixed_at(i)); i++)
        if (fixed->cluster == CLUSTER_TOP)
            printf("%s %u:%u:%u\n", strchr(fixed->name, '.') + 1, domain, CLUSTER_TOP, fixed->item);
    printf("agent %u:*:*\nclient %u:*:*\n", domain, domain);
    for (size_t i = 0; (family = metrics_family(i)); i++) {
        const char *name = strchr(family->prefix, '.') + 1;
        printf("%.*s %u:*:*\n", (int)strcspn(name, "."), name, domain);
    }
}

static void tune_process(void)
{
    struct rlimit files;

    /* Batches come and go at a high rate: keep their pages rather than fault them in each time. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_ARENA_MAX, 1);
    /* Each instance takes a descriptor for each CPU. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* Ends the main loop as pmcd would, by an end of file. */
static void hang_up(int signal_number)
{
    (void)signal_number;
    dup2(nothing_fd, pmcd_fd);
}

/* Closes pmcd_log, unless it fails. */
static int serve(pmdaInterface *dispatch, struct agent *agent, int pmcd_log, struct why *why)
{
    static const int endings[] = { SIGTERM, SIGINT, SIGHUP };
    sigset_t signals;

    callbacks_install(dispatch, agent);
    pmdaInit(dispatch, NULL, 0, NULL, 0);
    pmdaConnect(dispatch);
    fcntl(dispatch->version.any.ext->e_outfd, F_SETPIPE_SZ, 1 << 20);
    tune_process();

    pmcd_fd = dispatch->version.any.ext->e_infd;
    nothing_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
        sigaddset(&signals, endings[i]);
        signal(endings[i], hang_up);
    }
    pthread_sigmask(SIG_BLOCK, &signals, NULL); /* in the threads that start now */
    int code = privilege_drop(why);
    if (code >= 0) {
        mount_claim();
        log_in_background();
        code = agent_start(agent, why);
    }
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    if (code < 0)
        return code;
    close(pmcd_log);
    if (namespaces_check_pids(why) < 0)
        pmNotifyErr(LOG_WARNING, "trees and filters on the running task are refused: %s",
                    why->text);
    pmdaMain(dispatch);
    return 0;
}

int main(int argc, char **argv)
{
    pmdaInterface dispatch = { 0 };
    static struct arguments arguments; /* a worker that has hung may outlast main() */
    static struct agent agent = { .state_lock = -1 };
    struct why why;

    pmSetProgname(argv[0]);
    pmdaDaemon(&dispatch, PMDA_INTERFACE_7, pmGetProgname(), NAMES_DOMAIN, "ktrace.log", NULL);
    if (!read_arguments(argc, argv, &dispatch, &agent, &arguments))
        return 2;
    if (arguments.action == PMNS) {
        print_pmns(agent.domain);
        return fflush(stdout) != 0;
    }
    umask(077); /* the log too shows definitions and subscriptions */
    int pmcd_log = -1;
    if (arguments.action != CHECK) {
        pmcd_log = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
        pmdaOpenLog(&dispatch);
    }
    int code = why_lack_of_descriptors(2 * WHY_SPARE_DESCRIPTORS, &why) ?: mount_tracefs(&why);
    if (code >= 0)
        code = config_read(arguments.config ? arguments.config : arguments.default_config,
                           !arguments.config, &agent.config, &why);
    if (code >= 0 && arguments.action != CHECK)
        code = serve(&dispatch, &agent, pmcd_log, &why);
    if (code < 0)
        fprintf(stderr, "%s: %s\n", pmGetProgname(), why.text);
    /* pmcd starts a failed agent again, which empties our own log. */
    if (code < 0 && pmcd_log >= 0)
        dprintf(pmcd_log, "%s: %s\n", pmGetProgname(), why.text);
    agent_stop(&agent);
    log_await(clock_now(CLOCK_MONOTONIC) + CLOCK_SEC);
    return code < 0;
}
