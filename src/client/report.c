#include "client/report.h"

#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define CONTEXT_BYTES 160 /* of a long line, on each side of the caret */

/* Prints text with a stand-in for whatever is not printable, and returns the columns taken. */
static int print_safely(FILE *to, const char *text, size_t length)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8);
    int columns = 0;

    for (size_t size; length > 0; text += size, length -= size) {
        wchar_t character = 0;
        size = mbrtowc(&character, text, length, &(mbstate_t){ 0 });
        if (size == 0 || size > length)
            size = 1;
        int width = character ? wcwidth(character) : -1;
        if (width > 0)
            fwrite(text, 1, size, to);
        else if (width < 0)
            fputc(*text == '\t' || *text == '\r' ? ' ' : '?', to);
        columns += abs(width);
    }
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
    return columns;
}

int report(int status, const char *fmt, ...)
{
    char text[1024];
    va_list ap;

    va_start(ap, fmt);
    vsnprintf(text, sizeof(text), fmt, ap);
    va_end(ap);
    fputs("pmktrace: ", stderr);
    print_safely(stderr, text, strlen(text));
    fputc('\n', stderr);
    return status;
}

/* Prints the line of spec that holds the byte at, then a caret under that byte. */
static void print_caret(FILE *to, const char *spec, size_t at)
{
    at = strnlen(spec, at);
    size_t start = at;
    while (start > 0 && spec[start - 1] != '\n' && at - start < CONTEXT_BYTES)
        start--;
    size_t rest = strcspn(spec + at, "\n");

    fputs("  ", to);
    int column = print_safely(to, spec + start, at - start);
    print_safely(to, spec + at, rest < CONTEXT_BYTES ? rest : CONTEXT_BYTES);
    fprintf(to, "\n  %*s^\n", column, "");
}

int report_why(const struct why *why, const char *spec)
{
    report(0, "%s", why->text);
    if (spec && why->at >= 0)
        print_caret(stderr, spec, (size_t)why->at);
    return EXIT_FAILURE;
}
