#include "symbols/demangle.h"

#include "base/array.h"

#include <stdio.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#define ABI_TAG "[abi:"

static const char *const suffixes[] = { "cold",     "part", "isra",   "constprop",
                                        "lto_priv", "llvm", "__uniq", "localalias" };

const char *demangle_suffix(const char *symbol)
{
    const char *dot = strchrnul(symbol, '.');

    for (; *dot; dot = strchrnul(dot + 1, '.')) {
        size_t length = strcspn(dot + 1, ".");
        for (size_t i = 0; dot > symbol && dot[-1] != '.' && i < ARRAY_COUNT(suffixes); i++)
            if (strlen(suffixes[i]) == length && memcmp(dot + 1, suffixes[i], length) == 0)
                return dot;
    }
    return dot;
}

bool demangle_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static void remove_abi_tags(char *name)
{
    for (char *tag = name, *end; (tag = strstr(tag, ABI_TAG)) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

char *demangle(const char *symbol, enum demangle_form form)
{
    int options = DMGL_AUTO | DMGL_ANSI;
    char *whole;

    if (!demangle_is_mangled(symbol))
        return NULL;
    if (form == DEMANGLE_SIGNATURE)
        options |= DMGL_PARAMS | DMGL_RET_DROP;
    const char *suffix = demangle_suffix(symbol);
    char *stem = *suffix ? strndup(symbol, suffix - symbol) : NULL;
    char *name = cplus_demangle(stem ? stem : symbol, options);
    free(stem);
    if (name)
        remove_abi_tags(name);
    if (!name || !*suffix)
        return name;
    if (asprintf(&whole, "%s%s", name, suffix) < 0)
        whole = NULL;
    free(name);
    return whole;
}
