/* guard.h - who may be answered.  The token keeps out other local users; Host keeps out a site
 * whose name has been pointed at loopback; Origin keeps out any other site's scripts and forms. */
#ifndef KTRACE_WEB_GUARD_H
#define KTRACE_WEB_GUARD_H

#define GUARD_TOKEN_LENGTH 32

/* host and origin are the request's headers, or NULL.  Returns the reason for a refusal, or else
 * NULL and sets *rest to what follows "/TOKEN" in path, which is nothing or starts with a slash. */
const char *guard_refusal(const char *token, const char *path, const char *host, const char *origin,
                          const char **rest);

#endif
