#include "import/formats/perf_namer.h"

#include "libpcp_event/seeded_hash.h"
#include "schema/frame.h"
#include "symbols/debug_file.h"
#include "symbols/elf_file.h"
#include "symbols/kallsyms.h"
#include "symbols/stacks/request.h"
#include "symbols/view.h"

#include <sys/stat.h>
#include <unistd.h>

#define NOTES_MAX 5
#define NOTES_SIZE 4096

void perf_namer_clear(struct perf_namer *namer)
{
    confined_free(namer->child);
    kallsyms_free(namer->kernel);
    perf_maps_clear(&namer->maps);
    free(namer->batch.text);
}

static void note_nameless(struct perf_namer *namer, struct perf_file *file, const char *what)
{
    if (!file->was_noted && ++namer->notes <= NOTES_MAX)
        import_note(namer->file, "%s is not here as it was recorded, so its frames have no names%s",
                    what, namer->notes == NOTES_MAX ? "; other such files are not listed" : "");
    file->was_noted = true;
}

static int reply_with_build_id(const void *input, size_t size, int fd, FILE *reply, struct why *why)
{
    struct elf_file *elf;
    const void *id = "";
    int code = elf_file_new(fd, "a program", 0, &elf, why);

    (void)input, (void)size;
    if (code < 0)
        return code;
    size_t length = elf_file_build_id(elf, &id);
    fwrite(id, 1, length, reply);
    elf_file_free(elf);
    return 0;
}

/* With no build id to go by, a file must be older than a recording that was made on this host.
 * Old versions of perf pad a short id with zeros. */
static bool is_same_file(struct perf_namer *namer, const struct perf_file *file, const char *path)
{
    struct confined_call call = { reply_with_build_id, .fd = view_open(0, path), .subject = path };
    struct confined_reply reply = { 0 };
    struct stat status;
    struct why ignored;
    bool is_same;

    if (call.fd < 0)
        return false;
    if (file->build_id_size == 0)
        is_same = namer->is_our_host && fstat(call.fd, &status) == 0 &&
                  (uint64_t)status.st_ctim.tv_sec * NUMBER_SEC + (uint64_t)status.st_ctim.tv_nsec <=
                      namer->recorded;
    else
        is_same = confined_call(namer->child, &call, &reply, &ignored) >= 0 && reply.size > 0 &&
                  reply.size <= file->build_id_size &&
                  memcmp(reply.bytes, file->build_id, reply.size) == 0;
    free(reply.bytes);
    close(call.fd);
    return is_same;
}

/* perf record keeps a copy of each file that it sampled.  The caller frees the path. */
static char *path_of_copy(const struct perf_file *file, const char *name)
{
    char id[2 * PERF_BUILD_ID_MAX + 1], *path;

    *put_hex_bytes(id, file->build_id, file->build_id_size) = '\0';
    if (!file->build_id_size || !getenv("HOME") ||
        asprintf(&path, "%s/.debug/.build-id/%.2s/%s/%s", getenv("HOME"), id, id + 2, name) < 0)
        return NULL;
    return path;
}

static void seek_file(struct perf_namer *namer, struct perf_file *file)
{
    if (file->was_sought)
        return;
    file->was_sought = true;
    if (*file->path == '/' && is_same_file(namer, file, file->path)) {
        file->found = strdup(file->path);
    } else if ((file->found = path_of_copy(file, "elf")) &&
               !is_same_file(namer, file, file->found)) {
        free(file->found);
        file->found = NULL;
    }
}

static bool is_running_kernel(const struct perf_namer *namer, const struct perf_file *kernel)
{
    char notes[NOTES_SIZE];

    if (kernel->build_id_size == 0)
        return namer->is_our_host && namer->is_our_release;
    FILE *file = fopen("/sys/kernel/notes", "re");
    size_t size = file ? fread(notes, 1, sizeof(notes), file) : 0;
    if (file)
        fclose(file);
    return memmem(notes, size, kernel->build_id, kernel->build_id_size);
}

static int find_anchor(void *context, const struct kernel_symbol *symbol, struct why *why)
{
    struct perf_namer *namer = context;

    (void)why;
    if (!symbol->address || strcmp(symbol->name, namer->anchor) != 0)
        return 0;
    namer->kernel_shift = symbol->address - namer->anchor_address;
    return -EEXIST;
}

/* A kernel is at another address after each boot. */
static void seek_kernel(struct perf_namer *namer)
{
    struct perf_file *kernel = perf_maps_file(&namer->maps, PERF_KERNEL);
    struct why ignored;

    namer->kernel_was_sought = true;
    if (!kernel)
        return;
    kernel->found =
        is_running_kernel(namer, kernel) ? strdup(KALLSYMS_PATH) : path_of_copy(kernel, "kallsyms");
    if (!kernel->found || !namer->anchor_address ||
        kallsyms_walk(kernel->found, find_anchor, namer, &ignored) != -EEXIST ||
        kallsyms_new(kernel->found, &namer->kernel, &ignored) < 0)
        note_nameless(namer, kernel, "the kernel");
}

/* Modules move by themselves, so theirs are named only if the kernel has not moved. */
static void name_kernel_frames(struct perf_namer *namer, const struct stack_sample *sample,
                               struct output *text)
{
    if (sample->nkernel > 0 && !namer->kernel_was_sought)
        seek_kernel(namer);
    for (size_t i = 0; i < sample->nkernel; i++) {
        uint64_t address = sample->kernel[i] + namer->kernel_shift - (i && sample->is_sample);
        char *to = output_reserve(text, KALLSYMS_FRAME_MAX + 1);
        size_t length =
            namer->kernel ? kallsyms_frame(namer->kernel, address, sample->is_sample, to) : 0;

        if (length == 0 || (namer->kernel_shift && to[length - 1] == ']'))
            length = (size_t)(PUT_LITERAL(to, FRAME_UNKNOWN_KERNEL) - to);
        output_commit(text, PUT_LITERAL(to + length, "\n"));
    }
}

static void *add_part(struct perf_namer *namer, int kind, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    struct batch_part *part = memset(output_reserve(&namer->batch, size), 0, size);

    *part = (struct batch_part){ kind, (uint32_t)size };
    namer->batch.length += size;
    return part;
}

static uint64_t step_of(uint64_t number)
{
    return hash_word(hash_seed(), number) & ~(uint64_t)BATCH_STEP_DWARF;
}

/* In a batch, an inode of 0 stands for this machine's vdso, and a file of 0 for generated code. */
static void add_mapping(void *context, const struct perf_mapping *mapping)
{
    struct perf_namer *namer = context;
    struct perf_file *file = mapping->file;
    bool is_vdso = strcmp(file->path, "[vdso]") == 0;
    bool is_file = *file->path == '/' && strncmp(file->path, "//anon", strlen("//anon")) != 0;

    if (is_file)
        seek_file(namer, file);
    struct batch_mapping *part =
        add_part(namer, BATCH_MAPPING, sizeof(*part) + strlen(file->path) + 1);
    part->start = mapping->start;
    part->end = mapping->start + mapping->size;
    part->offset = mapping->offset;
    part->file = is_file || is_vdso ? step_of((uintptr_t)file) : 0;
    part->inode = !(is_vdso && namer->is_our_host && namer->is_our_release);
    part->is_bad = file->was_noted;
    memcpy(part->path, file->path, strlen(file->path));
}

/* Anyone can write in /tmp, so as for perf it must be our own file or root's. */
static int open_perf_map(const struct perf_namer *namer)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", namer->pid);
    if (!namer->is_our_host || lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        (status.st_uid != 0 && status.st_uid != geteuid()))
        return -ENOENT;
    return view_open(0, path);
}

static struct perf_file *file_of(const struct perf_namer *namer, uint64_t step)
{
    struct perf_file *file = namer->maps.files;

    while (file && step_of((uintptr_t)file) != (step & ~(uint64_t)BATCH_STEP_DWARF))
        file = file->hh.next;
    return file;
}

static int answer(void *context, uint64_t step, const void *question, size_t size)
{
    struct perf_namer *namer = context;
    struct debug_owner owner;

    if (step == step_of((uint32_t)namer->pid))
        return open_perf_map(namer);
    struct perf_file *file = file_of(namer, step);
    int fd = file && file->found ? view_open(0, file->found) : -ENOENT;
    if (fd < 0 && file)
        note_nameless(namer, file, file->path);
    if (fd < 0 || size == 0)
        return fd;
    debug_owner_of(fd, 0, &owner);
    close(fd);
    return debug_file_answer(&owner, 0, question, size);
}

static void name_user_frames(struct perf_namer *namer, const struct stack_sample *sample,
                             struct output *text)
{
    struct batch_stack *stack = request_stack_new(sample);
    struct confined_reply reply = { 0 };
    struct why ignored;

    namer->batch.length = 0;
    namer->pid = sample->pid;
    if (stack && (namer->child || (namer->child = confined_new()))) {
        struct batch_process *process = add_part(namer, BATCH_PROCESS, sizeof(*process));
        process->step = step_of((uint32_t)sample->pid);
        perf_maps_walk(&namer->maps, sample->pid, sample->nsec, add_mapping, namer);
        memcpy(add_part(namer, BATCH_STACK, stack->part.size), stack, stack->part.size);
        struct confined_call call = { batch_name_stacks,   namer->batch.text,
                                      namer->batch.length, .subject = "a program",
                                      .answer = answer,    .context = namer };
        if (confined_call(namer->child, &call, &reply, &ignored) < 0)
            reply.size = 0;
    }
    struct perf_file *culprit = reply.is_lost ? file_of(namer, reply.step) : NULL;
    if (culprit)
        note_nameless(namer, culprit, culprit->path);
    output_print(text, "%s\n", reply.size > 1 ? reply.bytes + 1 : FRAME_UNNAMED);
    free(reply.bytes);
    free(stack);
}

void perf_namer_name(struct perf_namer *namer, const struct stack_sample *sample,
                     struct output *text)
{
    name_kernel_frames(namer, sample, text);
    if (sample->nuser > 0 || sample->registers)
        name_user_frames(namer, sample, text);
}
