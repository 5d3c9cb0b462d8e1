/* process_note.h - what process_notes.bpf.c tells of a birth, an exec or an exit. */
#ifndef KTRACE_SOURCE_TASKS_PROCESS_NOTE_H
#define KTRACE_SOURCE_TASKS_PROCESS_NOTE_H

#include <linux/types.h>

enum process_note_kind { PROCESS_BORN, PROCESS_EXECUTED, PROCESS_EXITED };

struct process_note {
    __u64 nsec; /* on the boot clock */
    __u64 born; /* likewise */
    __s32 tid, pid, ppid;
    __s32 status;    /* as wait() gives it */
    __u16 size;      /* of the arguments that follow, each with its NUL */
    __u16 name_size; /* of the file that was executed, with its NUL */
    __u8 kind;
    __u8 cut, is_last; /* there were more arguments; no thread of the process is left */
};

#endif
