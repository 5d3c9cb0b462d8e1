/* json.h - JSON as flat records, through yajl.  A record is an object at the top, or in a list at
 * the top, or in the list that one member at the top names. */
#ifndef KTRACE_IMPORT_FORMATS_JSON_H
#define KTRACE_IMPORT_FORMATS_JSON_H

#include "import/reader.h"
#include "import/text.h"

struct json_value {
    struct text path; /* the names that lead to it, joined by dots */
    struct text text; /* a list is its own text, and true and false are 1 and 0; null is left out */
    bool is_number;
};

struct json_walk {
    void *context;
    const char *list; /* the member that holds the records, or NULL */
    void (*value)(void *context, const struct json_value *value);
    void (*outside)(void *context, const struct json_value *value); /* with list: in no record */
    bool (*record)(void *context, const char *start);               /* ends one; whether to go on */

    /* Left by a walk that fails. */
    const char *unfinished; /* the start of the record that it was in, or else the place */
    bool is_cut;            /* nothing is wrong but that the text ends too soon */
    bool only_list_is_open;
    char fault[128];
};

/* The text may hold several values.  Returns false if it is not all JSON. */
bool json_walk(struct json_walk *walk, struct text text);
/* The file from its first object, or list of them, which a title may stand above; or nothing. */
struct text json_find_records(struct bytes bytes);

#endif
