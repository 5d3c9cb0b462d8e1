#include "symbols/code/capstone.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

static struct capstone_calls calls;
static struct why failure;

static void *find(void *library, const char *name)
{
    void *call = library ? dlsym(library, name) : NULL;

    if (!call && !*failure.text)
        why_set(&failure, -ENOTSUP, "probing a program's functions needs Capstone: %s", dlerror());
    return call;
}

static void load(void)
{
    char name[32];

    snprintf(name, sizeof(name), "libcapstone.so.%d", CS_API_MAJOR);
    void *library = dlopen(name, RTLD_NOW);
    calls.cs_open = find(library, "cs_open");
    calls.cs_option = find(library, "cs_option");
    calls.cs_close = find(library, "cs_close");
    calls.cs_malloc = find(library, "cs_malloc");
    calls.cs_free = find(library, "cs_free");
    calls.cs_disasm_iter = find(library, "cs_disasm_iter");
    calls.cs_insn_group = find(library, "cs_insn_group");
    calls.cs_regs_access = find(library, "cs_regs_access");
}

const struct capstone_calls *capstone_load(struct why *why)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    if (!*failure.text)
        return &calls;
    why_set(why, -ENOTSUP, "%s", failure.text);
    return NULL;
}
