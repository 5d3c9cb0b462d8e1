#include "source/bpf/code/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <pcp/pmapi.h>
#include <unistd.h>

enum { FUNCTIONS_MAX = 32, LOG_SIZE = 16 * 1024 * 1024 };

/* The kernel learns of functions and their arguments from BTF.  The first is the program itself. */
struct functions {
    const struct code_function *known[FUNCTIONS_MAX];
    struct bpf_func_info infos[FUNCTIONS_MAX];
    size_t count;
    struct btf *btf;
    int scalar;
};

static bool declare(struct functions *functions, const struct code_function *function, size_t at)
{
    static const char *const names[CODE_ARGUMENTS] = { "a", "b", "c", "d" };
    struct btf *btf = functions->btf;
    int types[CODE_ARGUMENTS];
    size_t count = 0;

    for (; count < CODE_ARGUMENTS && function->arguments[count]; count++) {
        uint32_t size = function->arguments[count];

        types[count] = size == CODE_SCALAR ? functions->scalar
                                           : btf__add_ptr(btf, btf__add_struct(btf, "bytes", size));
    }
    int prototype = btf__add_func_proto(btf, functions->scalar);
    for (size_t i = 0; i < count; i++)
        if (btf__add_func_param(btf, names[i], types[i]) < 0)
            return false;
    int id = btf__add_func(btf, function->name, at ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC, prototype);
    if (id < 0 || functions->count == FUNCTIONS_MAX)
        return false;
    functions->known[functions->count] = function;
    functions->infos[functions->count++] = (struct bpf_func_info){ (uint32_t)at, (uint32_t)id };
    return true;
}

/* The verifier takes any pointer that a function is given to be possibly NULL. */
static void write_function(struct code *code, const struct code_function *function,
                           const void *context)
{
    code->unreachable = false;
    int refuse = code_label(code);
    for (unsigned i = 0; i < CODE_ARGUMENTS && function->arguments[i]; i++) {
        code_move(code, R6 + i, R1 + i);
        if (function->arguments[i] != CODE_SCALAR)
            code_if(code, R6 + i, BPF_JEQ, 0, refuse);
    }
    function->write(code, context);
    code_place(code, refuse);
    code_return(code, 0);
}

static int add_functions(struct code *code, struct functions *functions, const void *context)
{
    static const struct code_function program = { .name = "ktrace" };

    if (!(functions->btf = btf__new_empty()))
        return -ENOMEM;
    functions->scalar = btf__add_int(functions->btf, "long", sizeof(int64_t), BTF_INT_SIGNED);
    if (!declare(functions, &program, 0))
        return -ENOMEM;
    for (size_t i = 0; i < code->ncalls; i++) { /* which grows meanwhile */
        struct code_link call = code->calls[i];
        size_t index = 0;

        while (index < functions->count && functions->known[index] != call.function)
            index++;
        if (index == functions->count) {
            if (!declare(functions, call.function, code->count))
                return -ENOMEM;
            write_function(code, call.function, context);
        }
        if (code->error)
            break;
        code->insns[call.at].imm = (int32_t)(functions->infos[index].insn_off - call.at - 1);
    }
    int result = code_finish(code);
    return result < 0 || functions->count == 1 ? result : btf__load_into_kernel(functions->btf);
}

static int load(const struct code *code, struct program_kind kind,
                const struct functions *functions, char *log)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .attach_btf_id = kind.btf_id, .log_buf = log,
                .log_size = log ? LOG_SIZE : 0, .log_level = log != NULL);

    if (kind.type == BPF_PROG_TYPE_TRACING) {
        options.expected_attach_type = kind.trampoline ?: BPF_TRACE_RAW_TP;
        options.attach_btf_obj_fd = (uint32_t)kind.module_btf;
    }
    if (functions->count > 1) {
        options.prog_btf_fd = (uint32_t)btf__fd(functions->btf);
        options.func_info = functions->infos;
        options.func_info_cnt = (uint32_t)functions->count;
        options.func_info_rec_size = sizeof(*functions->infos);
    }
    return bpf_prog_load(kind.type, "ktrace", "GPL", code->insns, code->count, &options);
}

/* The log ends with a line of statistics, and the complaint comes before that. */
static const char *complaint(char *log)
{
    char *end = strstr(log, "\nprocessed ");

    if (!end)
        return "";
    *end = '\0';
    return strrchr(log, '\n') ? strrchr(log, '\n') + 1 : log;
}

static void explain(const struct code *code, struct program_kind kind,
                    const struct functions *functions, int result, struct why *why)
{
    char *log = calloc(1, LOG_SIZE);
    int again = log ? load(code, kind, functions, log) : result;

    if (again >= 0)
        close(again);
    if (log && pmDebugOptions.appl1)
        fputs(log, stderr);
    const char *words = log ? complaint(log) : "";
    why_set(why, result, "the kernel refused a BPF program (%s%s%.200s)", strerror(-result),
            *words ? ": " : "", words);
    free(log);
}

int loader_load(struct code *code, struct program_kind kind, const void *context, struct why *why)
{
    struct functions functions = { 0 };
    int result = add_functions(code, &functions, context);

    if (result == -E2BIG)
        why_set(why, result, "the BPF program would be too long");
    else if (result < 0)
        why_set(why, result, "cannot describe a BPF program to the kernel (%s)", strerror(-result));
    else if ((result = load(code, kind, &functions, NULL)) < 0)
        explain(code, kind, &functions, result, why);
    btf__free(functions.btf);
    return result;
}
