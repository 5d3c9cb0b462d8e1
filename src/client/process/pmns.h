/* pmns.h - joins agents' namespace files into one that pmcd can load without running pmcpp. */
#ifndef KTRACE_CLIENT_PROCESS_PMNS_H
#define KTRACE_CLIENT_PROCESS_PMNS_H

#include <stdio.h>

/* Copies the children of root in text to roots, and the other blocks to rest.  Comments and
 * directives are dropped, and a macro that stands for the domain becomes domain.  Changes text. */
void pmns_split(char *text, int domain, FILE *roots, FILE *rest);

#endif
