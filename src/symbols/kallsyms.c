#include "symbols/kallsyms.h"

#include "base/array.h"
#include "base/by_address.h"
#include "base/written.h"
#include "schema/frame.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The file gives no sizes.  An address further than this from any symbol belongs to none. */
#define FUNCTION_SIZE_MAX (256UL * 1024)

struct entry {
    uint64_t address;
    uint32_t name, module; /* offsets in names */
};

struct kallsyms {
    const char *path;
    bool tried;
    struct entry *entries;
    size_t count;
    char *names;
    size_t names_size;
};

struct loader {
    struct kallsyms *table;
    FILE *names;
    uint32_t used, module_at;
    char module[KALLSYMS_NAME_MAX];
};

/* "ffffffffc0001000 t name\t[module]" */
static bool parse_line(char *line, struct kernel_symbol *symbol)
{
    char *rest;

    symbol->address = strtoull(line, &rest, 16);
    if (rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
        return false;
    rest += 3;
    symbol->name = strsep(&rest, "\t\n");
    symbol->module = "";
    if (rest && *rest++ == '[')
        symbol->module = strsep(&rest, "]");
    /* These label the padding before each function. */
    return strncmp(symbol->name, "__pfx_", 6) != 0 && strncmp(symbol->name, "__cfi_", 6) != 0;
}

int kallsyms_walk(const char *path, kallsyms_visit_fn *visit, void *context, struct why *why)
{
    char line[2 * KALLSYMS_NAME_MAX];
    struct kernel_symbol symbol;
    int result = 0;

    FILE *file = fopen(path, "re");
    if (!file)
        return why_set(why, -errno, "cannot read the kernel's symbols from %s: %m", path);
    while (result >= 0 && fgets(line, sizeof(line), file))
        if (parse_line(line, &symbol))
            result = visit(context, &symbol, why);
    fclose(file);
    return result;
}

int kallsyms_new(const char *path, struct kallsyms **out, struct why *why)
{
    struct kallsyms *table = calloc(1, sizeof(*table));
    if (!table)
        return why_no_memory(why);
    table->path = path;
    *out = table;
    return 0;
}

void kallsyms_drop(struct kallsyms *table)
{
    free(table->entries);
    free(table->names);
    table->entries = NULL;
    table->names = NULL;
    table->count = 0;
    table->tried = false;
}

void kallsyms_free(struct kallsyms *table)
{
    if (table)
        kallsyms_drop(table);
    free(table);
}

static uint32_t keep_name(struct loader *loader, const char *name)
{
    uint32_t at = loader->used;
    loader->used += fwrite(name, 1, strlen(name) + 1, loader->names);
    return at;
}

static int keep_symbol(void *context, const struct kernel_symbol *symbol, struct why *why)
{
    struct loader *loader = context;
    struct kallsyms *table = loader->table;

    if (!symbol->address)
        return 0;
    struct entry *entries = grow(table->entries, table->count, sizeof(*entries));
    if (!entries)
        return why_no_memory(why);
    table->entries = entries;
    if (!table->count || strcmp(symbol->module, loader->module) != 0) {
        snprintf(loader->module, sizeof(loader->module), "%s", symbol->module);
        loader->module_at = keep_name(loader, symbol->module);
    }
    entries[table->count++] =
        (struct entry){ symbol->address, keep_name(loader, symbol->name), loader->module_at };
    return ferror(loader->names) ? why_no_memory(why) : 0;
}

/* Of aliases, the first in the file sorts last: a lookup finds it, as the kernel's own does. */
static int by_address(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->name < b->name) - (a->name > b->name);
}

int kallsyms_load(struct kallsyms *table, struct why *why)
{
    if (table->count)
        return 0;
    kallsyms_drop(table);
    struct loader loader = { .table = table,
                             .names = open_memstream(&table->names, &table->names_size) };
    if (!loader.names)
        return why_no_memory(why);
    int result = kallsyms_walk(table->path, keep_symbol, &loader, why);
    if (fclose(loader.names) != 0 || !table->names)
        result = why_no_memory(why);
    if (result >= 0 && !table->count)
        result = why_set(why, -EPERM, "the kernel hides its addresses; see kernel.kptr_restrict");
    if (result < 0)
        kallsyms_drop(table);
    else
        qsort(table->entries, table->count, sizeof(*table->entries), by_address);
    table->tried = true;
    return result;
}

static const struct entry *find(const struct kallsyms *table, uint64_t address)
{
    size_t low = count_up_to(address, table->entries, table->count, sizeof(*table->entries),
                             offsetof(struct entry, address));

    if (!low || address - table->entries[low - 1].address >= FUNCTION_SIZE_MAX)
        return NULL;
    return &table->entries[low - 1];
}

/* Several times quicker than snprintf, for the usual case. */
static size_t put_place(char *text, const char *name, uint64_t offset)
{
    char *to = stpcpy(stpcpy(text, name), "+0x");

    for (int shift = (63 - __builtin_clzll(offset | 1)) & ~3; shift >= 0; shift -= 4)
        *to++ = "0123456789abcdef"[offset >> shift & 0xf];
    *to = '\0';
    return (size_t)(to - text);
}

size_t kallsyms_describe(struct kallsyms *table, uint64_t address, char *text, size_t size)
{
    struct why ignored; /* without symbols, addresses are shown bare */

    if (!table->tried)
        kallsyms_load(table, &ignored);
    const struct entry *entry = find(table, address);
    if (!entry)
        return written(snprintf(text, size, "0x%" PRIx64, address), size);
    const char *module = table->names + entry->module;
    if (!*module && size > strlen(table->names + entry->name) + sizeof("+0x") + 2 * sizeof(address))
        return put_place(text, table->names + entry->name, address - entry->address);
    return written(snprintf(text, size, "%s+0x%" PRIx64 "%s%s%s", table->names + entry->name,
                            address - entry->address, *module ? " [" : "", module,
                            *module ? "]" : ""),
                   size);
}

size_t kallsyms_frame(struct kallsyms *table, uint64_t address, bool is_sample, char *to)
{
    kallsyms_describe(table, address, to, KALLSYMS_FRAME_MAX);
    return kallsyms_make_frame(to, is_sample);
}

size_t kallsyms_make_frame(char *to, bool is_sample)
{
    char *offset = strstr(to, "+0x");

    if (!offset)
        return (size_t)(stpcpy(to, FRAME_UNKNOWN_KERNEL) - to);
    if (!is_sample)
        return strlen(to);
    const char *module = strchrnul(offset, ' ');
    size_t kept = strlen(module);
    memmove(offset, module, kept + 1);
    return (size_t)(offset - to) + kept;
}
