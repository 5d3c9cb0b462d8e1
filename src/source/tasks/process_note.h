/* process_note.h - what process_notes.bpf.c tells of a birth, an exec or an exit. */
#ifndef KTRACE_SOURCE_TASKS_PROCESS_NOTE_H
#define KTRACE_SOURCE_TASKS_PROCESS_NOTE_H

#include <linux/types.h>

enum process_note_kind { PROCESS_BORN, PROCESS_EXECUTED, PROCESS_EXITED };

#define PROCESS_FDS_BYTES_MAX 8192

/* Arguments follow it, and after them an exec has a bit for each descriptor that is open. */
struct process_note {
    __u64 nsec;               /* on the boot clock */
    __u64 born, process_born; /* likewise; the second only of an exit */
    __s32 tid, pid, ppid;
    __s32 status;           /* as wait() gives it */
    __u16 size;             /* of the arguments, each with its NUL */
    __u16 name_size;        /* of the file that was executed, with its NUL */
    __u16 fds_at, fds_size; /* from the start of the arguments */
    __u8 kind;
    __u8 cut, fds_cut;     /* there were more arguments; there were more descriptors */
    __u8 is_last;          /* of just one exit in each process, when no thread is left */
    char process_comm[16]; /* only of an exit */
};

#endif
