/* stock.c - finds libpcp's functions, once. */
#include "stock.h"

#include <dlfcn.h>
#include <pthread.h>

static struct stock calls;

/* If none comes after ours, then libpcp was linked first and the default is its own. */
static void *find(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);

    return next ? next : dlsym(RTLD_DEFAULT, name);
}

static void find_all(void)
{
#define QUOTED(symbol) #symbol /* a step apart, as a name may be a macro for the symbol */
#define STOCK_FIND(name) calls.name = find(QUOTED(name));
    STOCK_CALLS(STOCK_FIND)
}

const struct stock *stock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_all);
    return &calls;
}
