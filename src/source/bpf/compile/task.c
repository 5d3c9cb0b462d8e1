#include "source/bpf/compile/task.h"

#include "source/bpf/compile/frame.h"

#define AT(member) (image + (int32_t)offsetof(struct image, member))

void task_write_image(struct code *code, const struct kernel *kernel, int32_t slot, enum reg base,
                      int32_t image, uint32_t needs)
{
    code_load(code, WORD, R2, FP, slot);
    if (needs & IMAGE_MEMBER(pid)) {
        kernel_load(code, kernel, R1, R2, KERNEL_TASK_PID);
        code_store(code, sizeof(int32_t), base, AT(pid), R1);
        kernel_load(code, kernel, R1, R2, KERNEL_TASK_TID);
        code_store(code, sizeof(int32_t), base, AT(tid), R1);
    }
    if (needs & IMAGE_MEMBER(comm))
        code_copy(code, base, AT(comm), R2, kernel->members[KERNEL_TASK_COMM].offset,
                  PMEV_COMM_SIZE);
    if (needs & (IMAGE_MEMBER(uid) | IMAGE_MEMBER(cgroup)))
        kernel_open_task(code, kernel, R2);
    if (needs & IMAGE_MEMBER(uid)) {
        kernel_load(code, kernel, R1, R0, KERNEL_TASK_CRED);
        kernel_load(code, kernel, R1, R1, KERNEL_CRED_UID);
        code_store(code, sizeof(uint32_t), base, AT(uid), R1);
    }
    if (needs & IMAGE_MEMBER(cgroup)) {
        kernel_load(code, kernel, R1, R0, KERNEL_TASK_CGROUPS);
        kernel_load(code, kernel, R1, R1, KERNEL_CSS_SET_CGROUP);
        kernel_load(code, kernel, R1, R1, KERNEL_CGROUP_NODE);
        kernel_load(code, kernel, R1, R1, KERNEL_NODE_ID);
        code_store(code, WORD, base, AT(cgroup), R1);
    }
}

void task_write_pointer(struct code *code, const struct kernel *kernel, enum reg to,
                        enum kernel_member member)
{
    code_helper(code, BPF_FUNC_get_current_task_btf);
    kernel_open_task(code, kernel, R0);
    kernel_load(code, kernel, to, R0, member);
}

void task_write_file(struct code *code, const struct kernel *kernel, enum reg reg)
{
    int closed = code_label(code), done = code_label(code);

    code_extend(code, reg, sizeof(int32_t), false);
    task_write_pointer(code, kernel, R1, KERNEL_TASK_FILES);
    kernel_load(code, kernel, R1, R1, KERNEL_FILES_TABLE);
    kernel_load(code, kernel, R2, R1, KERNEL_TABLE_SIZE);
    code_if_reg(code, reg, BPF_JGE, R2, closed);
    kernel_load(code, kernel, R1, R1, KERNEL_TABLE_FILES);
    code_op(code, reg, BPF_LSH, 3);
    code_op_reg(code, reg, BPF_ADD, R1);
    kernel_read_at(code, kernel, reg, reg, (struct kernel_place){ 0, WORD });
    code_goto(code, done);
    code_place(code, closed);
    code_set(code, reg, 0);
    code_place(code, done);
}
