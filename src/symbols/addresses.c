#include "symbols/addresses.h"

#include "base/written.h"
#include "symbols/kallsyms.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracefs.h>

struct constant {
    uint64_t address;
    const char *text;
};

struct addresses {
    const char *recorded; /* another kernel's printk_formats, or NULL */
    char *listing;        /* printk_formats, cut into the texts */
    struct constant *constants;
    size_t nconstants, constant_users;
    struct kallsyms *symbols;
    size_t symbol_users;
};

static struct addresses *create(const char *symbols_path, const char *recorded)
{
    struct addresses *addresses = calloc(1, sizeof(*addresses));
    struct why ignored;

    if (addresses && kallsyms_new(symbols_path, &addresses->symbols, &ignored) < 0) {
        free(addresses);
        return NULL;
    }
    if (addresses)
        addresses->recorded = recorded;
    return addresses;
}

struct addresses *addresses_new(void)
{
    return create(KALLSYMS_PATH, NULL);
}

struct addresses *addresses_new_recorded(const char *symbols_path, const char *printk_formats)
{
    return create(symbols_path, printk_formats ? printk_formats : "");
}

static void unload_constants(struct addresses *addresses)
{
    free(addresses->listing);
    free(addresses->constants);
    addresses->listing = NULL;
    addresses->constants = NULL;
    addresses->nconstants = 0;
}

void addresses_free(struct addresses *addresses)
{
    if (addresses) {
        unload_constants(addresses);
        kallsyms_free(addresses->symbols);
    }
    free(addresses);
}

static int compare_constants(const void *left, const void *right)
{
    uint64_t a = ((const struct constant *)left)->address;
    uint64_t b = ((const struct constant *)right)->address;

    return (a > b) - (a < b);
}

/* Each line is: 0xffffffff82825f24 : "text" */
static void load_constants(struct addresses *addresses)
{
    size_t lines = 1;

    addresses->listing = addresses->recorded
                             ? strdup(addresses->recorded)
                             : tracefs_instance_file_read(NULL, "printk_formats", NULL);
    if (!addresses->listing)
        return;
    for (const char *at = addresses->listing; (at = strchr(at, '\n')); at++)
        lines++;
    if (!(addresses->constants = calloc(lines, sizeof(struct constant))))
        return;
    for (char *rest = addresses->listing, *line; (line = strsep(&rest, "\n"));) {
        char *open = strchr(line, '"');
        char *close = strrchr(line, '"');

        if (open != close) {
            *close = '\0';
            addresses->constants[addresses->nconstants++] =
                (struct constant){ strtoull(line, NULL, 16), open + 1 };
        }
    }
    qsort(addresses->constants, addresses->nconstants, sizeof(struct constant), compare_constants);
}

static uint64_t read_address(const void *bytes, size_t length)
{
    uint32_t narrow;
    uint64_t wide;

    if (length == sizeof(narrow))
        return *(uint32_t *)memcpy(&narrow, bytes, sizeof(narrow));
    return *(uint64_t *)memcpy(&wide, bytes, sizeof(wide));
}

static size_t render_constant(void *context, const struct pmev_event *event, const void *bytes,
                              size_t length, char *text, size_t size)
{
    const struct addresses *addresses = context;
    struct constant key = { .address = read_address(bytes, length) };
    const struct constant *found = addresses->nconstants
                                       ? bsearch(&key, addresses->constants, addresses->nconstants,
                                                 sizeof(key), compare_constants)
                                       : NULL;

    (void)event;
    if (size == 0)
        return 0;
    return written(found ? snprintf(text, size, "%s", found->text)
                         : snprintf(text, size, "%#" PRIx64, key.address),
                   size);
}

static size_t render_symbol(void *context, const struct pmev_event *event, const void *bytes,
                            size_t length, char *text, size_t size)
{
    const struct addresses *addresses = context;

    (void)event;
    return kallsyms_describe(addresses->symbols, read_address(bytes, length), text, size);
}

void addresses_attach(struct addresses *addresses, enum format_hint hint, struct pmev_field *field)
{
    struct why ignored; /* addresses are then shown as numbers */

    if (hint == FORMAT_PLAIN || field->hidden || field->kind != PMEV_INTEGER ||
        (field->size != sizeof(long) && !addresses->recorded))
        return;
    if (hint == FORMAT_STRING_ADDRESS && addresses->constant_users++ == 0)
        load_constants(addresses);
    if (hint == FORMAT_SYMBOL_ADDRESS && addresses->symbol_users++ == 0)
        kallsyms_load(addresses->symbols, &ignored);
    field->kind = PMEV_CUSTOM;
    field->render = hint == FORMAT_STRING_ADDRESS ? render_constant : render_symbol;
    field->render_context = addresses;
}

void addresses_release(struct addresses *addresses, const struct pmev_field *field)
{
    if (field->render == render_constant && --addresses->constant_users == 0)
        unload_constants(addresses);
    if (field->render == render_symbol && --addresses->symbol_users == 0)
        kallsyms_drop(addresses->symbols);
}
