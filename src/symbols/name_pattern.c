#include "symbols/name_pattern.h"

#include "symbols/demangle.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Mangling spells these with letters of its own. */
static const char implied_words[] =
    "std allocator basic_string basic_istream basic_ostream basic_iostream char_traits operator "
    "new delete co_await anonymous namespace lambda unnamed type default arg auto decltype nullptr "
    "sizeof void bool char8_t char16_t char32_t wchar_t short long unsigned __int128 __float128 "
    "_Float16 double _Complex __vector const volatile restrict noexcept true false ull non virtual "
    "covariant return thunk TLS init wrapper function for transaction clone closure shim vtable "
    "mut dyn unsafe extern usize isize u16 u32 u64 u128 i16 i32 i64 i128 f32 f64";

static void add_word(struct name_pattern *pattern, const char *start, size_t length)
{
    char *word = pattern->words[pattern->nwords];

    if (length < 3 || isdigit((unsigned char)*start))
        return;
    *(char *)mempcpy(word, start, MIN(length, NAME_PATTERN_WORD_MAX - 1)) = '\0';
    pattern->nwords += !strstr(implied_words, word);
}

void name_pattern_init(struct name_pattern *pattern, struct wildcard wildcard)
{
    const char *at = wildcard.text;

    *pattern = (struct name_pattern){ wildcard, .has_parameters = strchr(at, '(') != NULL };
    while (*at && *at != '[' && pattern->nwords < NAME_PATTERN_WORDS) {
        size_t length = strspn(at, WORD_CHARACTERS);

        add_word(pattern, at, length);
        at += length ? length : 1;
    }
}

/* Blanks do not count, so "f(char*,int)" is "f(char*, int)". */
static bool is_same_name(const char *asked, const char *name, const char *end)
{
    for (;; asked++, name++) {
        asked += strspn(asked, " ");
        name += strspn(name, " ");
        if (name >= end || *asked != *name)
            return name >= end && !*asked;
    }
}

/* A part of a function is no copy: a call may pass through both it and the function. */
static bool is_whole_copy(const char *suffix)
{
    return *suffix && !strstr(suffix, ".cold") && !strstr(suffix, ".part");
}

static bool matches_text(const struct name_pattern *pattern, const char *name, bool *is_copy)
{
    const char *asked = pattern->wildcard.text;

    if (pattern->wildcard.is_glob)
        return strcmp(asked, "*") == 0 || wildcard_matches(pattern->wildcard, name);
    if (is_same_name(asked, name, strchr(name, '\0')))
        return true;
    const char *suffix = demangle_suffix(name);
    return *is_copy = is_whole_copy(suffix) && is_same_name(asked, name, suffix);
}

static bool matches_form(const struct name_pattern *pattern, const char *symbol,
                         enum demangle_form form, struct name_match *out)
{
    char *name = demangle(symbol, form);

    if (name && matches_text(pattern, name, &out->is_copy))
        out->demangled = name;
    else
        free(name);
    return out->demangled != NULL;
}

bool name_pattern_matches(const struct name_pattern *pattern, const char *symbol,
                          struct name_match *out)
{
    *out = (struct name_match){ 0 };
    for (size_t i = 0; i < pattern->nwords; i++)
        if (!strstr(symbol, pattern->words[i]))
            return false;
    return matches_form(pattern, symbol, DEMANGLE_NAME, out) ||
           (pattern->has_parameters && matches_form(pattern, symbol, DEMANGLE_SIGNATURE, out)) ||
           matches_text(pattern, symbol, &out->is_copy);
}
