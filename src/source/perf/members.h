/* members.h - the processes of a tree, for choosing among the samples of whole CPUs.  An event on
 * each task would start a new period in every new process, and never sample the short ones.
 * Not thread-safe. */
#ifndef KTRACE_SOURCE_PERF_MEMBERS_H
#define KTRACE_SOURCE_PERF_MEMBERS_H

#include <stdbool.h>
#include <stdint.h>

struct members;

struct members *members_new(int tree); /* NULL if there is no memory; release it with free() */
/* Reads /proc.  Call it once births are being told. */
void members_seed(struct members *members);
void members_born(struct members *members, int parent, int child);
/* Births may have been lost. */
void members_doubt(struct members *members);
bool members_have(struct members *members, int pid, uint64_t nsec);

#endif
