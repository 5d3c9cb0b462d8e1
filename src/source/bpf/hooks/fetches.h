/* fetches.h - makes the image of a kprobe's event from the registers, by the same fetch arguments
 * that tracefs was given for it, such as "count=+8(%si):u32". */
#ifndef KTRACE_SOURCE_BPF_HOOKS_FETCHES_H
#define KTRACE_SOURCE_BPF_HOOKS_FETCHES_H

#include "source/bpf/code/code.h"
#include "source/dynamic/dynamic.h"

#include <pcp/event.h>

/* Fills in the fields that are in those words of the image, from the registers in SLOT_CONTEXT.
 * Returns NULL, or a field that it cannot fetch. */
const struct pmev_field *fetches_write_image(struct code *code, const struct dynamic_probe *probe,
                                             const struct pmev_layout *layout, uint32_t needs);

#endif
