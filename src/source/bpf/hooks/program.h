/* program.h - how every program that runs the code of plans begins and ends. */
#ifndef KTRACE_SOURCE_BPF_HOOKS_PROGRAM_H
#define KTRACE_SOURCE_BPF_HOOKS_PROGRAM_H

#include "source/bpf/code/kernel.h"
#include "source/bpf/code/maps.h"

/* The first thing in a program.  Fills in SLOT_CONTEXT and SLOT_TASK, and leaves the task in R0. */
void program_write_entry(struct code *code);
/* Starts the image in FRAME with the CPU in a register, and those words of the running task. */
void program_write_image(struct code *code, const struct kernel *kernel, enum reg cpu,
                         uint32_t needs);
/* Points FRAME at this CPU's entry of a flat array, which nothing else then uses until the exit,
 * and starts the image.  Goes to missing, not the exit, if the CPU has no frame. */
void program_write_frame(struct code *code, const struct kernel *kernel,
                         const struct shared_array *frames, uint32_t needs, int missing);
void program_write_exit(struct code *code, const struct kernel *kernel, int missing, int result);

#endif
