/* options.h - the command line of a subcommand. */
#ifndef KTRACE_CLIENT_OPTIONS_H
#define KTRACE_CLIENT_OPTIONS_H

#include "client/process/child.h"

#include <stdbool.h>
#include <stdint.h>

#define OPTIONS_METRICS_MAX 64
#define OPTIONS_HOSTS_MAX 256
#define OPTIONS_ARCHIVES_MAX 256

struct options_limit {
    uint64_t bytes, nsec; /* 0 if not given */
};

struct options {
    const char *archives[OPTIONS_ARCHIVES_MAX]; /* each -a */
    int narchives;
    char *archive;      /* all of those, joined by commas; the caller frees it */
    const char *output; /* this and that are NULL if they are not given */
    struct options_limit volume, keep;
    bool compact, last_boot;
    const char *start, *finish; /* -S and -T as written, for an archive */
    struct {
        const char *start, *finish;
    } windows[3]; /* the same again: those before any -a, and those after the first and second */
    char *metrics[OPTIONS_METRICS_MAX];
    int nmetrics;
    const char *host;                     /* NULL: this machine's agent, or a private one */
    const char *hosts[OPTIONS_HOSTS_MAX]; /* each -h; host is the first */
    int nhosts;
    const char *config;   /* NULL: none */
    const char *timezone; /* NULL: the local one, unless host_zone */
    bool host_zone, json, explain, off_cpu, events, container, buffers, summary;
    bool as_calls;               /* system calls print in strace's notation */
    uint64_t interval, duration; /* nanoseconds; 0 if not given */
    uint64_t count;              /* 0 if not given */
    uint64_t memory;             /* bytes; 0 if not given */
    uint16_t port;               /* 0 if not given */
    char *words;                 /* the arguments joined by spaces; the caller frees it */
    int nwords;
    bool snapshot;      /* the words name a flight recorder, which is read once */
    char **arguments;   /* the same, one by one */
    const char *format; /* NULL if it is not given */
    char **command;     /* NULL if there is none */
    pid_t pid;          /* the process to trace in place of a command, or 0 */
    struct inheritance inheritance;
};

enum takes_command { NO_COMMAND, COMMAND_AFTER_DASHES, ONLY_COMMAND };

struct subcommand {
    const char *name, *arguments, *summary;
    const char
        *letters; /* of its options; "h+" takes several hosts, and "c!" is the -c with no value */
    enum takes_command takes;
    int (*run)(const struct options *options); /* NULL if it is the program pmktrace-NAME */
};

#define OPTIONS_RUN (-1)

/* argv[0] is the subcommand's name.  Returns OPTIONS_RUN, or the status to exit with. */
int options_parse(const struct subcommand *subcommand, int argc, char **argv,
                  struct options *options);
int options_print_version(void);
/* For the argument of the option with that letter.  Returns as options_parse() does. */
int options_parse_time(int letter, const char *text, uint64_t *nsec);
/* libpcp takes "ms" for minutes, so this spells it "msec".  Accepts NULL; the caller frees it. */
char *options_time_for_libpcp(const char *text);

#endif
