/* indirect.h - the implementations among which an indirect function (IFUNC) chooses.
 * Each process chooses for itself, so a probe on all of them is on the one that each uses. */
#ifndef KTRACE_SYMBOLS_INDIRECT_H
#define KTRACE_SYMBOLS_INDIRECT_H

#include "symbols/elf_file.h"

#define INDIRECT_CHOICES_MAX 32

/* Gives the functions whose addresses the chooser's code takes, under the chooser's name, and
 * returns how many.  That is 0 on any processor but x86-64 and arm64. */
size_t indirect_choices(struct elf_file *file, const struct elf_symbol *chooser,
                        struct elf_symbol out[INDIRECT_CHOICES_MAX]);

#endif
