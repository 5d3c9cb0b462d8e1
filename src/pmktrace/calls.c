/* calls.c - system calls in strace's notation: a view of spans:syscall. */
#include "base/array.h"
#include "client/archive.h"
#include "client/report.h"
#include "pmktrace/commands.h"
#include "pmktrace/output_file.h"
#include "pmktrace/watch/printing.h"

#include <signal.h>

#define CALLS "spans:syscall"
#define BUFFERS " | select *, buf, buff, ubuf, vec_val, msg_val, u_msg_ptr, list"
/* A call counts as one error if its result is negative, unless that is a restart code. */
#define SUMMARY                                                                                    \
    "| let errors = min(max(0 - ret, 0), 1) - min(max(3 - abs(ret + 514), 0), 1) "                 \
    "| stats sum duration, count, sum errors, p50 duration, max duration by syscall"

/* The calls that never return make no span, so their entries are shown. */
static const char *const spanless[] = {
    "; syscalls:sys_enter_exit*; syscalls:sys_enter_*sigreturn",
    "; syscalls:sys_enter_exit*",
    "",
};

static bool starts_with_word(const char *text, const char *word)
{
    return strncasecmp(text, word, strlen(word)) == 0 &&
           !strspn(text + strlen(word), SPEC_NAME_CHARACTERS);
}

static bool names_a_probe(const char *text)
{
    return text[strspn(text, SPEC_NAME_CHARACTERS "*?")] == ':';
}

/* Whether the spec sends calls one by one, and has not said what to do about those that wait. */
static bool can_show_waiting(const char *text)
{
    struct spec *spec;
    struct why ignored; /* it is reported when the spec is stored */

    if (spec_parse(text, strlen(text), &spec, &ignored) < 0)
        return false;
    bool can = spec->summary.kind == SPEC_NO_SUMMARY && !spec->period && !spec->open;
    spec_free(spec);
    return can;
}

/* The user's text is a whole spec, or else what narrows every call.  The caller frees the result.
 */
static char *make_spec(const struct options *options, const char *others, bool with_waiting)
{
    const char *text = options->words + strspn(options->words, " \t\r\n");
    const char *summary = options->summary ? SUMMARY : "";
    bool is_predicate =
        *text && *text != '|' && !starts_with_word(text, "if") && !starts_with_word(text, "set");
    struct output spec = { 0 };

    if (!names_a_probe(text))
        output_print(&spec, CALLS "%s%s%s%s", options->buffers && !options->archive ? BUFFERS : "",
                     options->summary ? "" : others, *text ? "; " : "", is_predicate ? "if " : "");
    output_print(&spec, "%s%s%s", text, *summary ? "\n" : "", summary);
    if (with_waiting && !names_a_probe(text) && can_show_waiting(spec.text))
        output_print(&spec, "\n| open too");
    return spec.text;
}

/* The command has been started by now, and keeps the output that we were given. */
static int open_output(void *context, const struct options *options, struct why *why)
{
    struct output_file file;
    int code = output_file_open(&file, options->output, why);

    (void)context;
    if (code >= 0 && file.fd != STDOUT_FILENO) {
        dup2(file.fd, STDOUT_FILENO);
        close(file.fd);
    }
    return code;
}

/* An archive may lack the calls that make no span, and if it has finished spans it has none that
 * wait.  The caller frees *spec, which is the last that was tried. */
static int replay_fullest(struct archive *archive, const struct options *options, char **spec,
                          struct why *why)
{
    int code = -EINVAL;

    for (size_t i = 0; i < 2 * ARRAY_COUNT(spanless) && code < 0; i++) {
        free(*spec);
        *spec = make_spec(options, spanless[i / 2], i % 2 == 0);
        code = archive_replay(archive, *spec, why);
    }
    return code;
}

static int show_archive(const struct options *options)
{
    struct archive archive;
    struct why why;
    char *spec = NULL;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int code = archive_open(&archive, options, &why);
    if (code >= 0)
        code = replay_fullest(&archive, options, &spec, &why);
    if (code < 0 || (code = open_output(NULL, options, &why)) < 0)
        report_why(&why, spec);
    else
        code = printing_replay(archive.replay, options);
    archive_close(&archive);
    free(spec);
    return code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int calls_main(const struct options *given)
{
    static const struct consumer consumer = { .prepare = open_output, .consume = printing_live };
    struct options options = *given;

    options.as_calls = true;
    if (options.buffers && (options.summary || names_a_probe(options.words)))
        return report(EXIT_USAGE, "-b cannot go with -c, or with a spec that names its probes; "
                                  "such a spec can say \"| select *, buf\"");
    if (options.archive)
        return show_archive(&options);
    if (options.start)
        return report(EXIT_USAGE, "-S needs an archive to start in; add -a");
    options.words = make_spec(given, spanless[0], true);
    int status = consumer_run(&options, &consumer);
    free(options.words);
    return status;
}
