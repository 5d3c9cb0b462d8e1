/* probe_text.h - the name of a dynamic probe and its list of values, parsed.  No I/O.
 * Every "at" is a byte offset in the text. */
#ifndef KTRACE_SOURCE_DYNAMIC_PROBE_TEXT_H
#define KTRACE_SOURCE_DYNAMIC_PROBE_TEXT_H

#include "source/dynamic/fetch.h"
#include "symbols/wildcard.h"

#include <sys/types.h>

#define PROBE_STEPS_MAX 16
#define PROBE_IDENTIFIER_MAX 64

enum probe_family { PROBE_KERNEL, PROBE_USER, PROBE_MARKER };

struct probe_kind {
    const char *name;
    enum probe_family family;
    bool returns;
    const char *usage;
    bool counts;    /* it is function:, which is only listed, and has no values */
    bool of_callee; /* it is the return from the last function that this one calls */
};

/* What function:A:B turns out to be if A is a module.  It is parsed as if A were a file. */
extern const struct probe_kind probe_kernel_function;

struct probe_step {
    bool is_index;
    char name[PROBE_IDENTIFIER_MAX];
    uint32_t index;
    int at;
};

/* "name=file->f_path.dentry:x64".  The first step is the argument. */
struct probe_request {
    char name[FETCH_NAME_MAX + 1];
    struct probe_step steps[PROBE_STEPS_MAX];
    size_t nsteps;
    struct fetch_type type; /* FETCH_NONE if none was written */
};

struct probe_word {
    struct wildcard pattern; /* without quotes; "*" if it was left out */
    int at, end;
};

struct probe_text {
    const struct probe_kind *kind;
    struct probe_word path;  /* not for kernel probes; end is past any @PID */
    pid_t pid;               /* 0 if none was written */
    struct probe_word scope; /* the module or the provider */
    struct probe_word name;
    bool has_list;
    struct probe_request requests[FETCH_REQUESTS_MAX];
    size_t nrequests;
    char *words;   /* holds the patterns' texts */
    char source[]; /* as written */
};

/* The kind that text starts with, or NULL. */
const struct probe_kind *probe_kind_of(const char *text);

/* The quote that a user function's name needs on each side if it is to be read back, or "". */
const char *probe_quote_for(const char *name);

/* On success the caller owns *out, and releases it with free(). */
int probe_text_parse(const char *text, struct probe_text **out, struct why *why);

#endif
