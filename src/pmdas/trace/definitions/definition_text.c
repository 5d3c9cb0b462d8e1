#include "pmdas/trace/definitions/definition_text.h"

#include "engine/stats/summary_shape.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static int check_name(const char *name, struct why *why)
{
    size_t length = 0;

    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    if (name[length] || !isalpha((unsigned char)name[0]) || length > DEFINITION_NAME_MAX)
        return why_set(why, -EINVAL,
                       "write NAME = SPEC, where NAME is a letter and then up to %d letters, "
                       "digits and _; \"%.80s\" is not",
                       DEFINITION_NAME_MAX - 1, name);
    return 0;
}

int definition_text_split(char *text, char **name, char **spec, struct why *why)
{
    static const char mark[] = "\xef\xbb\xbf";
    char *equals = strchr(text, '=');

    if (!equals)
        return why_set(why, -EINVAL,
                       "write NAME = SPEC to define a stream, or NAME = to remove it");
    *equals = '\0';
    *name = trim(strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text);
    *spec = trim(equals + 1);
    return check_name(*name, why);
}

static void read_flight(const struct spec *spec, struct definition_traits *traits)
{
    const struct spec_setting *settings = spec->settings;

    traits->flight = settings[SPEC_FLIGHT].value;
    traits->always |= traits->flight;
    traits->every = settings[SPEC_EVERY].given ? settings[SPEC_EVERY].value : 60000000000ULL;
    traits->disk = settings[SPEC_DISK].given ? settings[SPEC_DISK].value : 1ULL << 30;
    traits->triggered = spec->has_trigger;
}

static int read_table(const struct spec *spec, struct definition_traits *traits, struct why *why)
{
    const struct spec_summary *table = &spec->summary;

    if (spec->period) /* then it is a stream, of one table after another */
        return 0;
    if (spec->open || table->top || table->rows || table->next)
        return why_set_at(why, -EINVAL, table->at,
                          "a definition's table is a set of counters, so it cannot have top, open, "
                          "a second table, or \"if\" after it; add every, to make it a stream");
    traits->ncolumns = table->ncolumns;
    memcpy(traits->columns, table->columns, sizeof(traits->columns));
    for (size_t i = 0; i < table->nvalues; i++)
        traits->units[i] = summary_units(table->values[i].text, spec->has_spans);
    return 0;
}

int definition_text_check(const char *name, const char *spec, struct definition_traits *traits,
                          struct why *why)
{
    struct spec *parsed;
    int code = check_name(name, why);

    if (code < 0 || (code = spec_parse(spec, strlen(spec), &parsed, why)) < 0)
        return code;
    const struct spec_setting *settings = parsed->settings;
    *traits = (struct definition_traits){
        /* The default is read through trace.events, and objects are refused when planned. */
        .kind =
            strcmp(name, DEFINITION_DEFAULT) == 0 || parsed->kind == SPEC_OBJECTS || parsed->period
                ? SPEC_EVENTS
                : parsed->kind,
        .summary = parsed->summary.kind,
        .keyed = parsed->summary.nkeys > 0,
        .open = settings[SPEC_READERS].given && settings[SPEC_READERS].value,
        .always = settings[SPEC_ALWAYS].given ? settings[SPEC_ALWAYS].value != 0
                                              : strcmp(name, DEFINITION_DEFAULT) == 0,
        .stacks_once = settings[SPEC_STACKS].value != 0,
        .tree = settings[SPEC_TREE].given,
        .buffer = settings[SPEC_BUFFER].given ? settings[SPEC_BUFFER].value : 0,
    };
    if (traits->kind == SPEC_TABLE && parsed->is_functions)
        traits->kind = SPEC_FUNCTIONS;
    if (traits->summary && (!strcmp(name, DEFINITION_DEFAULT) || !strcmp(name, DEFINITION_USAGE)))
        code = why_set(why, -EINVAL, "statistics cannot be named %s; choose another name", name);
    if (code >= 0)
        code = read_table(parsed, traits, why);
    read_flight(parsed, traits);
    if (traits->flight &&
        (parsed->period || traits->kind != SPEC_EVENTS || strcmp(name, DEFINITION_DEFAULT) == 0))
        code =
            why_set(why, -EINVAL, "a flight recorder holds plain events, and is not the default");
    if (settings[SPEC_DENSE].given)
        code = why_set_at(why, -EINVAL, settings[SPEC_DENSE].at,
                          "a definition cannot be dense, since any client may read it");
    if (parsed->nclauses == 0)
        code = why_set(why, -EINVAL, "the definition of %s names no probe", name);
    spec_free(parsed);
    return code;
}
