/* elf_parts.h - the inside of a struct elf_file, for the files that implement it. */
#ifndef KTRACE_SYMBOLS_ELF_PARTS_H
#define KTRACE_SYMBOLS_ELF_PARTS_H

#include "symbols/elf_file.h"
#include "symbols/go_table.h"

#include <elfutils/libdw.h>

struct elf_place {
    uint64_t address;
    const struct elf_symbol *symbol;
};

struct elf_file {
    int fd; /* -1 if it is only in memory */
    char *name;
    pid_t viewer;
    Elf *elf;
    void *image; /* if we unpacked or copied it */
    const Elf64_Phdr *segments;
    size_t nsegments;

    /* The rest is loaded when it is first needed. */
    struct {
        bool debug, symbols, places, go, dwarf, cfi;
    } tried;
    struct elf_file *debug, *mini, *shared;
    struct elf_symbol *symbols;
    size_t count;
    struct elf_place *places; /* the functions, by address */
    size_t nplaces;
    struct go_table go;
    Dwarf *dwarf;
    const char *dwarf_damage;
    Dwarf_CFI *cfi;
};

/* Takes over image.  NULL if it is not ELF. */
struct elf_file *elf_file_in_memory(void *image, size_t size, const char *name);
/* Each lends a file that completes this one, or gives NULL. */
struct elf_file *elf_file_debug(struct elf_file *file);
struct elf_file *elf_file_mini_debug(struct elf_file *file);

#endif
