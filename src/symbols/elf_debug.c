/* elf_debug.c - what was stripped from an ELF file, wherever it was put. */
#include "base/output.h"
#include "symbols/confined.h"
#include "symbols/debug_file.h"
#include "symbols/elf_parts.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <stdlib.h>

#define BUILD_ID_MAX 64
#define MINI_DEBUG_MAX ((size_t)256 << 20)

struct identity {
    const void *id;
    size_t length;
};

static struct elf_file *open_place(const struct elf_file *file, enum debug_place place,
                                   const char *name)
{
    struct debug_question question = { .place = place };
    struct elf_file *found = NULL;
    struct debug_owner owner;
    struct why ignored; /* a debug file is a bonus */
    int fd;

    snprintf(question.name, sizeof(question.name), "%s", name);
    if (confined_is_child()) {
        fd = confined_ask(&question, sizeof(question));
    } else {
        debug_owner_of(file->fd, file->viewer, &owner);
        fd = debug_file_answer(&owner, 0, &question, sizeof(question));
    }
    if (fd >= 0)
        elf_file_new(fd, name, 0, &found, &ignored);
    return found;
}

/* Takes over found.  The symbols of another build would put probes inside instructions. */
static struct elf_file *if_it_has(struct identity wanted, struct elf_file *found)
{
    const void *id;

    if (found && elf_file_build_id(found, &id) == wanted.length &&
        memcmp(id, wanted.id, wanted.length) == 0)
        return found;
    elf_file_free(found);
    return NULL;
}

/* The same, by the checksum of the whole file. */
static struct elf_file *if_it_sums_to(uint32_t wanted, struct elf_file *found)
{
    size_t size;
    const char *bytes = found ? elf_rawfile(found->elf, &size) : NULL;

    if (bytes && lzma_crc32((const uint8_t *)bytes, size, 0) == wanted)
        return found;
    elf_file_free(found);
    return NULL;
}

static struct elf_file *open_by_build_id(const struct elf_file *file, struct identity identity)
{
    char name[2 * BUILD_ID_MAX + sizeof("/.debug")];

    if (identity.length < 2 || identity.length > BUILD_ID_MAX)
        return NULL;
    char *end = PUT_LITERAL(put_hex_bytes(name, identity.id, 1), "/");
    end = put_hex_bytes(end, (const char *)identity.id + 1, identity.length - 1);
    memcpy(end, ".debug", sizeof(".debug"));
    return if_it_has(identity, open_place(file, DEBUG_BY_BUILD_ID, name));
}

/* A link may have the program's own name, and so lead back to it. */
static struct elf_file *if_it_adds(struct elf_file *found)
{
    struct elf_section section;

    if (!found || elf_file_section(found, ".symtab", &section) ||
        elf_file_section(found, ".debug_info", &section))
        return found;
    elf_file_free(found);
    return NULL;
}

struct elf_file *elf_file_debug(struct elf_file *file)
{
    struct identity identity;
    GElf_Word sum;

    if (file->tried.debug || file->fd < 0)
        return file->debug;
    file->tried.debug = true;
    identity.length = elf_file_build_id(file, &identity.id);
    file->debug = open_by_build_id(file, identity);
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &sum);
    for (int place = DEBUG_BESIDE; link && !file->debug && place < DEBUG_PLACES; place++) {
        struct elf_file *found = if_it_adds(open_place(file, place, link));
        file->debug = identity.length ? if_it_has(identity, found) : if_it_sums_to(sum, found);
    }
    return file->debug;
}

struct elf_file *elf_file_mini_debug(struct elf_file *file)
{
    struct elf_section packed;
    uint64_t memory = MINI_DEBUG_MAX;
    size_t taken = 0, size = 0;

    if (file->mini || !elf_file_section(file, ".gnu_debugdata", &packed) || !packed.bytes)
        return file->mini;
    uint8_t *image = malloc(MINI_DEBUG_MAX); /* of which only what is written takes memory */
    if (image &&
        lzma_stream_buffer_decode(&memory, 0, NULL, packed.bytes, &taken, packed.size, image, &size,
                                  MINI_DEBUG_MAX) == LZMA_OK &&
        size > 0)
        return file->mini = elf_file_in_memory(realloc(image, size) ?: image, size, file->name);
    free(image);
    return NULL;
}

/* dwz moves what the files of a package have in common into one more. */
static void link_shared_dwarf(struct elf_file *file)
{
    struct identity identity;
    const char *path;
    ssize_t length = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &path, &identity.id);

    if (length <= 0)
        return;
    identity.length = (size_t)length;
    file->shared = open_by_build_id(file, identity);
    if (!file->shared && (path = strstr(path, "/.dwz/")))
        file->shared = if_it_has(identity, open_place(file, DEBUG_SHARED, path + strlen("/.dwz/")));
    if (!file->shared)
        return;
    file->shared->dwarf = dwarf_begin_elf(file->shared->elf, DWARF_C_READ, NULL);
    dwarf_setalt(file->dwarf, file->shared->dwarf);
}

static bool has_dwarf(const struct elf_file *file)
{
    struct elf_section section;

    return file && (elf_file_section(file, ".debug_info", &section) ||
                    elf_file_section(file, ".zdebug_info", &section));
}

Dwarf *elf_file_dwarf(struct elf_file *file, const char **damage)
{
    if (!file->tried.dwarf) {
        const struct elf_file *home = has_dwarf(file) ? file : elf_file_debug(file);

        file->tried.dwarf = true;
        if (has_dwarf(home) && !(file->dwarf = dwarf_begin_elf(home->elf, DWARF_C_READ, NULL)))
            file->dwarf_damage = dwarf_errmsg(-1);
        if (file->dwarf)
            link_shared_dwarf(file);
    }
    *damage = file->dwarf_damage;
    return file->dwarf;
}
