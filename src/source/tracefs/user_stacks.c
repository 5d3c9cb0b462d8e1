#include "source/tracefs/user_stacks.h"

#include "symbols/kallsyms.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

static bool has_user_stacks;

static int stop_at_walker(void *context, const struct kernel_symbol *symbol, struct why *why)
{
    (void)context, (void)why;
    return strcmp(symbol->name, "stack_trace_save_user") == 0 ? -ECANCELED : 0;
}

static void learn(void)
{
    has_user_stacks =
        kallsyms_walk(KALLSYMS_PATH, stop_at_walker, NULL, &(struct why){ 0 }) == -ECANCELED;
}

bool tracefs_has_user_stacks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, learn);
    return has_user_stacks;
}
