/* elf_file.h - the symbols, segments and sections of a program or library for this machine.
 * Files are mapped and anyone may have written them, so use all but elf_file_is_native() in a
 * confined child.  An address is a link-time address; an offset is a position in the file. */
#ifndef KTRACE_SYMBOLS_ELF_FILE_H
#define KTRACE_SYMBOLS_ELF_FILE_H

#include "base/why.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct elf_file;
struct Elf;
struct Dwarf;
struct Dwarf_CFI_s;

enum elf_symbol_kind {
    ELF_FUNCTION,
    ELF_INDIRECT, /* an IFUNC: its code only picks an implementation, once, at load time */
    ELF_OBJECT,
};

struct elf_symbol {
    const char *name;
    const char *version; /* "" if it has none */
    uint64_t address, size;
    enum elf_symbol_kind kind;
    bool is_local;
    bool is_superseded; /* a version that is kept only for old programs */
};

struct elf_section {
    uint64_t address;
    const void *bytes; /* NULL if the file holds none */
    size_t size;
};

bool elf_file_is_native(int fd);

/* Takes over fd, whatever it returns.  name is for messages.  A confined child asks its parent for
 * debug files; any other process seeks them as viewer sees them.  On success the caller owns *out.
 */
int elf_file_new(int fd, const char *name, pid_t viewer, struct elf_file **out, struct why *why);
/* The code that the kernel maps into every process, or NULL. */
struct elf_file *elf_file_vdso(void);
void elf_file_free(struct elf_file *file); /* accepts NULL */

/* All that follows is lent for the life of the file. */
int elf_file_fd(const struct elf_file *file);
struct Elf *elf_file_elf(const struct elf_file *file);
const char *elf_file_name(const struct elf_file *file);
uint64_t elf_file_entry(const struct elf_file *file);
bool elf_file_section(const struct elf_file *file, const char *name, struct elf_section *out);
/* NULL unless the file holds all of them. */
const void *elf_file_bytes(const struct elf_file *file, uint64_t address, size_t size);
/* Returns its length, which is 0 if there is none. */
size_t elf_file_build_id(const struct elf_file *file, const void **id);

/* False if no loaded segment has it in the file. */
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* Loads .dynsym and .symtab on the first call, in no order.  In place of a .symtab that has been
 * stripped it takes that of the debug file, or MiniDebugInfo, and Go's own table. */
int elf_file_symbols(struct elf_file *file, const struct elf_symbol **symbols, size_t *count,
                     struct why *why);
/* Orders aliases with the best-known first: malloc before __libc_malloc, free before cfree. */
int elf_symbol_compare(const struct elf_symbol *a, const struct elf_symbol *b);
/* The function that holds address, or NULL. */
const struct elf_symbol *elf_file_function_at(struct elf_file *file, uint64_t address);
/* The bounds of that function, even if it has no symbol. */
bool elf_file_extent_at(const struct elf_file *file, uint64_t address, uint64_t *start,
                        uint64_t *size);

/* NULL unless this is a program from Go 1.18 or later. */
const struct go_table *elf_file_go_table(struct elf_file *file);
/* Whether the Go compiler made the code there.  A Go program may hold C too. */
bool elf_file_is_go(struct elf_file *file, uint64_t address);

/* From this file or its debug file.  NULL if there is none; *damage then says if there should be.
 */
struct Dwarf *elf_file_dwarf(struct elf_file *file, const char **damage);
/* From .eh_frame, or NULL. */
struct Dwarf_CFI_s *elf_file_cfi(struct elf_file *file);

#endif
