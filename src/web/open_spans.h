/* open_spans.h - the spans that had not ended when the stage "open too" last listed them.  Each
 * list takes the place of the one before.  They are drawn, but are in no count or total. */
#ifndef KTRACE_WEB_OPEN_SPANS_H
#define KTRACE_WEB_OPEN_SPANS_H

#include "web/tracks.h"

/* An open span's name is this or more, which no event's id is.  It keeps it from list to list. */
#define OPENS_FIRST_NAME (INT64_C(1) << 32)
#define OPENS_LAST_NAME (2 * OPENS_FIRST_NAME - 1)

struct open_span {
    int64_t name, keys[GROUPINGS];
    struct period period; /* up to the time of the list */
    uint32_t id;          /* among the list's events */
    bool is_run;
    bool has_ended; /* since then */
};

struct open_list {
    struct events events;
    struct open_span *spans; /* in order of start */
    size_t count;
    uint64_t expected, omitted; /* the second did not fit in the list */
};

struct open_spans { /* starts as all zeros */
    struct open_list shown, coming;
    size_t ended;
    bool are_listed; /* a list has begun, at some time */
};

/* Whether a record is the head of such a list. */
bool open_spans_is_head(const struct shaped *record);
/* These take a head and one of its rows.  A list that is whole is marked in the tracks. */
int open_spans_begin(struct open_spans *opens, struct tracks tracks[GROUPINGS],
                     const struct shaped *head);
int open_spans_add(struct open_spans *opens, struct tracks tracks[GROUPINGS],
                   const struct kind *kind, const struct shaped *record,
                   const int64_t keys[GROUPINGS]);
/* Takes a span that has ended, and has those keys, off the list. */
void open_spans_end(struct open_spans *opens, uint64_t start, const int64_t keys[GROUPINGS]);
const struct open_span *open_spans_find(const struct open_spans *opens, int64_t name); /* or NULL */
void open_spans_clear(struct open_spans *opens);

static inline uint64_t open_spans_count(const struct open_spans *opens)
{
    return opens->shown.count - opens->ended + opens->shown.omitted;
}

#endif
