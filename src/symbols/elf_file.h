/* elf_file.h - the symbols, segments and sections of a program or library for this machine.
 * Files are read and never mapped, so one that shrinks cannot crash us.  Not thread-safe.
 * An address is a link-time address; an offset is a position in the file. */
#ifndef KTRACE_SYMBOLS_ELF_FILE_H
#define KTRACE_SYMBOLS_ELF_FILE_H

#include "base/why.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct elf_file;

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

/* Takes over fd, whatever it returns.  name is for messages.  Debug files are sought as the
 * process viewer sees them, then as we do.  On success the caller owns *out. */
int elf_file_new(int fd, const char *name, pid_t viewer, struct elf_file **out, struct why *why);
void elf_file_free(struct elf_file *file); /* accepts NULL */

/* All that follows is lent for the life of the file. */
int elf_file_fd(const struct elf_file *file);
const char *elf_file_name(const struct elf_file *file);
uint64_t elf_file_entry(const struct elf_file *file);
bool elf_file_section(const struct elf_file *file, const char *name, struct elf_section *out);

/* False if no loaded segment has it in the file. */
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* Loads .dynsym and .symtab on the first call; the latter from the build-id debug file if this
 * one is stripped.  They are sorted by address, and aliases with the best-known name first. */
int elf_file_symbols(struct elf_file *file, const struct elf_symbol **symbols, size_t *count,
                     struct why *why);
/* The function that holds address, or NULL.  The symbols must have been loaded. */
const struct elf_symbol *elf_file_function_at(const struct elf_file *file, uint64_t address);

#endif
