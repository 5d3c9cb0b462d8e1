#include "pmdas/trace/volumes.h"

#include "base/procfs.h"
#include "libpcp_event/seeded_hash.h"

#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

/* Reading these links never waits for the file system that they lead to. */
uint64_t volumes_current(int pid)
{
    char comm[PMEV_COMM_SIZE], path[PATH_MAX];
    uint64_t volume = 0;

    if (pid <= 0 || !procfs_read_comm(pid, comm) || strcmp(comm, "pmlogger") != 0)
        return 0;
    DIR *descriptors = procfs_open_directory(pid, "fd");
    for (const struct dirent *each; descriptors && (each = readdir(descriptors));) {
        ssize_t length = readlinkat(dirfd(descriptors), each->d_name, path, sizeof(path) - 1);

        path[length > 0 ? length : 0] = '\0';
        if (fnmatch("/*.+([0-9])", path, FNM_EXTMATCH) == 0)
            volume = hash_bytes(volume, path, (size_t)length) | 1;
    }
    if (descriptors)
        closedir(descriptors);
    return volume;
}
