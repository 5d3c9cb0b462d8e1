#include "source/objects/cgroups.h"

#include "base/array.h"
#include "base/hashes.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <uthash.h>

struct cgroup_name {
    uint64_t id;
    UT_hash_handle hh;
    char path[];
};

const char *cgroups_mount(void)
{
    static const char *const places[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };
    struct statfs status;

    for (size_t i = 0; i < ARRAY_COUNT(places); i++)
        if (statfs(places[i], &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC)
            return places[i];
    return NULL;
}

const char *cgroups_top(const char *mount)
{
    struct stat top;

    return mount && stat(mount, &top) == 0 && top.st_ino != 1 ? procfs_cgroup_root() : "";
}

/* A thread that has just moved must not lend its new cgroup's name to all in its old one. */
static bool names_another(struct cgroups *cgroups, const char *path, uint64_t id)
{
    char whole[2 * PROCFS_CGROUP_SIZE];
    struct stat status;

    if (!cgroups->top)
        cgroups->top = cgroups_top(cgroups->mount = cgroups_mount());
    if (!cgroups->mount || strncmp(path, cgroups->top, strlen(cgroups->top)) != 0)
        return false;
    snprintf(whole, sizeof(whole), "%s%s", cgroups->mount, path + strlen(cgroups->top));
    return stat(whole, &status) == 0 && status.st_ino != (ino_t)id;
}

const char *cgroups_path(struct cgroups *cgroups, uint64_t id, int tid)
{
    char path[PROCFS_CGROUP_SIZE];
    struct cgroup_name *name;

    HASH_FIND(hh, cgroups->names, &id, sizeof(id), name);
    if (name)
        return name->path;
    if (!procfs_read_cgroup(tid, path) || names_another(cgroups, path, id))
        return NULL;
    size_t size = strlen(path) + 1;
    if (!(name = malloc(sizeof(*name) + size)))
        return NULL;
    name->id = id;
    memcpy(name->path, path, size);
    HASH_ADD(hh, cgroups->names, id, sizeof(id), name);
    return name->path;
}

void cgroups_clear(struct cgroups *cgroups)
{
    HASH_RELEASE(cgroups->names, free);
}
