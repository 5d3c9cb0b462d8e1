#include "import/input.h"

#include "base/sorter.h"
#include "spec/number.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIPE_BUFFER 65536

static int close_with(int fd, int code)
{
    close(fd);
    return code;
}

/* Returns a file that holds all that comes from a pipe. */
static int spool(const char *folder, int from)
{
    char buffer[PIPE_BUFFER];
    int to = sorter_scratch(folder);

    for (ssize_t size; to >= 0 && (size = read(from, buffer, sizeof(buffer))) != 0;) {
        errno = size < 0 ? errno : ENOSPC;
        if (size < 0 || write(to, buffer, (size_t)size) != size)
            return close_with(to, -errno);
    }
    return to;
}

int input_open(const char *name, const char *folder, struct import_input *input)
{
    int fd = strcmp(name, "-") == 0 ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0)
        return -errno;
    if (fstat(fd, &status) < 0)
        return close_with(fd, -errno);
    /* The files of tracefs too claim to be empty. */
    if (!S_ISDIR(status.st_mode) && (!S_ISREG(status.st_mode) || status.st_size == 0))
        fd = close_with(fd, spool(folder, fd));
    return fd < 0 ? fd : input_map(name, fd, input);
}

int input_map(const char *name, int fd, struct import_input *input)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return close_with(fd, -errno);
    *input = (struct import_input){ name, "", .fd = fd, .is_directory = S_ISDIR(status.st_mode) };
    input->mtime = (uint64_t)status.st_mtim.tv_sec * NUMBER_SEC + (uint64_t)status.st_mtim.tv_nsec;
    if (input->is_directory || status.st_size == 0)
        return 0;
    input->size = (size_t)status.st_size;
    input->data = mmap(NULL, input->size, PROT_READ, MAP_PRIVATE, fd, 0);
    return input->data == MAP_FAILED ? close_with(fd, -errno) : 0;
}

void input_close(struct import_input *input)
{
    if (input->size > 0)
        munmap((void *)input->data, input->size);
    close(input->fd);
}
