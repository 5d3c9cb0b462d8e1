#include "client/process/signals.h"

#include "base/array.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
#define NSIGNALS ARRAY_COUNT(stop_signals)

/* A handler can reach nothing else. */
static volatile sig_atomic_t count;
static const struct child *volatile recipient;
static const char *volatile unfinished;
static int awaited = -1; /* a pidfd */

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved = errno;
    bool from_keyboard = info->si_code == SI_KERNEL && number != SIGHUP;

    (void)context;
    count++;
    if (recipient)
        child_let_go(recipient, from_keyboard ? 0 : number);
    errno = saved;
}

/* Returns the signals. */
static sigset_t handle(void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < NSIGNALS; i++)
        sigaddset(&action.sa_mask, stop_signals[i]);
    for (size_t i = 0; i < NSIGNALS; i++) {
        struct sigaction old;
        sigaction(stop_signals[i], NULL, &old);
        bool under_nohup = stop_signals[i] == SIGHUP && old.sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(stop_signals[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return action.sa_mask;
}

void signals_catch(const struct child *child)
{
    recipient = child;
    sigset_t caught = handle(on_signal, 0);
    sigprocmask(SIG_BLOCK, &caught, NULL);
}

const volatile sig_atomic_t *signals_flag(void)
{
    handle(on_signal, 0);
    return &count;
}

static void remove_and_end(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    if (unfinished)
        unlink(unfinished);
    raise(number);
}

void signals_remove_file(const char *path)
{
    unfinished = path;
    handle(remove_and_end, (int)SA_RESETHAND);
}

void signals_await_end(pid_t pid)
{
    awaited = (int)syscall(SYS_pidfd_open, pid, 0);
}

int signals_count(void)
{
    return count;
}

bool signals_wait(int fd, uint64_t nsec)
{
    struct timespec time = { (time_t)(nsec / 1000000000), (long)(nsec % 1000000000) };
    struct pollfd waits[] = { { fd, POLLIN, 0 }, { awaited, POLLIN, 0 } };
    sigset_t none;

    sigemptyset(&none);
    ppoll(waits, ARRAY_COUNT(waits), nsec == SIGNALS_FOREVER ? NULL : &time, &none);
    if (waits[1].revents) {
        close(awaited);
        awaited = -1;
        count++;
    }
    return waits[0].revents;
}

ssize_t signals_write(int fd, const void *bytes, size_t size)
{
    sigset_t none, blocked;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, &blocked);
    ssize_t written = write(fd, bytes, size);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    return written;
}

int signals_write_all(int fd, const char *bytes, size_t size)
{
    for (const char *end = bytes + size; bytes < end;) {
        ssize_t written = signals_write(fd, bytes, (size_t)(end - bytes));
        if (written < 0 && errno != EINTR)
            return -errno;
        bytes += written > 0 ? written : 0;
    }
    return 0;
}
