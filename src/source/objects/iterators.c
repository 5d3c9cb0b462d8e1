#include "source/objects/iterators.h"

#include "source/objects/iterators.skel.h"
#include "source/tasks/namespaces.h"
#include "symbols/kernel_types.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 64 * 1024 };

struct iterators {
    pthread_mutex_t lock; /* held to load and to read, since the programs share a record */
    struct iterators_bpf *programs;
    struct bpf_link *links[ITERATORS];
};

struct iterators *iterators_new(void)
{
    struct iterators *iterators = calloc(1, sizeof(*iterators));

    if (iterators)
        pthread_mutex_init(&iterators->lock, NULL);
    return iterators;
}

void iterators_free(struct iterators *iterators)
{
    if (!iterators)
        return;
    for (int i = 0; i < ITERATORS; i++)
        bpf_link__destroy(iterators->links[i]);
    iterators_bpf__destroy(iterators->programs);
    free(iterators);
}

static int load(struct iterators *iterators, struct why *why)
{
    if (access(KERNEL_TYPES_PATH, R_OK) != 0)
        return why_set(
            why, -ENOTSUP,
            "listing tasks and inodes needs the kernel's BTF, and there is no " KERNEL_TYPES_PATH
            "; use a kernel built with CONFIG_DEBUG_INFO_BTF");
    if (!namespaces_have_host_pids())
        return why_set(why, -ENOTSUP,
                       "the agent is inside a PID namespace, so it cannot list tasks or inodes; "
                       "run it in the host's (--pid=host)");
    if (!(iterators->programs = iterators_bpf__open_and_load()))
        return why_set(why, -ENOTSUP,
                       "cannot load the BPF iterators, which need Linux 5.13 and CAP_BPF: %s",
                       strerror(errno));
    return 0;
}

/* Returns a descriptor. */
static int start(struct iterators *iterators, enum iterator which, struct why *why)
{
    int code = iterators->programs ? 0 : load(iterators, why);

    if (!iterators->programs)
        return code;
    const struct bpf_program *programs[ITERATORS] = {
        [ITERATOR_TASKS] = iterators->programs->progs.tasks,
        [ITERATOR_TASKS_WITH_WCHAN] = iterators->programs->progs.tasks_with_wchan,
        [ITERATOR_OPEN_FILES] = iterators->programs->progs.open_files,
        [ITERATOR_MAPPED_FILES] = iterators->programs->progs.mapped_files,
    };
    struct bpf_link **link = &iterators->links[which];
    if (!*link)
        *link = bpf_program__attach_iter(programs[which], NULL);
    int fd = *link ? bpf_iter_create(bpf_link__fd(*link)) : -errno;
    return fd < 0 ? why_set(why, fd, "cannot start a BPF iterator: %s", strerror(-fd)) : fd;
}

static ssize_t read_more(struct iterators *iterators, int fd, char *to, size_t room)
{
    ssize_t length;

    pthread_mutex_lock(&iterators->lock);
    /* The kernel comes up for air after a long run of objects that gave no record. */
    while ((length = read(fd, to, room)) < 0 && (errno == EAGAIN || errno == EINTR))
        continue;
    length = length < 0 ? -errno : length;
    pthread_mutex_unlock(&iterators->lock);
    return length;
}

static int read_records(struct iterators *iterators, int fd, iterators_visit_fn *visit,
                        void *context, struct why *why)
{
    _Alignas(struct iterated_head) char buffer[BUFFER_BYTES];
    size_t held = 0;
    ssize_t length;

    while ((length = read_more(iterators, fd, buffer + held, sizeof(buffer) - held)) > 0) {
        const struct iterated_head *record = (const void *)buffer;

        for (held += (size_t)length; held >= sizeof(*record) && held >= record->size;) {
            int code = visit(context, record);
            if (code < 0)
                return code;
            held -= record->size;
            record = (const void *)((const char *)record + record->size);
        }
        memmove(buffer, record, held);
    }
    if (length < 0)
        return why_set(why, (int)length, "cannot read a BPF iterator: %s", strerror((int)-length));
    return 0;
}

int iterators_walk(struct iterators *iterators, enum iterator which, iterators_visit_fn *visit,
                   void *context, struct why *why)
{
    pthread_mutex_lock(&iterators->lock);
    int fd = start(iterators, which, why);
    pthread_mutex_unlock(&iterators->lock);
    if (fd < 0)
        return fd;
    int code = read_records(iterators, fd, visit, context, why);
    close(fd);
    return code;
}
