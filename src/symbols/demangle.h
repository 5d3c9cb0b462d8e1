/* demangle.h - the names of C++ and Rust functions, as people write them.
 * libiberty recurses on what it is given, so use this in a confined child. */
#ifndef KTRACE_SYMBOLS_DEMANGLE_H
#define KTRACE_SYMBOLS_DEMANGLE_H

#include <stdbool.h>

enum demangle_form {
    DEMANGLE_NAME,      /* shop::Cart::price */
    DEMANGLE_SIGNATURE, /* shop::Cart::price(int) const */
};

/* What a compiler has added to the name of a copy or a part of a function: ".isra.0", or "". */
const char *demangle_suffix(const char *symbol);
bool demangle_is_mangled(const char *symbol);
/* The suffix stays, and Rust's hash and C++'s ABI tags go.  NULL if the symbol is not mangled.
 * The caller frees the text. */
char *demangle(const char *symbol, enum demangle_form form);

#endif
