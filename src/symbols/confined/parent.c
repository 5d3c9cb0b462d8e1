/* parent.c - starts confined children, calls them, and kills them. */
#include "base/threads.h"
#include "symbols/confined/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_NSEC (30 * CLOCK_SEC)
#define CHECK_MSEC 50
#define SOCKET_BYTES (1 << 20)

struct confined {
    struct link link;  /* first, so that its wait can find the rest */
    _Atomic pid_t pid; /* 0 if none is running */
    volatile uint64_t *shared_step;
    atomic_bool cancelled;
    uint64_t step, patience, step_deadline, call_deadline;
};

static int wait_for_child(struct link *link, short events)
{
    struct confined *child = (struct confined *)link;
    struct pollfd wanted = { .fd = link->socket, .events = events };
    uint64_t now = clock_now(CLOCK_MONOTONIC), step = *child->shared_step;

    if (step != child->step) {
        child->step = step;
        child->step_deadline = now + child->patience;
    }
    if (now >= child->step_deadline || now >= child->call_deadline || child->cancelled)
        return -ETIME;
    poll(&wanted, 1, CHECK_MSEC);
    return 0;
}

struct confined *confined_new(void)
{
    struct confined *child = calloc(1, sizeof(*child));

    if (child)
        child->link = (struct link){ -1, wait_for_child };
    return child;
}

static void *reap(void *pid)
{
    while (waitpid((pid_t)(intptr_t)pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return NULL;
}

/* One that is stuck in a file system takes any time to die, so another thread waits for it. */
static void stop(struct confined *child)
{
    void *pid = (void *)(intptr_t)child->pid;

    if (child->pid) {
        kill(child->pid, SIGKILL);
        if (!thread_start(NULL, reap, pid))
            reap(pid);
    }
    if (child->link.socket >= 0)
        close(child->link.socket);
    if (child->shared_step)
        munmap((void *)child->shared_step, sizeof(uint64_t));
    child->pid = 0;
    child->link.socket = -1;
    child->shared_step = NULL;
}

void confined_free(struct confined *child)
{
    if (child)
        stop(child);
    free(child);
}

void confined_cancel(struct confined *child)
{
    child->cancelled = true;
}

pid_t confined_pid(const struct confined *child)
{
    return child->pid;
}

/* Takes over a descriptor or -1, and gives one that the child's own cannot overwrite. */
static int move_clear(int fd)
{
    if (fd < 0 || fd >= LINK_FDS)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, LINK_FDS);
    close(fd);
    return moved;
}

/* The link leads to our own program even once it has been upgraded. */
static int spawn(pid_t *pid, int socket, int step)
{
    char *arguments[] = { CONFINED_NAME, NULL };
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);

    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, socket, LINK_SOCKET)
                ?: posix_spawn_file_actions_adddup2(&actions, step, LINK_STEP);
    for (int fd = 0; !error && fd < LINK_SOCKET; fd++)
        error = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    if (!error)
        error = posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool share_step(struct confined *child, int fd)
{
    if (ftruncate(fd, sizeof(uint64_t)) < 0)
        return false;
    void *page = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    child->shared_step = page == MAP_FAILED ? NULL : page;
    return page != MAP_FAILED;
}

static int start(struct confined *child, struct why *why)
{
    int ends[2] = { -1, -1 }, step = move_clear(memfd_create("step", MFD_CLOEXEC));
    bool ready = step >= 0 && share_step(child, step) &&
                 socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
                 (ends[1] = move_clear(ends[1])) >= 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
    pid_t pid = 0;
    int error = ready ? spawn(&pid, ends[1], step) : errno;

    child->pid = error ? 0 : pid;
    child->link.socket = ends[0];
    for (int i = 0; ready && i < 2; i++)
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){ SOCKET_BYTES }, sizeof(int));
    if (ends[1] >= 0)
        close(ends[1]);
    if (step >= 0)
        close(step);
    if (ready && !error)
        return 0;
    stop(child);
    why_set(why, 0, "cannot start a process to read programs: %s", strerror(error));
    return -EAGAIN;
}

static int answer(struct confined *child, const struct confined_call *call, size_t size)
{
    _Alignas(uint64_t) char question[CONFINED_QUESTION_MAX];

    if (size > sizeof(question) || clock_now(CLOCK_MONOTONIC) >= child->call_deadline)
        return -ETIME;
    int result = link_receive(&child->link, question, size, NULL);
    if (result < 0)
        return result;
    uint64_t began = clock_now(CLOCK_MONOTONIC);
    int fd = -ENOENT;
    if (call->answer)
        fd = call->answer(call->context, *child->shared_step, question, size);
    child->step_deadline += clock_now(CLOCK_MONOTONIC) - began;
    struct link_head head = { .kind = LINK_ANSWER, .number = fd < 0 ? fd : 0 };
    result = link_send(&child->link, &(struct iovec){ &head, sizeof(head) }, 1, fd);
    if (fd >= 0)
        close(fd);
    return result;
}

/* Returns an error if the child is lost, and otherwise leaves its result in *head. */
static int converse(struct confined *child, const struct confined_call *call,
                    struct link_head *head, struct confined_reply *reply, struct why *why)
{
    struct link *link = &child->link;

    *head =
        (struct link_head){ LINK_CALL, call->size, (intptr_t)call->run - (intptr_t)confined_call };
    struct iovec parts[] = { { head, sizeof(*head) }, { (void *)call->input, call->size } };
    int result = link_send(link, parts, 2, call->fd > 0 ? call->fd : -1);
    while (result >= 0 && (result = link_receive(link, head, sizeof(*head), NULL)) >= 0 &&
           head->kind == LINK_QUESTION)
        result = answer(child, call, head->size);
    if (result < 0)
        return result;
    if (head->kind != LINK_RESULT || head->size > CONFINED_REPLY_MAX ||
        !(reply->bytes = malloc(head->size + 1)))
        return -ECHILD;
    reply->bytes[head->size] = '\0';
    result = link_receive(link, why, sizeof(*why), NULL)
                 ?: link_receive(link, reply->bytes, head->size, NULL);
    reply->size = result < 0 ? 0 : head->size;
    why->text[sizeof(why->text) - 1] = '\0';
    why_make_printable(why->text);
    return result;
}

static int call_child(struct confined *child, const struct confined_call *call,
                      struct confined_reply *reply, struct why *why)
{
    struct link_head head;

    if (confined_is_child()) /* asking also links the child's code into the program */
        return why_set(why, -EPERM, "a confined process cannot start another");
    int result = child->shared_step ? 0 : start(child, why);
    if (!child->shared_step)
        return result;
    *child->shared_step = child->step = 0;
    child->patience = call->patience ? call->patience : PATIENCE_NSEC;
    child->step_deadline = clock_now(CLOCK_MONOTONIC) + child->patience;
    child->call_deadline = child->step_deadline + (CONFINED_STEPS_MAX - 1) * child->patience;
    result = converse(child, call, &head, reply, why);
    reply->step = *child->shared_step;
    if (result >= 0)
        return (int)head.number;
    reply->is_lost = true;
    stop(child);
    if (result == -ETIME)
        return why_set(why, result,
                       "reading %s took over %g seconds; it may be damaged, or on a file system "
                       "that hangs",
                       call->subject, (double)child->patience / CLOCK_SEC);
    return why_set(why, result, "%s is damaged: the process that was reading it crashed",
                   call->subject);
}

int confined_call(struct confined *child, const struct confined_call *call,
                  struct confined_reply *reply, struct why *why)
{
    struct confined *own = child ? NULL : confined_new();

    *reply = (struct confined_reply){ 0 };
    if (!child && !own)
        return why_no_memory(why);
    int result = call_child(child ? child : own, call, reply, why);
    confined_free(own);
    return result;
}
