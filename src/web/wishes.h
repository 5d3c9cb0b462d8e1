/* wishes.h - what the text of a spec says about how to show it. */
#ifndef KTRACE_WEB_WISHES_H
#define KTRACE_WEB_WISHES_H

#include "spec/spec.h"

struct wishes {
    enum spec_kind kind; /* "open too" is no table here */
    bool may_list_open;  /* it has spans, and could take that stage */
    /* It chooses spans by how they end.  The kernel does that cheaply, but not with that stage. */
    bool tests_ends;
    bool filters_switches, has_wait_ends;
};

/* Bad syntax is left for the source to report. */
struct wishes wishes_of(const char *text);

#endif
