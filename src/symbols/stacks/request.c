#include "symbols/stacks/request.h"

#include "base/clock.h"
#include "libpcp_event/seeded_hash.h"
#include "symbols/debug_file.h"
#include "symbols/patient_open.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_NSEC (4 * CLOCK_SEC)
#define BAD_NSEC (600 * CLOCK_SEC)
#define BAD_MAX 256
#define INPUT_MAX ((size_t)4 << 20)
#define PROCESSES_MAX 256
#define TRIES_MAX 4

struct request {
    uint64_t seed, version;
    char *input;
    size_t size;
    struct {
        struct space_identity identity;
        size_t at;
    } processes[PROCESSES_MAX];
    size_t nprocesses;
    struct {
        uint64_t step, until;
    } bad[BAD_MAX]; /* files, their DWARF, perf maps and whole devices */
    size_t nbad;
};

/* A copy that can outlive the request, for an open that hangs. */
struct wanted {
    struct space_identity identity;
    struct view_mapping mapping;
    struct debug_owner owner;
};

struct request *request_new(void)
{
    struct request *request = calloc(1, sizeof(*request));

    if (!request || !(request->input = malloc(INPUT_MAX))) {
        free(request);
        return NULL;
    }
    request->seed = hash_seed();
    return request;
}

void request_free(struct request *request)
{
    if (request)
        free(request->input);
    free(request);
}

static uint32_t padded(size_t size)
{
    return (uint32_t)(size + 7) & ~7U;
}

struct batch_stack *request_stack_new(const struct stack_sample *sample)
{
    size_t nchain = sample->nuser < STACK_FRAMES_MAX ? sample->nuser : STACK_FRAMES_MAX;
    size_t copy_size = sample->registers ? sample->copy_size & ~(size_t)7 : 0;
    size_t size = sizeof(struct batch_stack) + nchain * sizeof(uint64_t) + copy_size;
    struct batch_stack *stack = malloc(size);

    if (!stack)
        return NULL;
    memset(stack, 0, sizeof(*stack));
    stack->part = (struct batch_part){ BATCH_STACK, (uint32_t)size };
    stack->nchain = (uint32_t)nchain;
    stack->copy_size = (uint32_t)copy_size;
    stack->has_registers = sample->registers != NULL;
    stack->is_sample = sample->is_sample;
    if (sample->registers)
        memcpy(stack->registers, sample->registers, sizeof(stack->registers));
    if (nchain)
        memcpy(stack->chain, sample->user, nchain * sizeof(uint64_t));
    if (copy_size)
        memcpy(stack->chain + nchain, sample->copy, copy_size);
    return stack;
}

static uint64_t step_of(const struct request *request, uint64_t kind, uint64_t number)
{
    return hash_word(hash_word(request->seed, kind), number) & ~(uint64_t)BATCH_STEP_DWARF;
}

static bool is_bad(const struct request *request, uint64_t step)
{
    for (size_t i = 0; i < request->nbad && i < BAD_MAX; i++)
        if (request->bad[i].step == step && clock_now(CLOCK_MONOTONIC) < request->bad[i].until)
            return true;
    return false;
}

static void blame(struct request *request, uint64_t step)
{
    size_t slot = request->nbad++ % BAD_MAX;

    request->bad[slot].step = step;
    request->bad[slot].until = clock_now(CLOCK_MONOTONIC) + BAD_NSEC;
}

static struct batch_part *part_at(const struct request *request, size_t at)
{
    return (struct batch_part *)(request->input + at);
}

static void mark_bad_parts(struct request *request)
{
    for (size_t at = 0; at < request->size; at += part_at(request, at)->size) {
        struct batch_process *process = (void *)part_at(request, at);
        struct batch_mapping *mapping = (void *)process;

        if (process->part.kind == BATCH_PROCESS)
            process->has_bad_map = is_bad(request, process->step);
        if (mapping->part.kind == BATCH_MAPPING) {
            mapping->is_bad = is_bad(request, mapping->file);
            mapping->has_bad_dwarf = is_bad(request, mapping->file + BATCH_STEP_DWARF);
        }
    }
}

void request_begin(struct request *request)
{
    request->size = request->nprocesses = 0;
    request->version = 0;
}

static void *add_part(struct request *request, int kind, size_t size)
{
    struct batch_part *part = part_at(request, request->size);

    if (padded(size) > INPUT_MAX - request->size)
        return NULL;
    memset(part, 0, padded(size));
    *part = (struct batch_part){ kind, padded(size) };
    request->size += part->size;
    return part;
}

static int add_mapping(void *context, const struct view_mapping *view)
{
    struct request *request = context;
    size_t length = strlen(view->path);
    struct batch_mapping *mapping = add_part(request, BATCH_MAPPING, sizeof(*mapping) + length + 1);

    if (!mapping)
        return -ENOSPC;
    mapping->start = view->start;
    mapping->end = view->end;
    mapping->offset = view->offset;
    mapping->device = view->device;
    mapping->inode = view->inode;
    memcpy(mapping->path, view->path, length);
    if (view->inode || strcmp(view->path, "[vdso]") == 0)
        mapping->file = step_of(request, hash_bytes(view->device, view->path, length), view->inode);
    return 0;
}

static bool add_process(struct request *request, const struct space *space, uint64_t nsec)
{
    size_t at = request->size;
    struct batch_process *process = request->nprocesses < PROCESSES_MAX
                                        ? add_part(request, BATCH_PROCESS, sizeof(*process))
                                        : NULL;

    if (!process || space_walk(space, nsec, add_mapping, request) < 0) {
        request->size = at;
        return false;
    }
    process->step = step_of(request, 1, space_identity(space).serial);
    request->processes[request->nprocesses].identity = space_identity(space);
    request->processes[request->nprocesses++].at = at;
    request->version = space_version(space, nsec);
    return true;
}

bool request_add(struct request *request, const struct space *space, uint64_t nsec,
                 const struct batch_stack *stack)
{
    if ((space_version(space, nsec) != request->version && !add_process(request, space, nsec)) ||
        stack->part.size > INPUT_MAX - request->size)
        return false;
    memcpy(request->input + request->size, stack, stack->part.size);
    request->size += stack->part.size;
    return true;
}

/* Takes over fd.  A process may have mapped something else at the same place since. */
static int if_it_is(ino_t inode, int fd)
{
    struct stat status;

    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_ino == inode))
        return fd;
    close(fd);
    return -ESTALE;
}

/* Once a process has ended, one that it descends from most likely has the same root. */
static int open_mapped(const void *context)
{
    const struct wanted *wanted = context;
    struct view_mapping mapping = wanted->mapping;
    const pid_t *pids = wanted->identity.pids;

    mapping.path = wanted->owner.path;
    int fd = if_it_is(mapping.inode, view_open_mapping(pids[0], &mapping));
    mapping.start = mapping.end = 0;
    for (size_t i = 0; fd < 0 && i <= SPACE_ANCESTORS && pids[i]; i++)
        fd = if_it_is(mapping.inode, view_open_mapping(pids[i], &mapping));
    return fd;
}

/* Gives the process's own id for itself, and the user that its files belong to. */
static bool read_status(pid_t pid, pid_t *inner_pid, uid_t *uid)
{
    FILE *status = view_open_proc(pid, "status");
    char line[512];
    bool has_uid = false;

    *inner_pid = pid;
    while (status && fgets(line, sizeof(line), status)) {
        has_uid |= sscanf(line, "Uid: %*u %*u %*u %u", uid) == 1;
        if (strncmp(line, "NStgid:\t", strlen("NStgid:\t")) == 0)
            *inner_pid = atoi(strrchr(line, '\t'));
    }
    if (status)
        fclose(status);
    return has_uid;
}

/* Anyone can write in /tmp, so it must be the user's own file, and no link to another. */
static int open_perf_map(const void *context)
{
    pid_t pid = ((const struct wanted *)context)->identity.pids[0], inner_pid;
    struct stat status;
    char name[64];
    uid_t uid;

    int directory = read_status(pid, &inner_pid, &uid) ? view_open_directory(pid, "/tmp") : -ESRCH;
    if (directory < 0)
        return directory;
    snprintf(name, sizeof(name), "perf-%d.map", inner_pid);
    int handle = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), fd = -EPERM;
    close(directory);
    if (handle < 0)
        return -ENOENT;
    snprintf(name, sizeof(name), "/proc/self/fd/%d", handle);
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == uid)
        fd = view_open(0, name);
    close(handle);
    return fd;
}

static int open_file(struct request *request, const struct batch_mapping *mapping,
                     struct wanted *wanted, const void *question, size_t size)
{
    uint64_t device = step_of(request, 0, mapping->device);

    wanted->mapping = (struct view_mapping){
        mapping->start, mapping->end, mapping->offset, mapping->device, mapping->inode, NULL, false
    };
    wanted->owner.viewer = wanted->identity.pids[0];
    wanted->owner.inode = mapping->inode;
    snprintf(wanted->owner.path, sizeof(wanted->owner.path), "%s", mapping->path);
    if (is_bad(request, device))
        return -ETIME;
    int fd = size ? debug_file_answer(&wanted->owner, 0, question, size)
                  : patient_open(open_mapped, wanted, sizeof(*wanted));
    if (fd == -ETIME)
        blame(request, size ? mapping->file : device);
    return fd;
}

static const struct batch_mapping *mapping_of(const struct request *request, size_t at,
                                              uint64_t file)
{
    for (at += part_at(request, at)->size;
         at < request->size && part_at(request, at)->kind == BATCH_MAPPING;
         at += part_at(request, at)->size)
        if (((const struct batch_mapping *)part_at(request, at))->file == file)
            return (const void *)part_at(request, at);
    return NULL;
}

/* Any process of the batch that has mapped a file may lead to it. */
static int answer(void *context, uint64_t step, const void *question, size_t size)
{
    struct request *request = context;
    int fd = -ENOENT;

    step &= ~(uint64_t)BATCH_STEP_DWARF;
    for (size_t i = 0, tries = 0; fd < 0 && i < request->nprocesses && tries < TRIES_MAX; i++) {
        size_t at = request->processes[i].at;
        const struct batch_mapping *mapping = mapping_of(request, at, step);
        struct wanted wanted = { .identity = request->processes[i].identity };

        if (is_bad(request, step))
            break;
        if (((const struct batch_process *)part_at(request, at))->step == step) {
            if ((fd = patient_open(open_perf_map, &wanted, sizeof(wanted))) == -ETIME)
                blame(request, step);
            break;
        }
        if (mapping) {
            fd = open_file(request, mapping, &wanted, question, size);
            tries++;
        }
    }
    return fd;
}

int request_send(struct request *request, struct confined *child, struct confined_reply *reply)
{
    struct confined_call call = { .run = batch_name_stacks,
                                  .input = request->input,
                                  .size = request->size,
                                  .subject = "a program",
                                  .patience = PATIENCE_NSEC,
                                  .answer = answer,
                                  .context = request };
    struct why ignored; /* its frames are left without names */

    for (int tries = 1;; tries++) {
        if (request->nbad)
            mark_bad_parts(request);
        int result = confined_call(child, &call, reply, &ignored);
        if (!reply->is_lost || tries == TRIES_MAX)
            return result;
        free(reply->bytes);
        if (reply->step)
            blame(request, reply->step);
    }
}
