#include "import/formats/text_pairs.h"

#define ATTEMPTS_MAX 256 /* so that no line takes long, however it is made */

static bool add(struct text_pairs *pairs, struct text name, struct text value)
{
    if (pairs->count == TEXT_PAIRS_MAX)
        return false;
    pairs->pair[pairs->count++] = (struct text_pair){ name, value, false };
    return true;
}

static bool is_name(struct text text)
{
    return text.at < text.end && !text_is_digit(*text.at) && text_size(text) <= TEXT_NAME_MAX;
}

/* Each field takes as little as lets the rest match. */
static bool match(struct text_pairs *pairs, const char *pattern, struct text text, int *attempts)
{
    for (; *pattern != '{'; pattern++, text.at++) {
        if (!*pattern || text.at == text.end || *pattern != *text.at)
            return text.at == text.end &&
                   (!*pattern || (*pattern == ' ' && pattern[1] == '{' &&
                                  match(pairs, pattern + 1, text, attempts)));
    }
    bool is_free = pattern[1] == '$';
    struct text name = { pattern + 1 + is_free, strchr(pattern, '}') };
    const char *rest = name.end + 1;
    size_t count = pairs->count;

    for (const char *end = text.at;; end++) {
        if ((end == text.end || (*rest && *end == *rest)) && (is_free || end > text.at)) {
            pairs->count = count;
            if (name.at < name.end)
                add(pairs, name, (struct text){ text.at, end });
            if (--*attempts > 0 && match(pairs, rest, (struct text){ end, text.end }, attempts))
                return true;
        }
        if (end == text.end || *attempts <= 0 || (!is_free && (*end == ' ' || *end == ':')))
            return false;
    }
}

bool text_pairs_match(struct text_pairs *pairs, const char *pattern, struct text text)
{
    int attempts = ATTEMPTS_MAX;

    pairs->count = 0;
    return match(pairs, pattern, text, &attempts);
}

static bool is_in_argument(char c)
{
    return c != ',' && c != ' ';
}

/* Newer kernels show what a pointer leads to: 0x7f00 "/etc/passwd" */
static bool take_pointee(struct text_pairs *pairs, struct text name, struct text *text)
{
    const char *close = memmem(text->at, text_size(*text), "\", ", strlen("\", "));
    struct text value = { text->at, close ? close : text->end };

    if (!close && !text_cut(&value, "\""))
        return false;
    text->at = value.end + 1;
    pairs->pair[pairs->count - 1].is_pointer = true;
    return add(pairs, name, value);
}

bool text_pairs_arguments(struct text_pairs *pairs, struct text text)
{
    for (pairs->count = 0; text.at < text.end;) {
        const char *colon = memchr(text.at, ':', text_size(text));
        struct text declaration = { text.at, colon ? colon : text.at };
        struct text name = text_cut_while(&declaration, text_is_word);

        text.at = name.end;
        if (!is_name(name) || !text_skip(&text, ": ") ||
            !add(pairs, name, text_take_while(&text, is_in_argument)) ||
            (text_skip(&text, " \"") && !take_pointee(pairs, name, &text)) ||
            (text.at < text.end && !text_skip(&text, ", ")))
            return false;
    }
    return true;
}

void text_pairs_whole(struct text_pairs *pairs, struct text text)
{
    pairs->count = 0;
    if (text.at < text.end)
        add(pairs, TEXT("text"), text);
}

/* Takes off what separates a value from the next name, and a unit. */
static struct text tidy(struct text value, bool in_brackets)
{
    text_cut(&value, "[");
    value = text_trim(value);
    if (!text_cut(&value, " ==>") && !text_cut(&value, " [ns]") && !text_cut(&value, ",") &&
        in_brackets)
        text_cut(&value, "]");
    return value;
}

/* The name before an equals sign, if it starts a word. */
static struct text name_before(struct text text, bool at_start, bool *in_brackets)
{
    text_cut(&text, " ");
    struct text name = text_cut_while(&text, text_is_word);

    *in_brackets = text_cut(&text, "[");
    if (text.at == text.end ? at_start : text_is_blank(text.end[-1]))
        return name;
    return (struct text){ name.end, name.end };
}

static bool split_at_equals(struct text_pairs *pairs, struct text text)
{
    struct text name = TEXT("text");
    const char *value = text.at, *searched = text.at;
    bool in_brackets = false, next_in_brackets;

    for (const char *equals; (equals = memchr(searched, '=', (size_t)(text.end - searched)));) {
        struct text next =
            name_before((struct text){ searched, equals }, searched == text.at, &next_in_brackets);

        searched = equals + 1;
        if (!is_name(next) || (searched < text.end && *searched == '=' && equals[-1] == ' '))
            continue;
        if (next.at - next_in_brackets > text.at &&
            !add(pairs, name, tidy((struct text){ value, next.at }, in_brackets)))
            return false;
        name = next;
        value = searched;
        in_brackets = next_in_brackets;
    }
    return value > text.at && add(pairs, name, tidy((struct text){ value, text.end }, in_brackets));
}

static bool is_in_value(char c)
{
    return c != ' ';
}

/* Only if every value starts as a number, or prose would pass for pairs. */
static bool split_at_spaces(struct text_pairs *pairs, struct text text)
{
    for (pairs->count = 0; text.at < text.end; text_skip(&text, " ")) {
        struct text name = text_take_while(&text, text_is_word);

        if (!is_name(name) || !text_skip(&text, " ") || text.at == text.end ||
            !(text_is_digit(*text.at) || *text.at == '-') ||
            !add(pairs, name, tidy(text_take_while(&text, is_in_value), false)))
            return false;
    }
    return true;
}

void text_pairs_split(struct text_pairs *pairs, struct text text)
{
    pairs->count = 0;
    if (!split_at_equals(pairs, text) && !split_at_spaces(pairs, text))
        text_pairs_whole(pairs, text);
}
