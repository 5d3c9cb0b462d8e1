/* report.h - messages on standard error. */
#ifndef KTRACE_CLIENT_REPORT_H
#define KTRACE_CLIENT_REPORT_H

#include "base/why.h"

#include <stdio.h>

#define EXIT_USAGE 2

/* Prints one line that is safe for a terminal, and returns status. */
__attribute__((format(printf, 2, 3))) int report(int status, const char *fmt, ...);
/* Prints the reason and, if it points into spec, that line with a caret.  Returns EXIT_FAILURE. */
int report_why(const struct why *why, const char *spec);

#endif
