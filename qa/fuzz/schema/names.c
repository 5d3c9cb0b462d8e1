/* Metric names, as clients send them: only those that pmlogger takes stand for a tracepoint. */
#include "schema/names.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *name = strndup((const char *)data, size);
    char tracepoint[NAMES_SIZE];

    names_describe_field(name, &(pmDesc){ 0 });
    if (names_to_tracepoint(name, tracepoint) &&
        (!strchr(tracepoint, ':') || strpbrk(name, "-/ \n")))
        abort();
    free(name);
    return 0;
}
