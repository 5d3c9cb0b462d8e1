#include "client/process/pmns.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static void blank_comments_and_directives(char *text)
{
    while ((text = strpbrk(text, "/#"))) {
        const char *closer = *text == '#' ? "\n" : "*/";
        const char *end = strstr(text + 1, closer);
        size_t length = end ? (size_t)(end - text) + strlen(closer) : strlen(text);
        memset(text, ' ', length);
        text += length;
    }
}

void pmns_split(char *text, int domain, FILE *roots, FILE *rest)
{
    bool in_block = false, in_root = false;

    blank_comments_and_directives(text);
    for (char *word; (word = strtok_r(text, " \t\r\n", &text));) {
        bool brace = *word == '{' || *word == '}';
        bool opens_root = !in_block && strcmp(word, "root") == 0;
        const char *colon = strchr(word, ':');
        FILE *to = in_root ? roots : rest;

        if (colon && !isdigit((unsigned char)*word))
            fprintf(to, "%d%s\n", domain, colon);
        else if (!opens_root && !(in_root && brace))
            fprintf(to, "%s\n", word);
        in_block = brace ? *word == '{' : in_block;
        in_root = opens_root || (in_root && *word != '}');
    }
}
