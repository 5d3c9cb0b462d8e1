/* main.c - pmktrace: picks the subcommand. */
#include "base/array.h"
#include "client/report.h"
#include "pmktrace/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pcp/pmapi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DESCRIPTORS_NEEDED 16 /* with fewer, a private pmcd fails and cannot say why */

static const struct subcommand subcommands[] = {
    { "list", "[GLOB]", "Show probes, with their fields and types", "h", NO_COMMAND, list_main },
    { "check", "SPEC", "Show the mistake in a spec, if there is one", "Chx", NO_COMMAND,
      check_main },
    { "watch", "[SPEC] [-- CMD...]", "Print events as text or JSON Lines", "aCeh+jSsTtZz",
      COMMAND_AFTER_DASHES, watch_main },
    { "calls", "[SPEC] [-- CMD...]", "Print system calls as strace does", "abc!Ch+joSsTZz",
      COMMAND_AFTER_DASHES, calls_main },
    { "profile", "[SPEC] [-- CMD...]", "Show where the time goes, as a tree or a flame graph",
      "aCfh+OoSTZz", COMMAND_AFTER_DASHES, profile_main },
    { "why", "[SPANS] [-- CMD...]", "Explain where the time went, and name the cause", "aChjoSTZz",
      COMMAND_AFTER_DASHES, why_main },
    { "diff", "[SPEC]", "Compare two archives or times, greatest change first", "ajSTZz",
      NO_COMMAND, diff_main },
    { "record", "[SPEC] [-- CMD...]", "Write events, and sampled metrics, to an archive",
      "Ch+KkmoTtv", COMMAND_AFTER_DASHES, record_main },
    { "unroll", "", "Copy an archive, with each event as a sample of its own", "aoSTZz", NO_COMMAND,
      unroll_main },
    { "snapshot", "NAME [SPEC]", "Print or save what a flight recorder holds", "jKLhoZz",
      NO_COMMAND, snapshot_main },
    { "import", "FILE...", "Turn other tools' traces into an archive", "", NO_COMMAND, NULL },
    { "export", "[SPEC]", "Write an archive for Perfetto, as CSV, or as another archive",
      "afKoSTZz", NO_COMMAND, export_main },
    { "web", "[SPEC]", "Serve a timeline to a browser", "ah+mMpSTt", NO_COMMAND, web_main },
    { "sandbox", "[-- CMD...]", "Run a command with a private pmcd and agent", "c", ONLY_COMMAND,
      sandbox_main },
    { "doctor", "", "Say what this kernel and PCP support, and what to fix", "", NO_COMMAND,
      doctor_main },
};
#define NSUBCOMMANDS ARRAY_COUNT(subcommands)

static int print_usage(FILE *to, int status)
{
    fputs("Usage: pmktrace SUBCOMMAND [options] ...\n\n", to);
    for (size_t i = 0; i < NSUBCOMMANDS; i++)
        fprintf(to, "  %-9s%-20s%s\n", subcommands[i].name, subcommands[i].arguments,
                subcommands[i].summary);
    fputs("\nSee pmktrace SUBCOMMAND --help, and pmktrace(1).\n", to);
    return status;
}

/* Otherwise a socket could take the place of a closed standard output, and be sent the events. */
static void reserve_standard_descriptors(void)
{
    int fd;

    do
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close(fd);
}

/* It is beside this program in the build, and among PCP's private programs once installed. */
static int run_program(const char *name, char **argv)
{
    char self[PATH_MAX], path[2 * PATH_MAX];

    argv[0] = "pmktrace";
    snprintf(path, sizeof(path), "%s/pmktrace-%s",
             realpath("/proc/self/exe", self) ? dirname(self) : "", name);
    if (access(path, F_OK) != 0)
        snprintf(path, sizeof(path), "%s/pmktrace-%s", pmGetConfig("PCP_BINADM_DIR"), name);
    execv(path, argv);
    return report(EXIT_FAILURE, "cannot run %s: %s", path, strerror(errno));
}

static int run(const struct subcommand *subcommand, int argc, char **argv)
{
    struct options options = { 0 };
    struct why why;

    if (!subcommand->run)
        return run_program(subcommand->name, argv);
    if (why_lack_of_descriptors(DESCRIPTORS_NEEDED, &why) < 0)
        return report_why(&why, NULL);
    if (inheritance_save(&options.inheritance) < 0)
        return report(EXIT_FAILURE, "out of memory");
    int status = options_parse(subcommand, argc, argv, &options);
    if (status == OPTIONS_RUN)
        status = subcommand->run(&options);
    free(options.words);
    free(options.archive);
    free(options.inheritance.environment);
    return status;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return print_usage(stderr, EXIT_USAGE);
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-?") == 0 || strcmp(name, "help") == 0)
        return print_usage(stdout, EXIT_SUCCESS);
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0)
        return options_print_version();
    for (size_t i = 0; i < NSUBCOMMANDS; i++)
        if (strcmp(name, subcommands[i].name) == 0)
            return run(&subcommands[i], argc - 1, argv + 1);
    return report(EXIT_USAGE, "\"%s\" is not a subcommand; see pmktrace --help", name);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    setvbuf(stderr, NULL, _IOLBF, 0);
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 && errno != EPIPE)
        return report(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return status;
}
