#include "symbols/debug_file.h"

#include "symbols/elf_file.h"
#include "symbols/patient_open.h"
#include "symbols/view.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_DIRECTORY "/usr/lib/debug"

static const struct {
    const char *before, *after;
    bool has_directory;
} places[DEBUG_PLACES] = {
    [DEBUG_BY_BUILD_ID] = { SYSTEM_DIRECTORY, "/.build-id", false },
    [DEBUG_SHARED] = { SYSTEM_DIRECTORY, "/.dwz", false },
    [DEBUG_BESIDE] = { "", "", true },
    [DEBUG_BELOW] = { "", "/.debug", true },
    [DEBUG_MIRRORED] = { SYSTEM_DIRECTORY, "", true },
};

struct search {
    struct debug_owner owner;
    struct debug_question question;
};

void debug_owner_of(int fd, pid_t viewer, struct debug_owner *out)
{
    char link[32];
    struct stat status;

    *out = (struct debug_owner){ .viewer = viewer };
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    if (readlink(link, out->path, sizeof(out->path) - 1) > 0 && fstat(fd, &status) == 0)
        out->inode = status.st_ino;
}

/* Then its neighbours are in our root too, which serves once the viewer has ended. */
static bool is_in_our_root(const struct debug_owner *owner)
{
    struct stat status;

    return stat(owner->path, &status) == 0 && status.st_ino == owner->inode;
}

static int open_place(const void *request)
{
    const struct search *search = request;
    const struct debug_owner *owner = &search->owner;
    const char *slash = strrchr(owner->path, '/');
    uint32_t place = search->question.place;
    char path[2 * PATH_MAX];

    snprintf(path, sizeof(path), "%s%.*s%s/%s", places[place].before,
             places[place].has_directory && slash ? (int)(slash - owner->path) : 0, owner->path,
             places[place].after, search->question.name);
    int fd = view_open(owner->viewer, path);
    if (fd < 0 && owner->viewer && (*places[place].before || is_in_our_root(owner)))
        fd = view_open(0, path);
    if (fd < 0 || elf_file_is_native(fd))
        return fd;
    close(fd);
    return -ENOEXEC;
}

int debug_file_answer(void *owner, uint64_t step, const void *question, size_t size)
{
    struct search search = { .owner = *(const struct debug_owner *)owner };
    const char *name = search.question.name;

    (void)step;
    if (size != sizeof(search.question))
        return -EINVAL;
    memcpy(&search.question, question, size);
    if (search.question.place >= DEBUG_PLACES || name[NAME_MAX] || strstr(name, "../") ||
        (places[search.question.place].has_directory && strchr(name, '/')))
        return -EINVAL;
    return patient_open(open_place, &search, sizeof(search));
}
