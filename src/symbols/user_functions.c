#include "symbols/user_functions.h"

#include "base/array.h"
#include "base/nearest.h"
#include "symbols/demangle.h"
#include "symbols/indirect.h"
#include "symbols/name_pattern.h"

#include <errno.h>

struct search {
    struct elf_file *file;
    const struct elf_symbol *symbols;
    size_t count;
    const char *asked;
    struct name_pattern pattern;
    const char *version; /* NULL for any */
    bool returns;
    bool superseded;     /* whether old versions will do */
    const char *refused; /* a match that cannot be probed */
    const char *refusal;
    struct user_functions *out;
};

/* Takes over memory, which lasts until the functions are cleared. */
static bool own(struct user_functions *functions, void *memory)
{
    void **owned = memory ? grow(functions->owned, functions->nowned, sizeof(void *)) : NULL;

    if (!owned) {
        free(memory);
        return false;
    }
    functions->owned = owned;
    owned[functions->nowned++] = memory;
    return true;
}

static const char *refusal_of(const struct search *search, const struct elf_symbol *symbol,
                              uint64_t *offset)
{
    if (symbol->kind == ELF_OBJECT)
        return "it is a variable";
    if (symbol->kind == ELF_INDIRECT)
        return "it is an indirect function (IFUNC) whose implementations cannot be found; probe "
               "those, whose names are in the file's debug symbols";
    if (strstr(demangle_suffix(symbol->name), ".cold") &&
        !elf_file_is_go(search->file, symbol->address))
        return "it is a fragment of another function";
    if (search->returns && symbol->address == elf_file_entry(search->file))
        return "it is the program's entry point, which has no return address";
    if (!elf_file_offset_of(search->file, symbol->address, offset))
        return "its code is not in the file";
    return NULL;
}

static bool add_function(struct search *search, struct user_function function)
{
    struct user_functions *out = search->out;
    const char *refusal = refusal_of(search, function.symbol, &function.offset);

    if (refusal) {
        search->refused = function.name;
        search->refusal = refusal;
        return true;
    }
    struct user_function *items = grow(out->items, out->count, sizeof(function));
    if (items) {
        out->items = items;
        items[out->count++] = function;
    }
    return items != NULL;
}

static bool add_choices(struct search *search, struct user_function function)
{
    struct elf_symbol *choices = calloc(INDIRECT_CHOICES_MAX, sizeof(*choices));
    bool added = own(search->out, choices);
    size_t count = added ? indirect_choices(search->file, function.symbol, choices) : 0;

    if (added && !count)
        return add_function(search, function);
    function.is_choice = true;
    for (size_t i = 0; added && i < count; i++) {
        function.symbol = &choices[i];
        added = add_function(search, function);
    }
    return added;
}

static bool has_version(const struct search *search, const struct elf_symbol *symbol)
{
    if (search->version)
        return strcmp(search->version, symbol->version) == 0;
    return !symbol->is_superseded || search->superseded;
}

static bool add_if_meant(struct search *search, const struct elf_symbol *symbol)
{
    struct user_function function = { .symbol = symbol, .name = search->asked };
    struct name_match match;

    if (!has_version(search, symbol) ||
        !name_pattern_matches(&search->pattern, symbol->name, &match))
        return true;
    if (match.demangled && !own(search->out, match.demangled))
        return false;
    if (match.is_copy && elf_file_is_go(search->file, symbol->address))
        return true;
    if (search->pattern.wildcard.is_glob)
        function.name = match.demangled ? match.demangled : symbol->name;
    function.is_copy =
        *demangle_suffix(symbol->name) && !elf_file_is_go(search->file, symbol->address);
    return (symbol->kind == ELF_INDIRECT ? add_choices : add_function)(search, function);
}

/* Does nothing once an earlier try has had a match. */
static int collect(struct search *search, struct wildcard name, bool superseded, struct why *why)
{
    if (search->out->count || search->refused)
        return 0;
    name_pattern_init(&search->pattern, name);
    search->superseded = superseded;
    for (size_t i = 0; i < search->count; i++)
        if (!add_if_meant(search, &search->symbols[i]))
            return why_no_memory(why);
    return 0;
}

static int refuse(const struct search *search, struct why *why)
{
    const char *file = elf_file_name(search->file), *name = search->pattern.wildcard.text;
    enum demangle_form form = search->pattern.has_parameters ? DEMANGLE_SIGNATURE : DEMANGLE_NAME;
    struct nearest nearest;
    bool has_locals = false;

    if (search->refused)
        return why_set(why, -EINVAL, "%s in %s cannot be probed because %s", search->refused, file,
                       search->refusal);
    nearest_init(&nearest, name);
    for (const struct elf_symbol *each = search->symbols; each < search->symbols + search->count;
         each++) {
        has_locals |= each->is_local;
        if (each->kind == ELF_OBJECT)
            continue;
        char *demangled = demangle_is_mangled(name) ? NULL : demangle(each->name, form);
        nearest_offer(&nearest, demangled ? demangled : each->name);
        free(demangled);
    }
    why_set(why, 0, "%s%s has no function \"%s\"", file, has_locals ? "" : ", which is stripped,",
            search->asked);
    nearest_suggest(&nearest, why);
    return -ENOENT;
}

static int by_name(const void *left, const void *right)
{
    const struct user_function *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

/* Keeps the best-known name for each offset. */
static bool drop_aliases(struct user_functions *functions)
{
    unsigned bits = 65 - __builtin_clzll(functions->count);
    uint32_t *slots = calloc((size_t)1 << bits, sizeof(*slots)); /* each is 1 more than an index */
    struct user_function *items = functions->items;
    size_t kept = 0;

    for (size_t i = 0; slots && i < functions->count; i++) {
        size_t slot = items[i].offset * 0x9e3779b97f4a7c15 >> (64 - bits);

        while (slots[slot] && items[slots[slot] - 1].offset != items[i].offset)
            slot = (slot + 1) % ((size_t)1 << bits);
        if (!slots[slot])
            slots[slot] = ++kept;
        else if (elf_symbol_compare(items[i].symbol, items[slots[slot] - 1].symbol) >= 0)
            continue;
        items[slots[slot] - 1] = items[i];
    }
    functions->count = kept;
    free(slots);
    return kept > 0;
}

static int find(struct search *search, struct wildcard name, struct why *why)
{
    struct wildcard glob = wildcard_of(name.text);

    int result = elf_file_symbols(search->file, &search->symbols, &search->count, why);
    if (result >= 0)
        result = collect(search, name, false, why) ?: collect(search, name, true, why);
    if (result >= 0 && glob.is_glob && !name.is_glob)
        result = collect(search, glob, false, why);
    if (result < 0)
        return result;
    if (!search->out->count)
        return refuse(search, why);
    if (!drop_aliases(search->out))
        return why_no_memory(why);
    if (search->out->count <= USER_FUNCTIONS_SORTED_MAX)
        qsort(search->out->items, search->out->count, sizeof(*search->out->items), by_name);
    return 0;
}

int user_functions_find(struct elf_file *file, struct wildcard name, bool returns,
                        struct user_functions *out, struct why *why)
{
    struct search search = { .file = file, .asked = name.text, .returns = returns, .out = out };

    *out = (struct user_functions){ 0 };
    size_t length = strcspn(name.text, "@");
    if (name.text[length])
        search.version = name.text + length + strspn(name.text + length, "@");
    char *bare = strndup(name.text, length);
    if (!own(out, bare))
        return why_no_memory(why);
    return find(&search, (struct wildcard){ bare, name.is_glob }, why);
}

void user_functions_clear(struct user_functions *functions)
{
    while (functions->nowned)
        free(functions->owned[--functions->nowned]);
    free(functions->owned);
    free(functions->items);
    *functions = (struct user_functions){ 0 };
}

size_t user_functions_namesakes(const struct user_functions *functions, size_t first)
{
    const char *name = functions->items[first].name;
    size_t end = first + 1;

    while (end < functions->count && strcmp(functions->items[end].name, name) == 0)
        end++;
    return end - first;
}
