/* gate FILE - prints "closed", and until it is killed holds up whoever opens FILE. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fanotify.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: gate FILE");
    int fd = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);
    if (fd < 0 || fanotify_mark(fd, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, argv[1]) < 0)
        err(1, "cannot guard %s", argv[1]);
    puts("closed");
    fflush(stdout);
    return pause();
}
