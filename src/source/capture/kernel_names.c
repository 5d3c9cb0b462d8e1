#include "source/capture/kernel_names.h"

#include "source/capture/kernel_names.skel.h"

#include <bpf/bpf.h>

enum { KNOWN_BITS = 13 };

struct kernel_names {
    struct kernel_names_bpf *program;
    struct kallsyms *table; /* if there is no program */
    struct known_name {
        uint64_t address;
        char *text; /* as from kallsyms_describe() */
    } known[1 << KNOWN_BITS];
};

/* Lends the answer until the next call; NULL if there is none. */
static char *ask(struct kernel_names_bpf *program, uint64_t address)
{
    LIBBPF_OPTS(bpf_test_run_opts, run);
    char *text = program->bss->text;

    program->bss->address = address;
    if (bpf_prog_test_run_opts(bpf_program__fd(program->progs.ktrace_name), &run) < 0 ||
        !run.retval)
        return NULL;
    char *size = strchr(text, '/'); /* in "name+0x1f/0x80 [module]" */
    if (size)
        memmove(size, strchrnul(size, ' '), strlen(strchrnul(size, ' ')) + 1);
    return text;
}

int kernel_names_new(struct kernel_names **out, struct why *why)
{
    struct kernel_names *names = calloc(1, sizeof(*names));
    int code = 0;

    if (!names)
        return why_no_memory(why);
    names->program = kernel_names_bpf__open_and_load();
    if (!names->program || !ask(names->program, 0))
        code = kallsyms_new(KALLSYMS_PATH, &names->table, why) ?: kallsyms_load(names->table, why);
    if (code < 0)
        kernel_names_free(names);
    else
        *out = names;
    return code;
}

void kernel_names_free(struct kernel_names *names)
{
    if (!names)
        return;
    for (size_t i = 0; i < 1 << KNOWN_BITS; i++)
        free(names->known[i].text);
    kernel_names_bpf__destroy(names->program);
    kallsyms_free(names->table);
    free(names);
}

size_t kernel_names_frame(struct kernel_names *names, uint64_t address, bool is_sample, char *to)
{
    struct known_name *known = &names->known[address * 0x9e3779b97f4a7c15 >> (64 - KNOWN_BITS)];

    if (names->table)
        return kallsyms_frame(names->table, address, is_sample, to);
    if (!known->text || known->address != address) {
        const char *text = ask(names->program, address);

        free(known->text);
        *known = (struct known_name){ address, text ? strdup(text) : NULL };
    }
    stpcpy(to, known->text ?: "");
    return kallsyms_make_frame(to, is_sample);
}
