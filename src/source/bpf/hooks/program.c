#include "source/bpf/hooks/program.h"

#include "source/bpf/compile/frame.h"
#include "source/bpf/compile/task.h"

void program_write_entry(struct code *code)
{
    code_store(code, WORD, FP, SLOT_CONTEXT, R1);
    code_helper(code, BPF_FUNC_get_current_task_btf);
    code_store(code, WORD, FP, SLOT_TASK, R0);
}

void program_write_image(struct code *code, const struct kernel *kernel, enum reg cpu,
                         uint32_t needs)
{
    code_put(code, WORD, FRAME, FRAME_NOW(nsec), 0);
    if (needs & IMAGE_MEMBER(cpu))
        code_store(code, sizeof(uint32_t), FRAME, FRAME_NOW(cpu), cpu);
    if (needs & IMAGE_MEMBER(event[0]))
        needs |= IMAGE_MEMBER(tid);
    task_write_image(code, kernel, SLOT_TASK, FRAME, FRAME_NOW(nsec), needs);
    if (needs & IMAGE_MEMBER(event[0])) { /* which is where tracefs has common_pid */
        code_load(code, sizeof(int32_t), R1, FRAME, FRAME_NOW(tid));
        code_store(code, sizeof(int32_t), FRAME, FRAME_NOW(event) + (int32_t)sizeof(int32_t), R1);
    }
}

void program_write_frame(struct code *code, const struct kernel *kernel,
                         const struct shared_array *frames, uint32_t needs, int missing)
{
    code_helper(code, BPF_FUNC_get_smp_processor_id);
    code_store(code, sizeof(uint32_t), FP, SLOT_CPU, R0);
    maps_write_entry(code, FRAME, frames, missing);
    if (kernel->preempt_disable)
        code_kernel_function(code, kernel->preempt_disable);
    if (needs & IMAGE_MEMBER(cpu))
        code_load(code, sizeof(uint32_t), R1, FP, SLOT_CPU);
    program_write_image(code, kernel, R1, needs);
}

void program_write_exit(struct code *code, const struct kernel *kernel, int missing, int result)
{
    if (kernel->preempt_enable)
        code_kernel_function(code, kernel->preempt_enable);
    code_place(code, missing);
    code_return(code, result);
}
