/* examples.h - the examples at the end of each subcommand's --help.  The tests run them all. */
#ifndef KTRACE_CLIENT_EXAMPLES_H
#define KTRACE_CLIENT_EXAMPLES_H

void examples_print(const char *subcommand);

#endif
