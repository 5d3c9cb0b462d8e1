/* server.h - serves the page and its questions over HTTP, on loopback, in the caller's thread. */
#ifndef KTRACE_WEB_SERVER_H
#define KTRACE_WEB_SERVER_H

#include "web/session.h"

struct server;

/* Port 0 is any that is free.  On success the caller owns *out. */
int server_new(uint16_t port, struct server **out, struct why *why);
void server_free(struct server *server); /* accepts NULL */
const char *server_url(const struct server *server);
/* Waits up to nsec for a request or a signal, and answers what has come. */
void server_step(struct server *server, struct session *session, uint64_t nsec);

#endif
