#include "source/bpf/hooks/program.h"

#include "source/bpf/code/maps.h"
#include "source/bpf/compile/frame.h"
#include "source/bpf/compile/task.h"

void program_write_entry(struct code *code)
{
    code_store(code, WORD, FP, SLOT_CONTEXT, R1);
    code_helper(code, BPF_FUNC_get_current_task_btf);
    code_store(code, WORD, FP, SLOT_TASK, R0);
}

void program_write_frame(struct code *code, const struct kernel *kernel, int frames, uint32_t needs,
                         int missing)
{
    code_helper(code, BPF_FUNC_get_smp_processor_id);
    code_store(code, sizeof(uint32_t), FP, SLOT_CPU, R0);
    maps_write_lookup(code, frames, SLOT_CPU, missing);
    code_move(code, FRAME, R0);
    if (kernel->preempt_disable)
        code_kernel_function(code, kernel->preempt_disable);
    code_put(code, WORD, FRAME, FRAME_NOW(nsec), 0);
    code_load(code, sizeof(uint32_t), R1, FP, SLOT_CPU);
    code_store(code, sizeof(uint32_t), FRAME, FRAME_NOW(cpu), R1);
    task_write_image(code, kernel, SLOT_TASK, FRAME, FRAME_NOW(nsec), needs);
}

void program_write_exit(struct code *code, const struct kernel *kernel, int missing, int result)
{
    if (kernel->preempt_enable)
        code_kernel_function(code, kernel->preempt_enable);
    code_place(code, missing);
    code_return(code, result);
}
