#include "web/guard.h"

#include "spec/number.h"

#include <string.h>

#define SCHEME "http://"

/* Any port will do, as the page may come through a tunnel. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = { "127.0.0.1", "localhost", "[::1]" };

    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

/* Takes as long wherever the difference is. */
static bool starts_with_token(const char *path, const char *token)
{
    unsigned difference = 0;

    if (*path++ != '/' || strcspn(path, "/") != GUARD_TOKEN_LENGTH)
        return false;
    for (size_t i = 0; i < GUARD_TOKEN_LENGTH; i++)
        difference |= (unsigned char)(path[i] ^ token[i]);
    return difference == 0;
}

const char *guard_refusal(const char *token, const char *path, const char *host, const char *origin,
                          const char **rest)
{
    if (!host || !is_loopback(host))
        return "the Host header must be 127.0.0.1 or localhost";
    if (origin && (strncmp(origin, SCHEME, strlen(SCHEME)) != 0 ||
                   strcasecmp(origin + strlen(SCHEME), host) != 0))
        return "the Origin header names another site";
    if (!starts_with_token(path, token))
        return "the token is missing or wrong; open the URL that pmktrace web printed";
    *rest = path + 1 + GUARD_TOKEN_LENGTH;
    return NULL;
}
