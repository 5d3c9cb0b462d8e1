/* A namespace file: what comes out must need no preprocessor. */
#include "client/process/pmns.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *result;
    size_t length;
    FILE *to = open_memstream(&result, &length);

    pmns_split(text, 2, to, to);
    fclose(to);
    if (strpbrk(result, "#/"))
        abort();
    free(result);
    free(text);
    return 0;
}
