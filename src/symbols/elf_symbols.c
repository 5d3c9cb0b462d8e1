/* elf_symbols.c - the symbols of an ELF file, from every table that has some. */
#include "base/by_address.h"
#include "symbols/elf_parts.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>

#define VERSIONS_MAX 256
#define VERSION_HIDDEN 0x8000
#define DIGIT_BITS 11

struct versions {
    Elf_Data *of_symbol;
    const char *names[VERSIONS_MAX];
};

static Elf_Scn *section_of_type(const struct elf_file *file, uint32_t type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == type)
            return section;
    }
    return NULL;
}

static void read_versions(const struct elf_file *file, struct versions *versions)
{
    Elf_Scn *section = section_of_type(file, SHT_GNU_verdef);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Verdef version;
    GElf_Verdaux name;

    versions->of_symbol = elf_getdata(section_of_type(file, SHT_GNU_versym), NULL);
    for (size_t at = 0; data && at < data->d_size && gelf_getverdef(data, (int)at, &version);
         at += version.vd_next) {
        if (version.vd_ndx < VERSIONS_MAX && !(version.vd_flags & VER_FLG_BASE) &&
            at + version.vd_aux < data->d_size &&
            gelf_getverdaux(data, (int)(at + version.vd_aux), &name))
            versions->names[version.vd_ndx] =
                elf_strptr(file->elf, elf64_getshdr(section)->sh_link, name.vda_name);
        if (!version.vd_next)
            break;
    }
}

static void set_version(struct elf_symbol *symbol, const struct versions *versions, int index)
{
    GElf_Versym version;

    if (!versions->of_symbol || !gelf_getversym(versions->of_symbol, index, &version))
        return;
    symbol->is_superseded = version & VERSION_HIDDEN;
    version &= ~VERSION_HIDDEN;
    if (version < VERSIONS_MAX && versions->names[version])
        symbol->version = versions->names[version];
}

static bool convert(const GElf_Sym *raw, const char *name, struct elf_symbol *symbol)
{
    int type = GELF_ST_TYPE(raw->st_info);

    *symbol = (struct elf_symbol){
        .name = name,
        .version = "",
        .address = raw->st_value,
        .size = raw->st_size,
        .kind = type == STT_OBJECT ? ELF_OBJECT : ELF_FUNCTION,
        .is_local = GELF_ST_BIND(raw->st_info) == STB_LOCAL,
    };
    if (type == STT_GNU_IFUNC)
        symbol->kind = ELF_INDIRECT;
    /* .symtab spells versions with @, and .dynsym has those symbols already. */
    return (type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC) &&
           raw->st_shndx != SHN_UNDEF && raw->st_value && name && *name && !strchr(name, '@');
}

static int reserve(struct elf_file *file, size_t more, struct why *why)
{
    void *symbols = reallocarray(file->symbols, file->count + more + 1, sizeof(*file->symbols));

    if (!symbols)
        return why_no_memory(why);
    file->symbols = symbols;
    return 0;
}

static int read_table(struct elf_file *file, const struct elf_file *source, uint32_t type,
                      struct why *why)
{
    Elf_Scn *section = source ? section_of_type(source, type) : NULL;
    struct versions versions = { 0 };
    GElf_Sym raw;

    if (!section)
        return 0;
    Elf_Data *data = elf_getdata(section, NULL);
    Elf_Data *names = elf_getdata(elf_getscn(source->elf, elf64_getshdr(section)->sh_link), NULL);
    if (!data || !names || !names->d_buf || !names->d_size ||
        ((const char *)names->d_buf)[names->d_size - 1])
        return why_set(why, -ENOEXEC, "the symbol table of %s is damaged", source->name);
    if (type == SHT_DYNSYM)
        read_versions(source, &versions);
    int result = reserve(file, data->d_size / sizeof(raw), why);
    for (int i = 0; result >= 0 && gelf_getsym(data, i, &raw); i++) {
        const char *name = raw.st_name < names->d_size ? (char *)names->d_buf + raw.st_name : NULL;
        if (convert(&raw, name, &file->symbols[file->count]))
            set_version(&file->symbols[file->count++], &versions, i);
    }
    return result;
}

static int read_go_table(struct elf_file *file, struct why *why)
{
    const struct go_table *table = elf_file_go_table(file);
    int result = table ? reserve(file, table->count, why) : 0;
    struct go_function function;

    for (size_t i = 0; table && result >= 0 && i < table->count; i++)
        if (go_table_function(table, i, &function))
            file->symbols[file->count++] =
                (struct elf_symbol){ .name = function.name,
                                     .version = "",
                                     .address = function.address,
                                     .size = go_function_size(table, &function),
                                     .is_local = true };
    return result;
}

static bool has_symtab(const struct elf_file *file)
{
    return file && section_of_type(file, SHT_SYMTAB);
}

static int load_symbols(struct elf_file *file, struct why *why)
{
    int result = read_table(file, file, SHT_DYNSYM, why);

    if (result < 0)
        return result;
    if (has_symtab(file))
        return read_table(file, file, SHT_SYMTAB, why);
    if (has_symtab(elf_file_debug(file)))
        return read_table(file, file->debug, SHT_SYMTAB, why);
    return read_table(file, elf_file_mini_debug(file), SHT_SYMTAB, why) ?: read_go_table(file, why);
}

int elf_file_symbols(struct elf_file *file, const struct elf_symbol **symbols, size_t *count,
                     struct why *why)
{
    int result = file->tried.symbols ? 0 : load_symbols(file, why);

    if (result < 0)
        file->count = 0;
    file->tried.symbols = result >= 0;
    *symbols = file->symbols;
    *count = file->count;
    return result;
}

static size_t obscurity(const struct elf_symbol *symbol)
{
    return ((size_t)symbol->is_local << 30) + ((size_t)symbol->is_superseded << 29) +
           (strspn(symbol->name, "_") << 16) + strlen(symbol->name);
}

int elf_symbol_compare(const struct elf_symbol *a, const struct elf_symbol *b)
{
    if (obscurity(a) != obscurity(b))
        return obscurity(a) < obscurity(b) ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* A radix sort, which is several times quicker than qsort() on a large program.  Returns whichever
 * array holds the result, and frees the other. */
static struct elf_place *sort_places(struct elf_place *from, struct elf_place *to, size_t count)
{
    const uint64_t mask = (1U << DIGIT_BITS) - 1;
    uint64_t varying = 0;

    for (size_t i = 0; i < count; i++)
        varying |= from[i].address ^ from->address;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t starts[(1U << DIGIT_BITS) + 1] = { 0 };
        struct elf_place *sorted = to;

        for (size_t i = 0; i < count; i++)
            starts[(from[i].address >> shift & mask) + 1]++;
        for (size_t i = 0; i < mask; i++)
            starts[i + 1] += starts[i];
        for (size_t i = 0; i < count; i++)
            sorted[starts[from[i].address >> shift & mask]++] = from[i];
        to = from;
        from = sorted;
    }
    free(to);
    return from;
}

static void index_places(struct elf_file *file)
{
    const struct elf_symbol *symbols;
    struct why ignored; /* nothing then has a name */
    size_t count;

    file->tried.places = true;
    elf_file_symbols(file, &symbols, &count, &ignored);
    struct elf_place *places = calloc(count + 1, sizeof(*places));
    struct elf_place *spare = places ? calloc(count + 1, sizeof(*places)) : NULL;
    if (!spare) {
        free(places);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (symbols[i].kind != ELF_OBJECT)
            places[file->nplaces++] = (struct elf_place){ symbols[i].address, &symbols[i] };
    file->places = sort_places(places, spare, file->nplaces);
}

const struct elf_symbol *elf_file_function_at(struct elf_file *file, uint64_t address)
{
    const struct elf_symbol *best = NULL;

    if (!file->tried.places)
        index_places(file);
    const struct elf_place *places = file->places;
    size_t end = count_up_to(address, places, file->nplaces, sizeof(*places),
                             offsetof(struct elf_place, address));
    for (size_t i = end; i-- > 0 && places[i].address == places[end - 1].address;) {
        const struct elf_symbol *symbol = places[i].symbol;
        if ((address == symbol->address || address - symbol->address < symbol->size) &&
            (!best || elf_symbol_compare(symbol, best) < 0))
            best = symbol;
    }
    return best;
}
