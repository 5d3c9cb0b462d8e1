/* task.h - code that reads what the kernel knows of a task. */
#ifndef KTRACE_SOURCE_BPF_COMPILE_TASK_H
#define KTRACE_SOURCE_BPF_COMPILE_TASK_H

#include "source/bpf/code/kernel.h"

/* Fills in the ids, user, name and cgroup of the task in a slot of the stack, where they are among
 * those words of an image.  Changes R0 to R5. */
void task_write_image(struct code *code, const struct kernel *kernel, int32_t slot, enum reg base,
                      int32_t image, uint32_t needs);
/* Loads one of the running task's pointers.  Changes R0 to R5. */
void task_write_pointer(struct code *code, const struct kernel *kernel, enum reg to,
                        enum kernel_member member);
/* Takes one of the running task's descriptors in one of R6 to R9, and replaces it by the address of
 * the struct file, or by 0.  Changes R0 to R5. */
void task_write_file(struct code *code, const struct kernel *kernel, enum reg reg);

#endif
