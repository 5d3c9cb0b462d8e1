#include "symbols/user_functions.h"

#include "base/array.h"
#include "base/nearest.h"

#include <errno.h>

struct search {
    struct elf_file *file;
    const struct elf_symbol *symbols;
    size_t count;
    struct wildcard name;
    const char *version; /* NULL for any */
    bool returns;
    bool superseded;                  /* whether old versions will do */
    const struct elf_symbol *refused; /* a match that cannot be probed */
    const char *refusal;
};

static bool matches(const struct search *search, const struct elf_symbol *symbol)
{
    if (search->version ? strcmp(search->version, symbol->version) != 0
                        : symbol->is_superseded && !search->superseded)
        return false;
    return wildcard_matches(search->name, symbol->name);
}

static const char *refusal_of(const struct search *search, const struct elf_symbol *symbol,
                              uint64_t *offset)
{
    if (symbol->kind == ELF_OBJECT)
        return "it is a variable";
    if (symbol->kind == ELF_INDIRECT)
        return "it is an indirect function (IFUNC), which only picks an implementation at load "
               "time; probe the implementations, whose names are in the file's debug symbols";
    if (strstr(symbol->name, ".cold"))
        return "it is a fragment of another function";
    if (search->returns && symbol->address == elf_file_entry(search->file))
        return "it is the program's entry point, which has no return address";
    if (!elf_file_offset_of(search->file, symbol->address, offset))
        return "its code is not in the file";
    return NULL;
}

static int collect(struct search *search, struct user_functions *out, struct why *why)
{
    for (size_t i = 0; i < search->count; i++) {
        struct user_function function = { .symbol = &search->symbols[i] };
        if (!matches(search, function.symbol))
            continue;
        const char *refusal = refusal_of(search, function.symbol, &function.offset);
        if (refusal) {
            search->refused = function.symbol;
            search->refusal = refusal;
        }
        if (refusal || (out->count && out->items[out->count - 1].offset == function.offset))
            continue;
        struct user_function *items = grow(out->items, out->count, sizeof(function));
        if (!items)
            return why_no_memory(why);
        out->items = items;
        items[out->count++] = function;
    }
    return 0;
}

static int refuse(const struct search *search, const char *asked, struct why *why)
{
    const char *file = elf_file_name(search->file);
    struct nearest nearest;

    if (search->refused)
        return why_set(why, -EINVAL, "%s in %s cannot be probed because %s", search->refused->name,
                       file, search->refusal);
    nearest_init(&nearest, search->name.text);
    bool has_locals = false;
    for (size_t i = 0; i < search->count; i++) {
        has_locals |= search->symbols[i].is_local;
        if (search->symbols[i].kind != ELF_OBJECT)
            nearest_offer(&nearest, search->symbols[i].name);
    }
    why_set(why, 0, "%s%s has no function \"%s\"", file, has_locals ? "" : ", which is stripped,",
            asked);
    nearest_suggest(&nearest, why);
    return -ENOENT;
}

static int by_name(const void *left, const void *right)
{
    const struct user_function *a = left, *b = right;
    int order = strcmp(a->symbol->name, b->symbol->name);

    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

static int find(struct search *search, const char *asked, struct user_functions *out,
                struct why *why)
{
    int result = elf_file_symbols(search->file, &search->symbols, &search->count, why);
    if (result >= 0)
        result = collect(search, out, why);
    if (result >= 0 && !out->count && !search->refused) {
        search->superseded = true;
        result = collect(search, out, why);
    }
    if (result < 0)
        return result;
    if (!out->count)
        return refuse(search, asked, why);
    qsort(out->items, out->count, sizeof(*out->items), by_name);
    return 0;
}

int user_functions_find(struct elf_file *file, struct wildcard name, bool returns,
                        struct user_functions *out, struct why *why)
{
    struct search search = { .file = file, .name = name, .returns = returns };
    struct elf_section section;

    *out = (struct user_functions){ 0 };
    if (returns && elf_file_section(file, ".go.buildinfo", &section))
        return why_set(why, -EINVAL,
                       "%s is a Go program: it moves its stacks, so a return probe would crash it",
                       elf_file_name(file));
    size_t length = strcspn(name.text, "@");
    if (name.text[length])
        search.version = name.text + length + strspn(name.text + length, "@");
    char *bare = strndup(name.text, length);
    if (!bare)
        return why_no_memory(why);
    search.name.text = bare;
    int result = find(&search, name.text, out, why);
    free(bare);
    return result;
}

size_t user_functions_namesakes(const struct user_functions *functions, size_t first)
{
    const char *name = functions->items[first].symbol->name;
    size_t end = first + 1;

    while (end < functions->count && strcmp(functions->items[end].symbol->name, name) == 0)
        end++;
    return end - first;
}
