#include "base/array.h"
#include "symbols/elf_parts.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define NATIVE_MACHINE EM_AARCH64
#else
#define NATIVE_MACHINE EM_NONE
#endif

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
    if (header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr) > (uint64_t)status.st_size)
        return "is a damaged ELF file: it has been cut short";
    return NULL;
}

bool elf_file_is_native(int fd)
{
    return !header_fault(fd);
}

static bool read_segments(struct elf_file *file)
{
    return file->elf && elf64_getehdr(file->elf) && (file->segments = elf64_getphdr(file->elf)) &&
           elf_getphdrnum(file->elf, &file->nsegments) == 0;
}

static int open_elf(struct elf_file *file, struct why *why)
{
    const char *fault = header_fault(file->fd);

    if (fault)
        return why_set(why, -ENOEXEC, "%s %s", file->name, fault);
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    if (!read_segments(file))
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
    int result = file->name ? open_elf(file, why) : why_no_memory(why);
    if (result < 0)
        elf_file_free(file);
    else
        *out = file;
    return result;
}

struct elf_file *elf_file_in_memory(void *image, size_t size, const char *name)
{
    struct elf_file *file = calloc(1, sizeof(*file));

    if (!file) {
        free(image);
        return NULL;
    }
    elf_version(EV_CURRENT);
    *file = (struct elf_file){
        .fd = -1, .name = strdup(name), .image = image, .elf = elf_memory(image, size)
    };
    if (file->name && read_segments(file))
        return file;
    elf_file_free(file);
    return NULL;
}

struct elf_file *elf_file_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;
    void *image = size ? malloc(size) : NULL;

    return image ? elf_file_in_memory(memcpy(image, header, size), size, "[vdso]") : NULL;
}

void elf_file_free(struct elf_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    dwarf_cfi_end(file->cfi);
    elf_file_free(file->debug);
    elf_file_free(file->mini);
    elf_file_free(file->shared);
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    free(file->image);
    free(file->symbols);
    free(file->places);
    free(file->name);
    free(file);
}

int elf_file_fd(const struct elf_file *file)
{
    return file->fd;
}

Elf *elf_file_elf(const struct elf_file *file)
{
    return file->elf;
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

const void *elf_file_bytes(const struct elf_file *file, uint64_t address, size_t size)
{
    size_t length;
    const char *bytes = elf_rawfile(file->elf, &length);
    uint64_t offset;

    if (!bytes || !elf_file_offset_of(file, address, &offset) || offset > length ||
        size > length - offset)
        return NULL;
    return bytes + offset;
}

bool elf_file_section(const struct elf_file *file, const char *name, struct elf_section *out)
{
    size_t names;

    if (elf_getshdrstrndx(file->elf, &names) < 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *found = header ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (!found || strcmp(found, name) != 0)
            continue;
        const Elf_Data *data =
            header->sh_flags & SHF_COMPRESSED ? NULL : elf_getdata(section, NULL);
        *out = (struct elf_section){ .address = header->sh_addr };
        if (data && data->d_buf) {
            out->bytes = data->d_buf;
            out->size = data->d_size;
        }
        return true;
    }
    return false;
}

size_t elf_file_build_id(const struct elf_file *file, const void **id)
{
    ssize_t length = dwelf_elf_gnu_build_id(file->elf, id);

    return length > 0 ? (size_t)length : 0;
}

/* Where the system's linker has made a position-independent program, the table has no section. */
const struct go_table *elf_file_go_table(struct elf_file *file)
{
    static const char *const homes[] = { ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro" };
    struct elf_section home, text;

    if (!file->tried.go && elf_file_section(file, ".go.buildinfo", &home) &&
        elf_file_section(file, ".text", &text))
        for (size_t i = 0; i < ARRAY_COUNT(homes) && !file->go.count; i++)
            if (elf_file_section(file, homes[i], &home))
                go_table_find(home.bytes, home.size, text.address, &file->go);
    file->tried.go = true;
    return file->go.count ? &file->go : NULL;
}

bool elf_file_is_go(struct elf_file *file, uint64_t address)
{
    const struct go_table *table = elf_file_go_table(file);
    struct go_function function;
    struct elf_section mark;

    if (table)
        return go_table_function_at(table, address, &function);
    return elf_file_section(file, ".go.buildinfo", &mark);
}

Dwarf_CFI *elf_file_cfi(struct elf_file *file)
{
    if (!file->tried.cfi)
        file->cfi = dwarf_getcfi_elf(file->elf);
    file->tried.cfi = true;
    return file->cfi;
}
