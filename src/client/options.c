#include "client/options.h"

#include "base/array.h"
#include "base/output.h"
#include "client/examples.h"
#include "client/report.h"
#include "spec/spec.h"

#include <ctype.h>
#include <pcp/pmapi.h>
#include <sys/param.h>

#define VOLUME_MIN (UINT64_C(4) << 10)
#define KEEP_MIN (UINT64_C(1) << 20)
#define MEMORY_MIN (UINT64_C(1) << 20)
#define MEMORY_MAX (UINT64_C(64) << 30)

static const pmLongOptions all_options[] = {
    { "archive", 1, 'a', "ARCHIVE", "read archives: a name, a directory, or a list with commas" },
    { "buffers", 0, 'b', NULL, "show the start of what is read and written" },
    { "summary", 0, 'c', NULL, "print a table of the calls at the end" },
    { "compact", 0, 'K', NULL, "write events in compressed blocks, which stock tools cannot read" },
    { "config", 1, 'c', "FILE", "the agent's configuration file" },
    { "container", 1, 'C', "NAME", "see only what is in the container NAME" },
    { "events", 0, 'e', NULL, "go on to trace the objects that match" },
    { "explain", 0, 'x', NULL, "say which stages would run in the kernel, and why not the rest" },
    { "format", 1, 'f', "FORMAT", "what to write; by default, by the output's suffix" },
    { "host", 1, 'h', "HOST", "use the agent of the pmcd on HOST" },
    { "json", 0, 'j', NULL, "print JSON Lines" },
    { "keep", 1, 'k', "LIMIT", "remove the oldest volumes beyond a size or an age: 10GiB, 7d" },
    { "last-boot", 0, 'L', NULL, "read what a persistent recorder held when the kernel crashed" },
    { "memory", 1, 'M', "SIZE", "keep events in at most SIZE, such as 1GiB" },
    { "metric", 1, 'm', "METRIC", "also sample METRIC, or all that are below it" },
    { "off-cpu", 0, 'O', NULL, "profile the time that threads wait, not the time that they run" },
    { "output", 1, 'o', "NAME", "what to make; it must not exist" },
    { "pid", 1, 'p', "PID", "trace only process PID and its descendants" },
    { "port", 1, 'p', "PORT", "listen on PORT of the loopback address" },
    { "start", 1, 'S', "TIME", "start at TIME: 10s or @03:04:05" },
    { "samples", 1, 's', "N", "stop after N events" },
    { "finish", 1, 'T', "TIME", "stop after TIME, such as 10s" },
    { "interval", 1, 't', "TIME", "wait TIME between fetches when idle, or between samples" },
    { "volume", 1, 'v', "LIMIT", "start a new volume at each size or time: 100MiB, 10min" },
    { "timezone", 1, 'Z', "TZ", "print times in the zone TZ" },
    { "hostzone", 0, 'z', NULL, "print times in the zone of the host" },
    { "version", 0, 'V', NULL, "print the version" },
    { "help", 0, '?', NULL, "print this help" },
};
#define NOPTIONS ARRAY_COUNT(all_options)

int options_print_version(void)
{
    puts("pmktrace " KTRACE_VERSION);
    return EXIT_SUCCESS;
}

static int print_help(const struct subcommand *subcommand, const pmLongOptions *option)
{
    printf("Usage: pmktrace %s [options] %s\n%s.\n\nOptions:\n", subcommand->name,
           subcommand->arguments, subcommand->summary);
    for (; option->long_opt; option++) {
        int width = printf("  -%c, --%s%s%s", option->short_opt, option->long_opt,
                           option->has_arg ? "=" : "", option->has_arg ? option->argname : "");
        printf("%*s%s\n", 24 - width, "", option->message);
    }
    examples_print(subcommand->name);
    return EXIT_SUCCESS;
}

char *options_time_for_libpcp(const char *text)
{
    struct output spelt = { 0 };

    for (const char *at = text; at && *at;) {
        int letters = 0;
        while (isalpha((unsigned char)at[letters]))
            letters++;
        int length = letters ?: 1;
        bool is_msec = *text != '@' && letters == 2 && strncasecmp(at, "ms", 2) == 0;

        output_print(&spelt, "%.*s%s", length, at, is_msec ? "ec" : "");
        at += length;
    }
    return text && !spelt.text ? strdup("") : spelt.text;
}

int options_parse_time(int letter, const char *text, uint64_t *nsec)
{
    struct timespec time;
    char *error = NULL, *spelt = options_time_for_libpcp(text);
    int status = pmParseHighResInterval(spelt, &time, &error);

    free(spelt);
    free(error);
    if (status < 0 || time.tv_sec < 0 || time.tv_sec > INT32_MAX || !(time.tv_sec || time.tv_nsec))
        return report(EXIT_USAGE, "-%c needs a time above zero, such as 0.5 or 10s, not \"%s\"",
                      letter, text);
    *nsec = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    return OPTIONS_RUN;
}

static int parse_count(const char *text, uint64_t *count)
{
    char *end;

    errno = 0;
    *count = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || *count == 0)
        return report(EXIT_USAGE, "-s needs a number of events above zero, not \"%s\"", text);
    return OPTIONS_RUN;
}

static int parse_memory(const char *text, uint64_t *bytes)
{
    struct why why;

    if (spec_parse_size(text, bytes, &why) < 0 || *bytes < MEMORY_MIN || *bytes > MEMORY_MAX)
        return report(EXIT_USAGE, "-M needs a size from 1MiB to 64GiB, not \"%s\"", text);
    return OPTIONS_RUN;
}

static int parse_limit(int letter, const char *text, uint64_t least, struct options_limit *limit)
{
    bool is_size = *text && text[strlen(text) - 1] == 'B';
    struct why why;

    if (is_size ? spec_parse_size(text, &limit->bytes, &why) >= 0 && limit->bytes >= least
                : text[strspn(text, "0123456789.")] &&
                      spec_parse_duration(text, &limit->nsec, &why) >= 0 && limit->nsec > 0)
        return OPTIONS_RUN;
    return report(EXIT_USAGE,
                  "-%c needs a size from %s, such as 100MiB, or a time, such as 10min, not \"%s\"",
                  letter, least == KEEP_MIN ? "1MiB" : "4KiB", text);
}

static int parse_port(const char *text, uint16_t *port)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);

    if (!isdigit((unsigned char)*text) || *end || number > UINT16_MAX)
        return report(EXIT_USAGE, "-p needs a port from 0 to 65535, not \"%s\"", text);
    *port = (uint16_t)number;
    return OPTIONS_RUN;
}

static int parse_pid(const char *text, pid_t *pid)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);

    if (*pid)
        return report(EXIT_USAGE, "-p may come only once");
    if (!isdigit((unsigned char)*text) || *end || number == 0 || number > INT32_MAX)
        return report(EXIT_USAGE, "-p needs one process id, not \"%s\"", text);
    *pid = (pid_t)number;
    return OPTIONS_RUN;
}

/* PCP would give these another meaning, or none without -h. */
static int is_ours(int letter, pmOptions *pcp)
{
    (void)pcp;
    return letter && strchr("LOahKpSsTtzV?", letter);
}

static int add_archive(const char *name, struct options *options)
{
    char *list;

    if (options->narchives == OPTIONS_ARCHIVES_MAX)
        return report(EXIT_USAGE, "-a may come %d times; name a directory", OPTIONS_ARCHIVES_MAX);
    if (asprintf(&list, "%s%s%s", options->archive ?: "", options->archive ? "," : "", name) < 0)
        return report(EXIT_FAILURE, "out of memory");
    free(options->archive);
    options->archive = list;
    options->archives[options->narchives++] = name;
    return OPTIONS_RUN;
}

static int take_option(int letter, char *argument, struct options *options)
{
    switch (letter) {
    case 'a':
        return add_archive(argument, options);
    case 'h':
        if (options->nhosts == OPTIONS_HOSTS_MAX)
            return report(EXIT_USAGE, "-h may come %d times", OPTIONS_HOSTS_MAX);
        if (!*argument)
            return report(EXIT_USAGE, "-h needs the name of a host");
        options->hosts[options->nhosts++] = argument;
        return OPTIONS_RUN;
    case 'm':
        if (options->nmetrics == OPTIONS_METRICS_MAX)
            return report(EXIT_USAGE, "-m may come %d times; join names with commas",
                          OPTIONS_METRICS_MAX);
        options->metrics[options->nmetrics++] = argument;
        return OPTIONS_RUN;
    case 'M':
        return parse_memory(argument, &options->memory);
    case 'p':
        return parse_port(argument, &options->port);
    case 'o':
        options->output = argument;
        return OPTIONS_RUN;
    case 'S':
        options->start = options->windows[MIN(options->narchives, 2)].start = argument;
        return OPTIONS_RUN;
    case 'v':
        return parse_limit(letter, argument, VOLUME_MIN, &options->volume);
    case 'b':
        options->buffers = true;
        return OPTIONS_RUN;
    case 'c':
        options->summary = !argument;
        options->config = argument;
        return OPTIONS_RUN;
    case 'C':
        if (!*argument)
            return report(EXIT_USAGE, "--container needs a name or an id");
        options->container = true;
        /* libpcp gives it to each new context. */
        return setenv("PCP_CONTAINER", argument, 1) == 0 ? OPTIONS_RUN
                                                         : report(EXIT_FAILURE, "out of memory");
    case 'e':
        options->events = true;
        return OPTIONS_RUN;
    case 'f':
        options->format = argument;
        return OPTIONS_RUN;
    case 'K':
        options->compact = true;
        return OPTIONS_RUN;
    case 'k':
        return parse_limit(letter, argument, KEEP_MIN, &options->keep);
    case 'L':
        options->last_boot = true;
        return OPTIONS_RUN;
    case 'O':
        options->off_cpu = true;
        return OPTIONS_RUN;
    case 'x':
        options->explain = true;
        return OPTIONS_RUN;
    case 'j':
        options->json = true;
        return OPTIONS_RUN;
    case 'z':
        options->host_zone = true;
        return OPTIONS_RUN;
    case 's':
        return parse_count(argument, &options->count);
    case 'T':
        options->finish = options->windows[MIN(options->narchives, 2)].finish = argument;
        return OPTIONS_RUN;
    case 't':
        return options_parse_time(letter, argument, &options->interval);
    case 'V':
        return options_print_version();
    default:
        pmflush();
        return EXIT_USAGE;
    }
}

static int join_words(char **words, int count, struct options *options)
{
    size_t size = 1;

    for (int i = 0; i < count; i++)
        size += strlen(words[i]) + 1;
    char *end = options->words = calloc(1, size);
    if (!end)
        return report(EXIT_FAILURE, "out of memory");
    for (int i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), words[i]);
    options->nwords = count;
    options->arguments = words;
    return OPTIONS_RUN;
}

/* A process can be named wherever a command can be traced. */
static bool takes_pid(const struct subcommand *subcommand)
{
    return subcommand->takes == COMMAND_AFTER_DASHES;
}

static bool takes_option(const struct subcommand *subcommand, const pmLongOptions *option)
{
    if (strcmp(option->long_opt, "pid") == 0)
        return takes_pid(subcommand);
    if (option->short_opt == 'c' && option->has_arg == !!strstr(subcommand->letters, "c!"))
        return false;
    return strchr(subcommand->letters, option->short_opt) || strchr("V?", option->short_opt);
}

static void choose_options(const struct subcommand *subcommand, pmLongOptions *chosen,
                           char *short_options)
{
    for (size_t i = 0; i < NOPTIONS; i++) {
        const pmLongOptions *option = &all_options[i];
        if (!takes_option(subcommand, option))
            continue;
        *chosen++ = *option;
        *short_options++ = (char)option->short_opt;
        if (option->has_arg)
            *short_options++ = ':';
    }
}

static int take_flags(const struct subcommand *subcommand, int argc, char **argv, pmOptions *pcp,
                      struct options *options)
{
    for (int letter; (letter = pmGetOptions(argc, argv, pcp)) != EOF;) {
        const char *word = argv[pcp->optind - 1];
        if (letter == '?' && (strcmp(word, "--help") == 0 || strcmp(word, "-?") == 0))
            return print_help(subcommand, pcp->long_options);
        int status = letter == 'p' && takes_pid(subcommand)
                         ? parse_pid(pcp->optarg, &options->pid)
                         : take_option(letter, pcp->optarg, options);
        if (status != OPTIONS_RUN)
            return status;
    }
    if (pcp->errors) {
        pmflush();
        return EXIT_USAGE;
    }
    if (options->nhosts > 1 && !strstr(subcommand->letters, "h+"))
        return report(EXIT_USAGE, "%s takes only one -h", subcommand->name);
    options->host = options->nhosts ? options->hosts[0] : pcp->nhosts ? pcp->hosts[0] : NULL;
    options->timezone = pcp->timezone;
    if (options->finish && !options->archive)
        return options_parse_time('T', options->finish, &options->duration);
    return OPTIONS_RUN;
}

int options_parse(const struct subcommand *subcommand, int argc, char **argv,
                  struct options *options)
{
    pmLongOptions chosen[NOPTIONS + 1] = { 0 };
    char short_options[2 * NOPTIONS + 1] = "";
    pmOptions pcp = { .flags = subcommand->takes == ONLY_COMMAND ? PM_OPTFLAG_POSIX : 0,
                      .short_options = short_options,
                      .long_options = chosen,
                      .override = is_ours };

    choose_options(subcommand, chosen, short_options);
    argv[0] = "pmktrace";
    for (int i = 1; i < argc && subcommand->takes == COMMAND_AFTER_DASHES; i++) {
        if (strcmp(argv[i], "--") == 0) {
            options->command = argv + i + 1;
            argc = i;
        }
    }
    int status = take_flags(subcommand, argc, argv, &pcp, options);
    pmFreeOptions(&pcp);
    if (status != OPTIONS_RUN)
        return status;
    if (options->command && !options->command[0])
        return report(EXIT_USAGE, "a command must follow --");
    if (options->archive && subcommand->takes == COMMAND_AFTER_DASHES &&
        (options->host || options->command || options->container || options->events ||
         options->interval))
        return report(EXIT_USAGE, "-a reads an archive, so it cannot go with -h, -t, --container, "
                                  "--events or a command");
    bool picks_from_archive = strcmp(subcommand->name, "why") == 0;
    if (options->pid &&
        (options->command || options->nhosts > 1 || (options->archive && !picks_from_archive)))
        return report(EXIT_USAGE, "-p names one running process, so it cannot go with a command, "
                                  "-a or several -h");
    if (subcommand->takes != ONLY_COMMAND)
        return join_words(argv + pcp.optind, argc - pcp.optind, options);
    options->command = pcp.optind < argc ? argv + pcp.optind : NULL;
    return OPTIONS_RUN;
}
