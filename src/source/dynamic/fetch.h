/* fetch.h - one value that a probe records: where it is, and what type it has.
 * Its text is made of numbers, register names and a checked identifier alone. */
#ifndef KTRACE_SOURCE_DYNAMIC_FETCH_H
#define KTRACE_SOURCE_DYNAMIC_FETCH_H

#include "source/dynamic/arch.h"
#include "spec/spec.h"

#include <stdint.h>

/* The kernel's limits. */
#define FETCH_NAME_MAX 32
#define FETCH_TEXT_MAX 63
#define FETCH_ARRAY_MAX 64

#define FETCH_ARGUMENTS_MAX 16 /* of one function or marker */
#define FETCH_REQUESTS_MAX 24
#define FETCH_VALUES_MAX (FETCH_ARGUMENTS_MAX + FETCH_REQUESTS_MAX + 1) /* with "namesake" */
#define FETCH_HIDDEN_MAX 6 /* those of user_frame.h, or padding */
#define FETCH_LIST_MAX 96  /* has room for the hidden fields of every string, and some pointers */

enum fetch_form { FETCH_NONE, FETCH_SIGNED, FETCH_UNSIGNED, FETCH_HEX, FETCH_STRING };

struct fetch_type {
    enum fetch_form form;
    uint8_t size; /* of an integer */
};

struct fetch {
    char name[FETCH_NAME_MAX + 1];
    char base[FETCH_TEXT_MAX + 2]; /* a text that fills this is too long */
    bool in_memory;                /* the value lies at base + offset, rather than being base */
    int64_t offset;
    struct fetch_type type;
    uint32_t count;    /* of an array; a string with a count is the array, not its address */
    uint8_t bit_width; /* of a bit field */
    uint8_t bit_offset;
    bool is_user;                    /* a pointer that the kernel marks __user */
    char length[FETCH_TEXT_MAX + 2]; /* where that of a string is, if no NUL ends it; or "" */
};

struct fetch_list {
    struct fetch items[FETCH_LIST_MAX];
    size_t count;
};

/* "s8" to "u64", "x8" to "x64", or "string", in any case. */
bool fetch_type_named(const char *name, struct fetch_type *out);
/* Of the C identifier that text starts with, or 0. */
size_t fetch_identifier_length(const char *text);
/* Whether the kernel takes this as the name of a field. */
bool fetch_name_is_valid(const char *name);
/* N for "argN", else 0. */
unsigned fetch_argument_number(const char *name);

/* Each gives an x64.  Slots count the argument registers, then words on the stack, from 0. */
struct fetch fetch_slot(const struct arch *arch, unsigned slot);
struct fetch fetch_return_value(void);
void fetch_name_argument(struct fetch *fetch, unsigned number);

/* From a pointer to what it points at. */
void fetch_follow(struct fetch *fetch);
/* Makes a pointer one to a string of that length. */
void fetch_count_by(struct fetch *pointer, const struct fetch *length);
/* Applies the type that the user wrote, if any.  A value is never read past its own width. */
int fetch_retype(struct fetch *fetch, struct fetch_type type, struct why *why);
/* The bytes that it takes in the fixed part of an event. */
unsigned fetch_size(const struct fetch *fetch);
/* "+8(%di):s32" */
int fetch_render(const struct fetch *fetch, char text[FETCH_TEXT_MAX + 1], struct why *why);

/* Whether one event of the kernel's can have both. */
bool fetch_lists_agree(const struct fetch_list *a, const struct fetch_list *b);
/* These add the hidden fields of format_probe.h, by which unread_values.h finds what the kernel
 * could not read.  Call one of them once, when the list is complete. */
int fetch_list_guard_user(struct fetch_list *list, struct why *why);
void fetch_list_guard_kernel(struct fetch_list *list);
/* Replaces the value of the same name, or else appends. */
void fetch_list_put(struct fetch_list *list, const struct fetch *fetch);

#endif
