/* What is stored in trace.define: the name becomes that of a file. */
#include "pmdas/trace/definitions/definition_text.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *name, *spec;
    struct definition_traits traits;
    struct why why;

    if (definition_text_split(text, &name, &spec, &why) == 0) {
        if (!*name || strpbrk(name, "/.") || strlen(name) > DEFINITION_NAME_MAX)
            abort();
        definition_text_check(name, spec, &traits, &why);
    }
    free(text);
    return 0;
}
