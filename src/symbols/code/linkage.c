#include "symbols/code/linkage.h"

#include "base/array.h"

#include <gelf.h>
#include <string.h>

struct binding {
    uint64_t pointer, definition;
    const char *name;
    bool is_imported;
};

struct linkage {
    struct binding *bindings; /* by pointer */
    size_t count;
    bool is_program, is_libc, needs_libc, needs_others;
};

void linkage_visit(Elf *elf, int64_t tag, void (*visit)(void *context, const char *text),
                   void *context)
{
    GElf_Shdr header;
    GElf_Dyn entry;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
            const char *text =
                entry.d_tag == tag ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
            if (text)
                visit(context, text);
        }
    }
}

static void note_library(void *context, const char *name)
{
    struct linkage *linkage = context;

    if (strncmp(name, "libc.", 5) == 0)
        linkage->needs_libc = true;
    else if (strncmp(name, "libm.", 5) != 0)
        linkage->needs_others = true;
}

static bool add_bindings(struct linkage *linkage, Elf *elf, Elf_Scn *section, size_t symbols_at)
{
    Elf_Scn *symbols = elf_getscn(elf, symbols_at);
    Elf_Data *data = elf_getdata(section, NULL), *table = elf_getdata(symbols, NULL);
    GElf_Shdr header = { 0 };
    GElf_Rela entry;

    gelf_getshdr(symbols, &header);
    for (int i = 0; gelf_getrela(data, i, &entry); i++) {
        struct binding binding = { .pointer = entry.r_offset };
        GElf_Sym symbol;

        if (GELF_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE ||
            GELF_R_TYPE(entry.r_info) == R_AARCH64_IRELATIVE) {
            binding.name = "";
        } else if (GELF_R_SYM(entry.r_info) &&
                   gelf_getsym(table, (int)GELF_R_SYM(entry.r_info), &symbol)) {
            binding.name = elf_strptr(elf, header.sh_link, symbol.st_name);
            binding.is_imported = symbol.st_shndx == SHN_UNDEF;
            if (!binding.is_imported && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
                binding.definition = symbol.st_value;
        }
        if (!binding.name)
            continue;
        struct binding *bindings = grow(linkage->bindings, linkage->count, sizeof(binding));
        if (!bindings)
            return false;
        linkage->bindings = bindings;
        bindings[linkage->count++] = binding;
    }
    return true;
}

static int by_pointer(const void *left, const void *right)
{
    const struct binding *a = left, *b = right;

    return (a->pointer > b->pointer) - (a->pointer < b->pointer);
}

/* A library can name an interpreter too, but it has a name of its own. */
static void note_own_name(void *context, const char *name)
{
    struct linkage *linkage = context;

    linkage->is_program = false;
    linkage->is_libc = strncmp(name, "libc.", 5) == 0;
}

struct linkage *linkage_new(Elf *elf)
{
    struct linkage *linkage = calloc(1, sizeof(*linkage));
    GElf_Shdr header;
    GElf_Phdr segment;

    for (Elf_Scn *section = NULL; linkage && (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            (header.sh_flags & SHF_ALLOC) && !add_bindings(linkage, elf, section, header.sh_link)) {
            linkage_free(linkage);
            return NULL;
        }
    }
    if (!linkage)
        return NULL;
    if (linkage->count)
        qsort(linkage->bindings, linkage->count, sizeof(struct binding), by_pointer);
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        linkage->is_program |= segment.p_type == PT_INTERP;
    linkage_visit(elf, DT_SONAME, note_own_name, linkage);
    linkage_visit(elf, DT_NEEDED, note_library, linkage);
    return linkage;
}

void linkage_free(struct linkage *linkage)
{
    if (linkage)
        free(linkage->bindings);
    free(linkage);
}

bool linkage_find(const struct linkage *linkage, uint64_t pointer, const char **name,
                  uint64_t *definition)
{
    const struct binding key = { .pointer = pointer };
    const struct binding *found =
        linkage->count ? bsearch(&key, linkage->bindings, linkage->count, sizeof(key), by_pointer)
                       : NULL;

    if (found) {
        *name = found->name;
        *definition = found->definition;
    }
    return found != NULL;
}

bool linkage_imports(const struct linkage *linkage, bool (*matches)(const char *name))
{
    for (size_t i = 0; i < linkage->count; i++)
        if (linkage->bindings[i].is_imported && matches(linkage->bindings[i].name))
            return true;
    return false;
}

bool linkage_is_c_program(const struct linkage *linkage)
{
    return linkage->is_program && linkage->needs_libc && !linkage->needs_others;
}

bool linkage_is_c_library(const struct linkage *linkage)
{
    return linkage->is_libc;
}
