/* A path, a Host and an Origin, a line each.  None passes without the token. */
#include "web/guard.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define TOKEN "0123456789abcdef0123456789abcdef"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *origin = text;
    const char *path = strsep(&origin, "\n"), *host = strsep(&origin, "\n"), *rest;

    if (path && !guard_refusal(TOKEN, path, host, origin, &rest) &&
        (strncmp(path, "/" TOKEN, strlen("/" TOKEN)) != 0 || (*rest && *rest != '/') || !host ||
         strlen(host) > strcspn(host, "@/ ")))
        abort();
    free(text);
    return 0;
}
