/* notation.h - writes the record of a system call as strace would. */
#ifndef KTRACE_PMKTRACE_CALLS_NOTATION_H
#define KTRACE_PMKTRACE_CALLS_NOTATION_H

#include "base/output.h"
#include "schema/syscalls/probes.h"

/* Where each field of a call goes.  The first are the arguments. */
enum {
    SLOT_NONE = -1,
    SLOT_ENTER = SYSCALL_ARGS, /* the captures of each side */
    SLOT_EXIT = SLOT_ENTER + SYSCALL_CAPTURES_MAX,
    SLOT_RESULT = SLOT_EXIT + SYSCALL_CAPTURES_MAX,
    SLOT_NAME,
    SLOTS
};

struct call_record {
    struct syscall_probe probe;
    enum syscall_abi abi; /* of its host, or SYSCALL_ABIS if that is not known */
    bool timed, is_open;  /* the duration of one that is open is its age */
    uint64_t duration;
    uint32_t present; /* a bit for each slot */
    size_t text_size; /* of all the slots that are text */
    struct pmev_param slots[SLOTS];
};

int notation_slot(const struct syscall *call, const char *field);
/* Leaves the slots as they are, since there are many and few are used. */
void notation_start(struct call_record *record, struct syscall_probe probe, enum syscall_abi abi);
/* Keeps the parameter, which stays lent, unless it is not of the slot's type. */
void notation_take(struct call_record *record, int slot, const struct pmev_param *param);
/* From the call's name to its duration.  A field that the record lacks shows as "?". */
void notation_write(const struct call_record *record, struct output *output);

static inline bool notation_has(const struct call_record *record, int slot)
{
    return record->present >> slot & 1;
}

/* Extended by its sign.  0 if the record lacks it. */
uint64_t notation_number(const struct call_record *record, int slot);

#endif
