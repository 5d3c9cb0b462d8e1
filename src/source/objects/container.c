#include "source/objects/container.h"

#include "base/array.h"
#include "source/objects/cgroups.h"

#include <fts.h>
#include <limits.h>
#include <pcp/pmda.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEX_DIGITS "0123456789abcdef"

enum { ID_LENGTH = 64, ROOT_AGENT_PATIENCE_SEC = 2 };

/* What container engines put round a name or an id, to make a cgroup's. */
static const struct {
    const char *before, *after;
} wrappings[] = {
    { "", "" },
    { "docker-", ".scope" },
    { "libpod-", ".scope" },
    { "libpod-", "" },
    { "crio-", ".scope" },
    { "cri-containerd-", ".scope" },
    { "lxc.payload.", "" },
    { "machine-", ".scope" },
    { "systemd-nspawn@", ".service" },
};

/* systemd writes a dash in a machine's name as \x2d. */
static bool spells(const char *text, const char *end, const char *name)
{
    for (; text < end && *name; name++) {
        bool escaped = *name == '-' && end - text >= 4 && memcmp(text, "\\x2d", 4) == 0;
        if (!escaped && *text != *name)
            return false;
        text += escaped ? 4 : 1;
    }
    return text == end && !*name;
}

enum container_fit container_fit(const char *name, const char *cgroup)
{
    const char *last = strrchr(cgroup, '/') + 1, *end = strchr(last, '\0');
    enum container_fit fit = CONTAINER_UNFIT;

    if (strcmp(name, cgroup) == 0)
        return CONTAINER_BY_NAME;
    for (size_t i = 0; *name && i < ARRAY_COUNT(wrappings); i++) {
        size_t before = strlen(wrappings[i].before), after = strlen(wrappings[i].after);

        if ((size_t)(end - last) <= before + after ||
            strncmp(last, wrappings[i].before, before) != 0 ||
            strcmp(end - after, wrappings[i].after) != 0)
            continue;
        const char *core = last + before;
        if (spells(core, end - after, name))
            return CONTAINER_BY_NAME;
        if (end - after - core == ID_LENGTH && strspn(core, HEX_DIGITS) == ID_LENGTH &&
            strlen(name) < ID_LENGTH && strncmp(core, name, strlen(name)) == 0)
            fit = CONTAINER_BY_ID_PREFIX;
    }
    return fit;
}

/* Only that agent knows the names that docker and podman give. */
static bool ask_root_agent(const char *name, char cgroup[PROCFS_CGROUP_SIZE])
{
    const struct timeval patience = { .tv_sec = ROOT_AGENT_PATIENCE_SEC };
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/pmcd/root.socket", pmGetConfig("PCP_VAR_DIR"));
    int fd = access(path, F_OK) == 0 ? pmdaRootConnect(path) : -1;
    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    int pid = pmdaRootContainerProcessID(fd, name, (int)strlen(name));
    close(fd);
    if (pid <= 0 || !procfs_read_cgroup(pid, cgroup))
        return false;
    /* A systemd in the container moves itself one level down. */
    char *last = strrchr(cgroup, '/');
    if (last && strcmp(last, "/init.scope") == 0)
        *last = '\0';
    return strlen(cgroup) > 1;
}

static int search(const char *mount, const char *top, const char *name,
                  char cgroup[PROCFS_CGROUP_SIZE], struct why *why)
{
    FTS *tree = fts_open((char *[]){ (char *)mount, NULL },
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    enum container_fit best = CONTAINER_UNFIT;
    int code = why_set(why, PM_ERR_NOCONTAINER, "there is no container \"%.128s\"", name);

    if (!tree)
        return why_no_memory(why);
    for (FTSENT *entry; (entry = fts_read(tree));) {
        char path[PROCFS_CGROUP_SIZE];
        int length = snprintf(path, sizeof(path), "%s%s", top, entry->fts_path + strlen(mount));

        if (entry->fts_info != FTS_D || length == 0 || length >= PROCFS_CGROUP_SIZE)
            continue;
        enum container_fit fit = container_fit(name, path);
        if (fit > best) {
            best = fit;
            code = 0;
            stpcpy(cgroup, path);
        } else if (fit && fit == best) {
            code = why_set(why, PM_ERR_NOCONTAINER,
                           "the container \"%.128s\" could be %.160s or %.160s; give one of those",
                           name, cgroup, path);
        }
        if (fit)
            fts_set(tree, entry, FTS_SKIP);
    }
    fts_close(tree);
    return code;
}

int container_find(const char *name, char cgroup[PROCFS_CGROUP_SIZE], struct why *why)
{
    const char *mount = cgroups_mount();

    if (*name && *name != '/' && strlen(name) <= NAME_MAX && ask_root_agent(name, cgroup))
        return 0;
    if (!mount)
        return why_set(why, PM_ERR_NOCONTAINER,
                       "containers need the unified cgroup hierarchy, and /sys/fs/cgroup has none");
    return search(mount, cgroups_top(mount), name, cgroup, why);
}
