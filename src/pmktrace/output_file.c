#include "pmktrace/output_file.h"

#include "client/process/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int output_file_open(struct output_file *file, const char *path, struct why *why)
{
    struct stat status;

    *file = (struct output_file){ .fd = STDOUT_FILENO };
    if (!path || strcmp(path, "-") == 0)
        return 0;
    bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    file->fd = open(path, O_WRONLY | O_CLOEXEC | (is_special ? 0 : O_CREAT | O_EXCL), 0600);
    if (file->fd < 0)
        return why_set(why, -errno, "cannot make %s: %s", path, strerror(errno));
    file->made = is_special ? NULL : path;
    return 0;
}

int output_file_close(struct output_file *file, bool is_whole, int code, struct why *why)
{
    signals_remove_file(NULL);
    if (file->made && close(file->fd) < 0 && is_whole) {
        code = why_set(why, -errno, "cannot write the output: %s", strerror(errno));
        is_whole = false;
    }
    if (file->made && !is_whole)
        unlink(file->made);
    file->made = NULL;
    return code;
}
