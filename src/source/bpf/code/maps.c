#include "source/bpf/code/maps.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define NAME "ktrace"
#define CACHE_LINE 128

static int explain(int result, struct why *why)
{
    return result >= 0
               ? result
               : why_set(why, result, "the kernel refused a BPF map (%s)", strerror(-result));
}

size_t shared_array_bytes(size_t size, size_t count)
{
    return roundup(size, CACHE_LINE) * count;
}

static int open_array(struct shared_array *array, size_t size, size_t count, size_t values,
                      struct why *why)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
    size_t stride = shared_array_bytes(size, 1);
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NAME, sizeof(uint32_t),
                            (uint32_t)(stride * count / values), (uint32_t)values, &options);

    if (fd < 0)
        return explain(fd, why);
    void *bytes = mmap(NULL, stride * count, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) {
        int code = explain(-errno, why);
        close(fd);
        return code;
    }
    *array = (struct shared_array){ fd, bytes, stride, count };
    return 0;
}

int shared_array_open(struct shared_array *array, size_t size, size_t count, struct why *why)
{
    return open_array(array, size, count, count, why);
}

int shared_array_open_flat(struct shared_array *array, size_t size, size_t count, struct why *why)
{
    return open_array(array, size, count, 1, why);
}

void shared_array_close(struct shared_array *array)
{
    if (array->bytes) {
        munmap(array->bytes, array->stride * array->count);
        close(array->fd);
    }
    *array = (struct shared_array){ 0 };
}

int maps_new(enum bpf_map_type type, size_t key_size, size_t value_size, size_t count,
             struct why *why)
{
    return explain(
        bpf_map_create(type, NAME, (uint32_t)key_size, (uint32_t)value_size, (uint32_t)count, NULL),
        why);
}

/* The kernel makes these only if it is told the types of the key and the value. */
int maps_new_task_storage(size_t size, struct why *why)
{
    struct btf *btf = btf__new_empty();

    if (!btf)
        return why_no_memory(why);
    int key = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED);
    int value = btf__add_struct(btf, NULL, (uint32_t)size);
    int result = key < 0 || value < 0 ? -ENOMEM : btf__load_into_kernel(btf);
    if (result >= 0) {
        LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC,
                    .btf_fd = btf__fd(btf), .btf_key_type_id = key, .btf_value_type_id = value);
        result = bpf_map_create(BPF_MAP_TYPE_TASK_STORAGE, NAME, sizeof(int), (uint32_t)size, 0,
                                &options);
    }
    btf__free(btf);
    return explain(result, why);
}

void maps_write_lookup(struct code *code, int fd, int32_t slot, int missing)
{
    code_map(code, R1, fd);
    code_address(code, R2, FP, slot);
    code_helper(code, BPF_FUNC_map_lookup_elem);
    code_if(code, R0, BPF_JEQ, 0, missing);
}

void maps_write_entry(struct code *code, enum reg to, const struct shared_array *array, int missing)
{
    code_if(code, R0, BPF_JGE, (int64_t)array->count, missing);
    code_op(code, R0, BPF_MUL, (int64_t)array->stride);
    code_map_value(code, to, array->fd, 0);
    code_op_reg(code, to, BPF_ADD, R0);
}

void maps_write_task_lookup(struct code *code, int fd, bool create, int missing)
{
    code_map(code, R1, fd);
    code_set(code, R3, 0);
    code_set(code, R4, create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
    code_helper(code, BPF_FUNC_task_storage_get);
    code_if(code, R0, BPF_JEQ, 0, missing);
}
