/* addresses.h - text for the addresses in events: constant strings and kernel symbols.
 * Tables are loaded by the thread that prepares probes, and only while some probe needs them;
 * the fields made here are rendered under the capture's lock. */
#ifndef KTRACE_SYMBOLS_ADDRESSES_H
#define KTRACE_SYMBOLS_ADDRESSES_H

#include "schema/format/format.h"

struct addresses;

struct addresses *addresses_new(void);            /* NULL if there is no memory */
void addresses_free(struct addresses *addresses); /* accepts NULL */
/* For the kernel of a recording, which may have 32 bits.  Borrows both; the second may be NULL. */
struct addresses *addresses_new_recorded(const char *symbols_path, const char *printk_formats);

/* Makes a field that holds an address one that gives text, and leaves others alone. */
void addresses_attach(struct addresses *addresses, enum format_hint hint, struct pmev_field *field);
/* Takes a field of a layout, attached or not. */
void addresses_release(struct addresses *addresses, const struct pmev_field *field);

#endif
