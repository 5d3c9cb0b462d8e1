#include "pmktrace-import/command_line.h"

#include "client/examples.h"
#include "client/options.h"
#include "client/report.h"
#include "spec/number.h"

#include <getopt.h>
#include <strings.h>

#define YEAR_2106 (UINT32_MAX * NUMBER_SEC)

static const struct {
    char letter;
    const char *name, *argument, *help;
} rows[] = {
    { 'o', "output", "NAME", "the archive to make; it must not exist" },
    { 'K', "compact", NULL, "write events in compressed blocks, which stock tools cannot read" },
    { 'a', "archive", "ARCHIVE", "copy in the sampled metrics of ARCHIVE" },
    { 'S', "start", "TIME", "put the first event at TIME, a date" },
    { 't', "interval", "TIME", "write lanes for pmchart at each TIME" },
    { 'r', "clock-rate", "RATE", "a clock that counts cycles ran at RATE, such as 2.4GHz" },
    { 'w', "time", "COLUMN", "the column of a table that has the time" },
    { 'l', "duration", "COLUMN", "the column that has the duration" },
    { 'n', "probe", "COLUMN", "the column that names the kind of event" },
    { 'u', "time-unit", "UNIT", "times that are numbers are in s, ms, us or ns" },
    { 'U', "duration-unit", "UNIT", "the same for durations" },
    { 'O', "date-order", "ORDER", "dates are written as dmy, mdy or ymd" },
    { 'k', "decimal", "MARK", "a fraction follows a point or a comma" },
    { 'V', "version", NULL, "print the version" },
    { '?', "help", NULL, "print this help" },
};

static int print_help(void)
{
    puts("Usage: pmktrace import [options] FILE...\n"
         "Turn other tools' traces into an archive.\n\nOptions:");
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        int width = printf("  -%c, --%s%s%s", rows[i].letter, rows[i].name,
                           rows[i].argument ? "=" : "", rows[i].argument ? rows[i].argument : "");
        printf("%*s%s\n", 28 - width, "", rows[i].help);
    }
    examples_print("import");
    return EXIT_SUCCESS;
}

/* A date and time, local unless it has a zone; or seconds since the epoch. */
static bool read_start(const char *argument, uint64_t *nsec)
{
    struct text text = text_from(argument + (*argument == '@')), rest = text;

    if (numeral_take_time(&rest, NUMBER_SEC, nsec) && text_is_empty(rest))
        return *nsec <= YEAR_2106;
    return dates_read(&(struct dates){ 0 }, text, nsec) == DATE_READ;
}

static bool read_rate(const char *argument, uint64_t *rate)
{
    static const char *const units[] = { "Hz", "kHz", "MHz", "GHz" };
    struct text text = text_from(argument);
    struct numeral numeral;
    uint64_t unit = 1;

    if (!numeral_take(&text, NUMERAL_PLAIN, &numeral))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(units); i++, unit *= 1000)
        if (text_is_empty(text) || strcasecmp(text.at, units[i]) == 0)
            return numeral_scale(&numeral, unit, rate) && *rate > 0 && *rate <= 10 * NUMBER_SEC;
    return false;
}

/* From 1, or 0. */
static int find_word(const char *word, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(word, words[i]) == 0)
            return i + 1;
    return 0;
}

/* Returns NULL, or what the option needs instead. */
static const char *take_choice(int letter, const char *argument, struct import_choices *choices)
{
    uint64_t *unit = letter == 'u' ? &choices->time_unit : &choices->duration_unit;

    switch (letter) {
    case 'w':
        choices->time = argument;
        return *argument ? NULL : "the name of a column";
    case 'l':
        choices->duration = argument;
        return NULL;
    case 'n':
        choices->probe = argument;
        return NULL;
    case 'O':
        choices->date_order = find_word(argument, (const char *[]){ "dmy", "mdy", "ymd", NULL });
        return choices->date_order ? NULL : "dmy, mdy or ymd";
    case 'k':
        choices->decimal = find_word(argument, (const char *[]){ "point", "comma", NULL });
        return choices->decimal ? NULL : "point or comma";
    case 'r':
        return read_rate(argument, &choices->clock_rate) ? NULL : "a rate such as 2.4GHz";
    default:
        return (*unit = dates_unit(text_from(argument))) ? NULL : "s, ms, us or ns";
    }
}

static int take_option(int letter, const char *argument, struct command_line *line)
{
    const char *needs = NULL;
    size_t row = 0;

    if (letter == 'a' && line->sampled)
        return report(EXIT_USAGE, "import takes one -a; join the archives' names with commas");
    if (letter == 'o')
        line->output = argument;
    else if (letter == 'K')
        line->compact = true;
    else if (letter == 'a')
        line->sampled = argument;
    else if (letter == 't')
        return options_parse_time(letter, argument, &line->interval);
    else if (letter != 'S')
        needs = take_choice(letter, argument, &line->choices);
    else if (!(line->has_start = read_start(argument, &line->start)))
        needs = "a time such as \"2026-01-31 14:05:00.25\" or 2026-01-31T14:05:00Z, or seconds "
                "since the epoch";
    while (rows[row].letter != letter)
        row++;
    return needs ? report(EXIT_USAGE, "--%s needs %s, not \"%s\"", rows[row].name, needs, argument)
                 : COMMAND_LINE_RUN;
}

int command_line_parse(int argc, char **argv, struct command_line *line)
{
    struct option options[ARRAY_COUNT(rows) + 1] = { 0 };
    char letters[2 * ARRAY_COUNT(rows) + 2] = ":", *end = letters + 1;
    int status = COMMAND_LINE_RUN;

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        options[i] =
            (struct option){ rows[i].name, rows[i].argument != NULL, NULL, rows[i].letter };
        end += sprintf(end, rows[i].argument ? "%c:" : "%c", rows[i].letter);
    }
    for (int letter; status == COMMAND_LINE_RUN &&
                     (letter = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        const char *word = argv[optind - 1];

        if (letter == 'V')
            return options_print_version();
        if (letter == '?' && (strcmp(word, "--help") == 0 || strcmp(word, "-?") == 0))
            return print_help();
        if (letter == '?' || letter == ':')
            return report(EXIT_USAGE, "%s %s; see pmktrace import --help", word,
                          letter == ':' ? "needs an argument" : "is not an option");
        status = take_option(letter, optarg, line);
    }
    line->files = argv + optind;
    line->count = argc - optind;
    if (status == COMMAND_LINE_RUN && (!line->output || line->count == 0))
        return report(EXIT_USAGE, "name the files, and the archive to write: FILE... -o ARCHIVE");
    return status;
}
