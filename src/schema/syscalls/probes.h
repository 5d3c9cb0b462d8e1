/* probes.h - the probes syscalls:* and raw_syscalls:*, whose events event.h describes. */
#ifndef KTRACE_SCHEMA_SYSCALLS_PROBES_H
#define KTRACE_SCHEMA_SYSCALLS_PROBES_H

#include "schema/format/format.h"
#include "schema/syscalls/syscalls.h"

#define SYSCALL_PROBE_SIZE 64
#define SYSCALL_FORMAT_MARK "\"a system call of " /* starts the print fmt, before an ABI */

struct syscall_probe {
    const struct syscall *call; /* NULL for raw_syscalls */
    enum syscall_side side;
};

/* Takes a whole name, such as "syscalls:sys_enter_openat".  Returns false if it is not ours. */
bool syscall_probe_find(const char *name, struct syscall_probe *probe);
/* Counts through this machine's probes, those of 32-bit programs too.  *cursor starts at 0. */
bool syscall_probe_next(size_t *cursor, struct syscall_probe *probe);
void syscall_probe_name(struct syscall_probe probe, char name[SYSCALL_PROBE_SIZE]);

/* The probe's fields, ready for a layout but for their PMIDs.  The caller owns *out, whose id is
 * 0. */
int syscall_probe_format(struct syscall_probe probe, struct format **out, struct why *why);
/* The same as the text of a format file, for clients and archives.  The caller frees it. */
char *syscall_probe_format_text(struct syscall_probe probe);

/* The capture that a field shows, also in a span or a selection; NULL if it is another field. */
const struct syscall_capture *syscall_field_capture(const struct pmev_field *field);
/* Has a field show a capture of strings as execve's argv does. */
void syscall_show_as_argv(struct pmev_field *field);
/* Whether it has what a definition that is open to pcp carries only if its text names it. */
bool syscall_field_is_private(const struct pmev_field *field);
/* If the probe is one call's, adds the hidden field "syscall", which reads no bytes and so suits
 * any source.  There must be room for it.  Returns the new count. */
size_t syscall_add_name_field(const char *probe, struct pmev_field *fields, size_t count);
/* Whether a field is "syscall": that one, or the one that reads a struct syscall_head's call. */
bool syscall_field_is_name(const struct pmev_field *field);
/* The ABI of the machine that one of our formats came from.  SYSCALL_ABIS for any other format,
 * and for NULL. */
enum syscall_abi syscall_format_abi(const struct format *format);

#endif
