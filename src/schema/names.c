#include "schema/names.h"

#include "base/array.h"
#include "spec/spec.h"
#include "spec/units.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

static const struct {
    const char *prefix;
    int type;
} types[] = {
    { NAMES_FIELD "s32.", PM_TYPE_32 },        { NAMES_FIELD "u32.", PM_TYPE_U32 },
    { NAMES_FIELD "s64.", PM_TYPE_64 },        { NAMES_FIELD "u64.", PM_TYPE_U64 },
    { NAMES_FIELD "float.", PM_TYPE_FLOAT },   { NAMES_FIELD "double.", PM_TYPE_DOUBLE },
    { NAMES_FIELD "string.", PM_TYPE_STRING }, { NAMES_FIELD "bytes.", PM_TYPE_AGGREGATE },
};

const char *names_stream_spec(const char *help)
{
    const char *end = help && names_after(help, NAMES_STREAM_HELP) ? strchr(help, '\n') : NULL;

    return end ? end + 1 : NULL;
}

const char *names_after(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(name, prefix, length) == 0 ? name + length : NULL;
}

static bool is_escape(const char *text)
{
    return text[0] == '_' && text[1] == 'x' && strspn(text + 2, "0123456789abcdef") >= 2;
}

bool names_append(char name[NAMES_SIZE], const char *text, size_t length)
{
    size_t used = strlen(name);

    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        bool plain = isalnum(c) || (c == '_' && !is_escape(text + i));

        if (used + sizeof("_x00.") > NAMES_SIZE)
            return false;
        used += (size_t)snprintf(name + used, NAMES_SIZE - used, plain ? "%c" : "_x%02x", c);
    }
    return true;
}

/* In place, as text only gets shorter. */
static char *unescape(char *text)
{
    char *to = text;

    for (const char *at = text; *at; to++) {
        bool escaped = is_escape(at);

        *to = (char)(escaped ? strtol((char[]){ at[2], at[3], '\0' }, NULL, 16) : *at);
        at += escaped ? 4 : 1;
    }
    *to = '\0';
    return text;
}

char *names_last_part(char *name)
{
    char *dot = strrchr(name, '.');

    return unescape(dot ? dot + 1 : name);
}

uint32_t names_hash(const char *name)
{
    uint32_t hash = 2166136261U; /* FNV-1a */

    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 16777619U;
    return hash;
}

pmID names_pmid(unsigned domain, const char *name, unsigned attempt)
{
    uint32_t number =
        (names_hash(name) + attempt) % ((NAMES_CLUSTERS - NAMES_FIRST_CLUSTER) * NAMES_ITEMS);

    return pmID_build(domain, NAMES_FIRST_CLUSTER + number / NAMES_ITEMS, number % NAMES_ITEMS);
}

bool names_of_field(const struct pmev_field *field, char name[NAMES_SIZE])
{
    size_t i = 0;

    while (i + 1 < ARRAY_COUNT(types) && types[i].type != pmev_field_type(field))
        i++;
    pmstrncpy(name, NAMES_SIZE, types[i].prefix);
    return names_append(name, field->name, strlen(field->name));
}

void names_describe_field(const char *name, pmDesc *desc)
{
    desc->type = PM_TYPE_UNKNOWN;
    for (size_t i = 0; i < ARRAY_COUNT(types); i++)
        if (names_after(name, types[i].prefix))
            desc->type = types[i].type;
    if (desc->type <= PM_TYPE_U64 && units_stated(name).kind)
        desc->units = units_for_pcp(units_stated(name));
}

void names_field_help(const char *name, bool one_line, char *text, size_t size)
{
    snprintf(text, size, "the field %s of an event%s", strrchr(name, '.') + 1,
             one_line ? ""
                      : ".\nIt is a parameter of the records of each probe that has a field of "
                        "this name and\ntype, and has no value of its own.");
}

bool names_to_tracepoint(const char *name, char tracepoint[NAMES_SIZE])
{
    const char *text = names_after(name, NAMES_PROBE);
    char again[NAMES_SIZE] = NAMES_PROBE;

    if (!text || strlen(text) >= NAMES_SIZE || !strchr(text, '.'))
        return false;
    pmstrncpy(tracepoint, NAMES_SIZE, text);
    *strchr(tracepoint, '.') = ':';

    const char *colon = strchr(unescape(tracepoint), ':');
    if (!colon || !names_append(again, tracepoint, (size_t)(colon - tracepoint)))
        return false;
    pmstrncat(again, sizeof(again), ".");
    return names_append(again, colon + 1, strlen(colon + 1)) && strcmp(again, name) == 0;
}

/* A function with one of the subtree's own names has its first letter escaped. */
static bool is_reserved(const char *function)
{
    return fnmatch("@(buckets|client|set|usage)", function, FNM_EXTMATCH) == 0;
}

static bool is_spelling_of(const char *name, const char *function)
{
    char again[NAMES_SIZE] = NAMES_FUNCTION;

    if (function[strspn(function, SPEC_NAME_CHARACTERS ".$")])
        return false;
    if (is_reserved(function))
        snprintf(again, sizeof(again), NAMES_FUNCTION "_x%02x", (unsigned char)*function++);
    return names_append(again, function, strlen(function)) && strcmp(again, name) == 0;
}

bool names_to_function(const char *name, char function[NAMES_SIZE])
{
    const char *part = names_after(name, NAMES_FUNCTION);
    char copy[NAMES_SIZE];

    if (!part || !*part || part[strspn(part, SPEC_NAME_CHARACTERS)] || is_reserved(part))
        return false;
    snprintf(copy, sizeof(copy), "%s", name);
    const char *unescaped = names_last_part(copy);
    /* Nothing needs the escape that __x64_sys_read seems to have. */
    snprintf(function, NAMES_SIZE, "%s", is_spelling_of(name, unescaped) ? unescaped : part);
    return true;
}
