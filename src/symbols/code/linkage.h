/* linkage.h - what an ELF file asks of the dynamic linker.  Its texts are lent by the Elf. */
#ifndef KTRACE_SYMBOLS_CODE_LINKAGE_H
#define KTRACE_SYMBOLS_CODE_LINKAGE_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct linkage;

struct linkage *linkage_new(Elf *elf);      /* NULL if there is no memory */
void linkage_free(struct linkage *linkage); /* accepts NULL */

/* The symbol that the linker puts in the pointer at that address; name is "" for an indirect
 * function.  *definition is the file's own function of that name, or 0. */
bool linkage_find(const struct linkage *linkage, uint64_t pointer, const char **name,
                  uint64_t *definition);
/* Whether it takes from another file any symbol that matches. */
bool linkage_imports(const struct linkage *linkage, bool (*matches)(const char *name));
/* Whether it is a program that needs the C library, and no other. */
bool linkage_is_c_program(const struct linkage *linkage);
bool linkage_is_c_library(const struct linkage *linkage);

/* Calls visit with the text of each dynamic entry that has the tag, such as DT_NEEDED. */
void linkage_visit(Elf *elf, int64_t tag, void (*visit)(void *context, const char *text),
                   void *context);

#endif
