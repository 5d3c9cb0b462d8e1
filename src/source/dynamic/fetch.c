#include "source/dynamic/fetch.h"

#include "base/text.h"
#include "schema/format/format_probe.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PIECE_MAX 128
#define COUNTED_STRINGS_MAX 12 /* all must fit in a page of the kernel's buffer */

static const char form_letters[] = {
    [FETCH_SIGNED] = 's', [FETCH_UNSIGNED] = 'u', [FETCH_HEX] = 'x'
};

bool fetch_type_named(const char *name, struct fetch_type *out)
{
    char known[8];

    for (enum fetch_form form = FETCH_SIGNED; form <= FETCH_HEX; form++) {
        for (uint8_t size = 1; size <= 8; size *= 2) {
            snprintf(known, sizeof(known), "%c%d", form_letters[form], 8 * size);
            *out = (struct fetch_type){ form, size };
            if (strcasecmp(name, known) == 0)
                return true;
        }
    }
    *out = (struct fetch_type){ FETCH_STRING, 8 };
    return strcasecmp(name, "string") == 0;
}

size_t fetch_identifier_length(const char *text)
{
    return isdigit((unsigned char)*text) ? 0 : strspn(text, SPEC_NAME_CHARACTERS);
}

bool fetch_name_is_valid(const char *name)
{
    size_t length = fetch_identifier_length(name);

    return length && !name[length] && length <= FETCH_NAME_MAX &&
           strncmp(name, "common_", 7) != 0 && strncmp(name, "__probe_", 8) != 0;
}

unsigned fetch_argument_number(const char *name)
{
    char *end;

    if (strncmp(name, "arg", 3) != 0 || name[3] < '1' || name[3] > '9')
        return 0;
    unsigned long number = strtoul(name + 3, &end, 10);
    return *end || number > FETCH_ARGUMENTS_MAX ? 0 : number;
}

struct fetch fetch_slot(const struct arch *arch, unsigned slot)
{
    struct fetch fetch = { .type = { FETCH_HEX, 8 } };

    if (slot < arch->narguments)
        snprintf(fetch.base, sizeof(fetch.base), "%s", arch->arguments[slot]);
    else
        snprintf(fetch.base, sizeof(fetch.base), "$stack%u",
                 slot - arch->narguments + arch->first_stack_slot);
    return fetch;
}

struct fetch fetch_return_value(void)
{
    return (struct fetch){ .name = "retval", .base = "$retval", .type = { FETCH_HEX, 8 } };
}

void fetch_name_argument(struct fetch *fetch, unsigned number)
{
    snprintf(fetch->name, sizeof(fetch->name), "arg%u", number);
}

static void render_place(const struct fetch *fetch, char text[PIECE_MAX])
{
    if (fetch->in_memory)
        snprintf(text, PIECE_MAX, "%+" PRId64 "(%s)", fetch->offset, fetch->base);
    else
        snprintf(text, PIECE_MAX, "%s", fetch->base);
}

static void copy_place(const struct fetch *fetch, char to[FETCH_TEXT_MAX + 2])
{
    char place[PIECE_MAX];

    render_place(fetch, place);
    *(char *)mempcpy(to, place, strnlen(place, FETCH_TEXT_MAX + 1)) = '\0';
}

void fetch_count_by(struct fetch *pointer, const struct fetch *length)
{
    pointer->type.form = FETCH_STRING;
    copy_place(length, pointer->length);
}

void fetch_follow(struct fetch *fetch)
{
    copy_place(fetch, fetch->base);
    fetch->in_memory = true;
    fetch->offset = 0;
}

int fetch_retype(struct fetch *fetch, struct fetch_type type, struct why *why)
{
    if (type.form == FETCH_NONE)
        return 0;
    if (fetch->bit_width)
        return why_set(why, -EINVAL, "%s is a bit field, which takes no type", fetch->name);
    if (type.form == FETCH_STRING && fetch->type.size != (fetch->count ? 1 : 8))
        return why_set(why, -EINVAL, "%s is not a pointer, so it cannot be read as a string",
                       fetch->name);
    fetch->type.form = type.form;
    if (type.form != FETCH_STRING && !fetch->count && type.size < fetch->type.size)
        fetch->type.size = type.size;
    return 0;
}

static void render_type(const struct fetch *fetch, char text[PIECE_MAX])
{
    char letter = form_letters[fetch->type.form == FETCH_STRING ? FETCH_NONE : fetch->type.form];
    int bits = 8 * fetch->type.size;

    /* Plain "string" reads either address space on x86-64 and arm64, so a kernel whose BTF has
     * no __user tags still gives the right text. */
    if (fetch->type.form == FETCH_STRING)
        snprintf(text, PIECE_MAX, "%s", fetch->is_user ? "ustring" : "string");
    else if (fetch->bit_width)
        snprintf(text, PIECE_MAX, "b%d@%d/%d", fetch->bit_width, fetch->bit_offset, bits);
    else if (fetch->count)
        snprintf(text, PIECE_MAX, "%c%d[%u]", letter, bits, fetch->count);
    else
        snprintf(text, PIECE_MAX, "%c%d", letter, bits);
}

int fetch_render(const struct fetch *fetch, char text[FETCH_TEXT_MAX + 1], struct why *why)
{
    char place[PIECE_MAX], type[PIECE_MAX];
    struct fetch read = *fetch;

    if (fetch->type.form == FETCH_STRING && !fetch->count)
        fetch_follow(&read);
    else if (fetch->type.form != FETCH_STRING && fetch->count > FETCH_ARRAY_MAX)
        return why_set(why, -E2BIG, "%s has %u elements and the limit is %d; pick one with [N]",
                       fetch->name, fetch->count, FETCH_ARRAY_MAX);
    render_place(&read, place);
    render_type(&read, type);
    if (snprintf(text, FETCH_TEXT_MAX + 1, "%s:%s", place, type) > FETCH_TEXT_MAX)
        return why_set(why, -E2BIG, "%s follows more pointers than the kernel can", fetch->name);
    return 0;
}

bool fetch_lists_agree(const struct fetch_list *a, const struct fetch_list *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        const struct fetch *left = &a->items[i], *right = &b->items[i];
        if (left->type.form != right->type.form || left->type.size != right->type.size ||
            left->count != right->count || left->bit_width != right->bit_width ||
            strcmp(left->name, right->name) != 0)
            return false;
    }
    return a->count == b->count;
}

void fetch_list_put(struct fetch_list *list, const struct fetch *fetch)
{
    size_t i = 0;

    while (i < list->count && strcmp(list->items[i].name, fetch->name) != 0)
        i++;
    list->items[i] = *fetch;
    list->count += i == list->count;
}

static struct fetch words_of(struct fetch string, unsigned bytes)
{
    if (!string.count)
        fetch_follow(&string);
    string.type = (struct fetch_type){ FETCH_HEX, 8 };
    string.count = bytes / 8;
    return string;
}

static bool is_visible(const struct fetch *value)
{
    return !text_starts_with(value->name, "__probe_");
}

static void add_address(struct fetch_list *list, const struct fetch *string, unsigned number)
{
    struct fetch *address = &list->items[list->count++];

    *address = (struct fetch){ .type = { FETCH_HEX, 8 } };
    snprintf(address->name, sizeof(address->name), FORMAT_PROBE_ADDRESS "%u", number);
    if (string->count)
        memcpy(address->base, string->base, sizeof(address->base));
    else
        copy_place(string, address->base);
}

/* Notes that the pointer with that much text leads to a value.  Its bits wait in its offset. */
static void add_pointer(struct fetch_list *list, size_t first, const char *text, int length,
                        unsigned number)
{
    struct fetch pointer = { .type = { FETCH_HEX, 8 } };
    size_t i = first;

    snprintf(pointer.base, sizeof(pointer.base), "%.*s", length, text);
    if (strstr(" %sp %bp %ip %pc ", pointer.base))
        return;
    while (i < list->count && strcmp(list->items[i].base, pointer.base) != 0)
        i++;
    if (i == list->count && list->count < FETCH_LIST_MAX - FETCH_HIDDEN_MAX)
        list->items[list->count++] = pointer;
    if (i < list->count)
        list->items[i].offset |= INT64_C(1) << number;
}

/* A user probe that fails at the last step gives 0 by itself. */
static void add_pointers(struct fetch_list *list, size_t first, const struct fetch *value,
                         unsigned number, bool is_user)
{
    const char *text = value->base, *end = text + strlen(text);

    if (value->in_memory && !is_user)
        add_pointer(list, first, text, (int)(end - text), number);
    while ((text = strchr(text, '('))) {
        text++;
        end--;
        add_pointer(list, first, text, (int)(end - text), number);
    }
}

static void guard_pointers(struct fetch_list *list, bool is_user)
{
    size_t count = list->count;
    unsigned number = 0;

    for (size_t i = 0; i < count; number += is_visible(&list->items[i++]))
        if (list->items[i].type.form == FETCH_STRING && is_visible(&list->items[i]))
            add_address(list, &list->items[i], number);
    size_t first = list->count;
    number = 0;
    for (size_t i = 0; i < count; i++)
        if (is_visible(&list->items[i]))
            add_pointers(list, first, &list->items[i], number++, is_user);
    for (size_t i = first; i < list->count; i++) {
        struct fetch *pointer = &list->items[i];

        snprintf(pointer->name, sizeof(pointer->name), FORMAT_PROBE_POINTER "%" PRIx64 "_%hhu",
                 (uint64_t)pointer->offset, (unsigned char)i);
        pointer->offset = 0;
    }
}

unsigned fetch_size(const struct fetch *fetch)
{
    if (fetch->type.form == FETCH_STRING)
        return sizeof(uint32_t);
    return fetch->type.size * (fetch->count ? fetch->count : 1);
}

void fetch_list_guard_kernel(struct fetch_list *list)
{
    unsigned size = 0;
    bool has_strings = false;

    guard_pointers(list, false);
    for (size_t i = 0; i < list->count; i++) {
        size += fetch_size(&list->items[i]);
        has_strings |= list->items[i].type.form == FETCH_STRING;
    }
    unsigned lacking = (FORMAT_PROBE_PAD_REST - size) % FORMAT_PROBE_PAD_TO;
    for (uint8_t bytes = 1; has_strings && bytes <= lacking; bytes *= 2) {
        struct fetch pad = { .base = "\\0", .type = { FETCH_HEX, bytes } };

        snprintf(pad.name, sizeof(pad.name), FORMAT_PROBE_PAD "%u", bytes);
        if (lacking & bytes)
            fetch_list_put(list, &pad);
    }
}

/* The kernel can end a string only at a NUL, so one that has a length is fetched as words. */
int fetch_list_guard_user(struct fetch_list *list, struct why *why)
{
    struct fetch_list given = *list;
    char text[FETCH_TEXT_MAX + 1];
    unsigned counted = 0;
    struct why ignored;

    list->count = 0;
    for (unsigned i = 0; i < given.count; i++) {
        struct fetch value = given.items[i], guard = { .type = { FETCH_HEX, 8 } };

        if (value.type.form == FETCH_STRING && *value.length) {
            snprintf(guard.name, sizeof(guard.name), FORMAT_PROBE_LENGTH "%u", ++counted);
            memcpy(guard.base, value.length, sizeof(guard.base));
            value = words_of(value, FORMAT_PROBE_TEXT_MAX);
        } else if (value.type.form == FETCH_STRING) {
            guard = words_of(value, FORMAT_PROBE_HEAD_BYTES);
            snprintf(guard.name, sizeof(guard.name), FORMAT_PROBE_HEAD "%u", i);
        }
        if (*guard.name && fetch_render(&guard, text, &ignored) == 0)
            fetch_list_put(list, &guard);
        fetch_list_put(list, &value);
    }
    if (counted > COUNTED_STRINGS_MAX)
        return why_set(why, -E2BIG, "a probe records at most %d strings that have lengths",
                       COUNTED_STRINGS_MAX);
    guard_pointers(list, true);
    return 0;
}
