#include "symbols/elf_file.h"

#include "base/array.h"
#include "base/by_address.h"
#include "symbols/view.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define NATIVE_MACHINE EM_AARCH64
#else
#define NATIVE_MACHINE EM_NONE
#endif

#define SECTION_SIZE_MAX (512UL << 20)
#define VERSIONS_MAX 256
#define VERSION_HIDDEN 0x8000
#define BUILD_ID_MAX 64

struct elf_file {
    int fd;
    char *name;
    pid_t viewer;
    Elf *elf;
    const Elf64_Phdr *segments;
    size_t nsegments;
    struct elf_file *debug;
    bool loaded;
    struct elf_symbol *symbols;
    size_t count;
};

struct versions {
    Elf_Data *of_symbol;
    const char *names[VERSIONS_MAX];
};

static const char *header_fault(int fd)
{
    Elf64_Ehdr header;
    struct stat status;

    /* The size rules out the files of /proc, for which a read can have effects. */
    if (fstat(fd, &status) < 0 || status.st_size < (off_t)sizeof(header) ||
        pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return "is not an ELF file; for a script, probe its interpreter";
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != NATIVE_MACHINE)
        return "is not 64-bit code for this machine";
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return "is neither a program nor a shared library";
    return NULL;
}

bool elf_file_is_native(int fd)
{
    return !header_fault(fd);
}

static int read_segments(struct elf_file *file, struct why *why)
{
    const char *fault = header_fault(file->fd);

    if (fault)
        return why_set(why, -ENOEXEC, "%s %s", file->name, fault);
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    if (!file->elf || !elf64_getehdr(file->elf) || !(file->segments = elf64_getphdr(file->elf)) ||
        elf_getphdrnum(file->elf, &file->nsegments) < 0)
        return why_set(why, -ENOEXEC, "%s is a damaged ELF file: %s", file->name, elf_errmsg(-1));
    return 0;
}

int elf_file_new(int fd, const char *name, pid_t viewer, struct elf_file **out, struct why *why)
{
    struct elf_file *file = calloc(1, sizeof(*file));
    if (!file) {
        close(fd);
        return why_no_memory(why);
    }
    file->fd = fd;
    file->viewer = viewer;
    file->name = strdup(name);
    int result = file->name ? read_segments(file, why) : why_no_memory(why);
    if (result < 0)
        elf_file_free(file);
    else
        *out = file;
    return result;
}

void elf_file_free(struct elf_file *file)
{
    while (file) {
        struct elf_file *debug = file->debug;
        elf_end(file->elf);
        close(file->fd);
        free(file->symbols);
        free(file->name);
        free(file);
        file = debug;
    }
}

int elf_file_fd(const struct elf_file *file)
{
    return file->fd;
}

const char *elf_file_name(const struct elf_file *file)
{
    return file->name;
}

uint64_t elf_file_entry(const struct elf_file *file)
{
    return elf64_getehdr(file->elf)->e_entry;
}

static const Elf64_Phdr *segment_with(const struct elf_file *file, uint64_t place, bool is_offset)
{
    for (size_t i = 0; i < file->nsegments; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        uint64_t start = is_offset ? segment->p_offset : segment->p_vaddr;
        if (segment->p_type == PT_LOAD && place >= start && place - start < segment->p_filesz)
            return segment;
    }
    return NULL;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    const Elf64_Phdr *segment = segment_with(file, address, false);

    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment != NULL;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    const Elf64_Phdr *segment = segment_with(file, offset, true);

    if (segment)
        *address = offset - segment->p_offset + segment->p_vaddr;
    return segment != NULL;
}

static Elf_Data *section_data(Elf_Scn *section)
{
    const Elf64_Shdr *header = section ? elf64_getshdr(section) : NULL;

    if (!header || header->sh_size > SECTION_SIZE_MAX || (header->sh_flags & SHF_COMPRESSED))
        return NULL;
    return elf_getdata(section, NULL);
}

/* Reads only tables that section_data() accepts. */
static const char *string_at(const struct elf_file *file, size_t table, size_t offset)
{
    return section_data(elf_getscn(file->elf, table)) ? elf_strptr(file->elf, table, offset) : NULL;
}

static Elf_Scn *section_of_type(const struct elf_file *file, uint32_t type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == type)
            return section;
    }
    return NULL;
}

bool elf_file_section(const struct elf_file *file, const char *name, struct elf_section *out)
{
    size_t names;

    if (elf_getshdrstrndx(file->elf, &names) < 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *found = header ? string_at(file, names, header->sh_name) : NULL;
        if (!found || strcmp(found, name) != 0)
            continue;
        const Elf_Data *data = section_data(section);
        *out = (struct elf_section){ .address = header->sh_addr };
        if (data && data->d_buf) {
            out->bytes = data->d_buf;
            out->size = data->d_size;
        }
        return true;
    }
    return false;
}

static void open_debug_file(struct elf_file *file)
{
    const size_t id_at = sizeof(Elf64_Nhdr) + sizeof("GNU");
    char path[64 + 2 * BUILD_ID_MAX] = "/usr/lib/debug/.build-id/", *end = strchr(path, '\0');
    struct elf_section note;
    struct why ignored; /* a debug file is a bonus */

    if (!elf_file_section(file, ".note.gnu.build-id", &note) || note.size <= id_at ||
        note.size > id_at + BUILD_ID_MAX)
        return;
    for (size_t i = id_at; i < note.size; i++)
        end += sprintf(end, i == id_at ? "%02x/" : "%02x", ((const uint8_t *)note.bytes)[i]);
    memcpy(end, ".debug", sizeof(".debug"));
    int fd = view_open(file->viewer, path);
    if (fd < 0)
        fd = view_open(0, path);
    if (fd >= 0)
        elf_file_new(fd, path, 0, &file->debug, &ignored);
}

static void read_versions(const struct elf_file *file, struct versions *versions)
{
    Elf_Scn *section = section_of_type(file, SHT_GNU_verdef);
    Elf_Data *data = section_data(section);
    GElf_Verdef version;
    GElf_Verdaux name;

    versions->of_symbol = section_data(section_of_type(file, SHT_GNU_versym));
    for (size_t at = 0; data && at < data->d_size && gelf_getverdef(data, (int)at, &version);
         at += version.vd_next) {
        if (version.vd_ndx < VERSIONS_MAX && !(version.vd_flags & VER_FLG_BASE) &&
            at + version.vd_aux < data->d_size &&
            gelf_getverdaux(data, (int)(at + version.vd_aux), &name))
            versions->names[version.vd_ndx] =
                string_at(file, elf64_getshdr(section)->sh_link, name.vda_name);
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
        .kind = type == STT_FUNC     ? ELF_FUNCTION
                : type == STT_OBJECT ? ELF_OBJECT
                                     : ELF_INDIRECT,
        .is_local = GELF_ST_BIND(raw->st_info) == STB_LOCAL,
    };
    /* .symtab spells versions with @, and .dynsym has those symbols already. */
    return (type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC) &&
           raw->st_shndx != SHN_UNDEF && raw->st_value && name && *name && !strchr(name, '@');
}

static int read_table(struct elf_file *file, const struct elf_file *source, uint32_t type,
                      struct why *why)
{
    Elf_Scn *section = source ? section_of_type(source, type) : NULL;
    Elf_Data *data = section_data(section);
    struct versions versions = { 0 };
    struct elf_symbol symbol;
    GElf_Sym raw;

    if (!data)
        return 0;
    if (type == SHT_DYNSYM)
        read_versions(source, &versions);
    size_t names = elf64_getshdr(section)->sh_link;
    for (int i = 0; gelf_getsym(data, i, &raw); i++) {
        if (!convert(&raw, string_at(source, names, raw.st_name), &symbol))
            continue;
        set_version(&symbol, &versions, i);
        struct elf_symbol *symbols = grow(file->symbols, file->count, sizeof(symbol));
        if (!symbols)
            return why_no_memory(why);
        file->symbols = symbols;
        symbols[file->count++] = symbol;
    }
    return 0;
}

/* Lower for the alias that people know: malloc rather than __libc_malloc, free than cfree. */
static size_t obscurity(const struct elf_symbol *symbol)
{
    return ((size_t)symbol->is_local << 30) + ((size_t)symbol->is_superseded << 29) +
           (strspn(symbol->name, "_") << 16) + strlen(symbol->name);
}

static int by_address(const void *left, const void *right)
{
    const struct elf_symbol *a = left, *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (obscurity(a) != obscurity(b))
        return obscurity(a) < obscurity(b) ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int load_symbols(struct elf_file *file, struct why *why)
{
    bool stripped = !section_of_type(file, SHT_SYMTAB);

    if (stripped && !file->debug)
        open_debug_file(file);
    int result = read_table(file, file, SHT_DYNSYM, why);
    if (result >= 0)
        result = read_table(file, stripped ? file->debug : file, SHT_SYMTAB, why);
    if (result < 0)
        file->count = 0;
    if (file->count)
        qsort(file->symbols, file->count, sizeof(*file->symbols), by_address);
    file->loaded = result >= 0;
    return result;
}

int elf_file_symbols(struct elf_file *file, const struct elf_symbol **symbols, size_t *count,
                     struct why *why)
{
    int result = file->loaded ? 0 : load_symbols(file, why);

    *symbols = file->symbols;
    *count = file->count;
    return result;
}

const struct elf_symbol *elf_file_function_at(const struct elf_file *file, uint64_t address)
{
    const struct elf_symbol *best = NULL;
    size_t low = count_up_to(address, file->symbols, file->count, sizeof(*file->symbols),
                             offsetof(struct elf_symbol, address));

    for (size_t i = low; i-- > 0 && file->symbols[i].address == file->symbols[low - 1].address;) {
        const struct elf_symbol *symbol = &file->symbols[i];
        if (symbol->kind != ELF_OBJECT &&
            (address == symbol->address || address - symbol->address < symbol->size))
            best = symbol;
    }
    return best;
}
