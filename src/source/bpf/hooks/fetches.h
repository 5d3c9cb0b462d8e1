/* fetches.h - makes the image of a dynamic probe's event from the registers, by the same fetch
 * arguments that tracefs is given for it, such as "count=+8(%si):u32". */
#ifndef KTRACE_SOURCE_BPF_HOOKS_FETCHES_H
#define KTRACE_SOURCE_BPF_HOOKS_FETCHES_H

#include "source/bpf/code/code.h"

#include <pcp/event.h>

/* The sites that one program serves.  It can fetch only what they all have in the same place. */
struct fetch_site {
    const char *lines;
    size_t length;
    enum fetch_context {
        FETCH_FROM_KPROBE,
        FETCH_FROM_UPROBE,
        FETCH_FROM_TRAMPOLINE, /* which has only the arguments and the result */
    } context;                 /* what SLOT_CONTEXT is */
};

/* Lends the text of a field's fetch, up to a space or a newline, or NULL. */
const char *fetches_find(struct fetch_site site, const char *name);
/* Leaves the word that such a text stands for in R1, and changes R0 to R5.  False if it cannot. */
bool fetches_write_word(struct code *code, enum fetch_context context, const char *text);
/* Fills in the fields that are in those words of the image.  Returns NULL, or a field that it
 * cannot fetch. */
const struct pmev_field *fetches_write_image(struct code *code, struct fetch_site site,
                                             const struct pmev_layout *layout, uint32_t needs);

#endif
