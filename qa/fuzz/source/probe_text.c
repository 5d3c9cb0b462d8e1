/* Any text is refused at a place within it, or gives names that are safe to write to tracefs. */
#include "source/dynamic/probe_text.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct probe_text *parsed;
    struct why why;

    if (probe_text_parse(text, &parsed, &why) < 0) {
        assert(why.at >= 0 && (size_t)why.at <= strlen(text));
        free(text);
        return 0;
    }
    assert(*parsed->name.pattern.text && *parsed->scope.pattern.text);
    assert(parsed->kind->family == PROBE_KERNEL || *parsed->path.pattern.text);
    for (size_t i = 0; i < parsed->nrequests; i++) {
        const struct probe_request *request = &parsed->requests[i];
        assert(*request->name && !strpbrk(request->name, " \t\r\n#;=:"));
        assert(request->nsteps >= 1 && request->nsteps <= PROBE_STEPS_MAX);
    }
    free(parsed);
    free(text);
    return 0;
}
