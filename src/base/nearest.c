#include "base/nearest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define FAR 1000U

static bool alike(char a, char b)
{
    return a == b || tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Counts insertions, deletions, changes and swaps, ignoring case.  FAR if over the limit, so
 * only the cells within limit of the diagonal are needed. */
static unsigned count_edits(const char *a, size_t a_length, const char *b, size_t b_length,
                            unsigned limit)
{
    if (a_length > b_length + limit || b_length > a_length + limit)
        return FAR;
    for (; a_length > 0 && b_length > 0 && alike(*a, *b); a++, b++)
        a_length--, b_length--;

    unsigned rows[3][NEAREST_NAME_MAX + 1] = { 0 };
    for (unsigned j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (unsigned i = 1; i <= a_length; i++) {
        unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        unsigned j = i > limit ? i - limit : 1, least = row[j - 1] = i;

        for (; j <= MIN(b_length, i + limit); j++) {
            unsigned changed = above[j - 1] + !alike(a[i - 1], b[j - 1]);

            row[j] = MIN(changed, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
            least = MIN(least, row[j]);
        }
        row[j] = FAR;
        if (least > limit)
            return FAR;
    }
    return rows[a_length % 3][b_length] <= limit ? rows[a_length % 3][b_length] : FAR;
}

/* A slip of the finger is closest; after that, a name of which only a part was typed. */
static unsigned measure(const char *wrong, const char *name)
{
    size_t wrong_length = strlen(wrong), length = strlen(name);
    unsigned limit = MIN((unsigned)(wrong_length + 1) / 3, 3U);

    if (length >= NEAREST_NAME_MAX)
        return FAR;
    unsigned edits = count_edits(wrong, wrong_length, name, length, limit);
    if (edits == FAR && wrong_length >= 3 && strcasestr(name, wrong))
        return limit + (unsigned)(length - wrong_length);
    return edits;
}

void nearest_init(struct nearest *nearest, const char *wrong)
{
    nearest->wrong = wrong;
    nearest->count = 0;
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    unsigned distance = measure(nearest->wrong, name);
    size_t place = 0;

    if (distance == FAR)
        return;
    for (; place < nearest->count && nearest->best[place].distance <= distance; place++)
        if (strcmp(nearest->best[place].name, name) == 0)
            return;
    if (place == NEAREST_KEPT)
        return;
    if (nearest->count < NEAREST_KEPT)
        nearest->count++;
    for (size_t i = nearest->count - 1; i > place; i--)
        nearest->best[i] = nearest->best[i - 1];
    snprintf(nearest->best[place].name, NEAREST_NAME_MAX, "%s", name);
    nearest->best[place].distance = distance;
}

void nearest_suggest(const struct nearest *nearest, struct why *why)
{
    for (size_t i = 0; i < nearest->count; i++) {
        bool last = i + 1 == nearest->count;
        const char *later = last ? " or " : ", ";

        why_set_at(why, 0, why->at, "%s%s%s%s", why->text, i == 0 ? "; did you mean " : later,
                   nearest->best[i].name, last ? "?" : "");
    }
}
