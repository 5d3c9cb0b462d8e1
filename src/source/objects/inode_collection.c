/* objects:inodes - the files that are open or mapped, each once, with who holds them. */
#include "base/array.h"
#include "source/objects/cgroups.h"
#include "source/objects/iterators.h"
#include "source/objects/walk.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

struct row {
    uint64_t inode, size_bytes, cached_pages;
    int32_t pid;
    uint32_t dev, device, nholders, holders, path;
    char type[8], comm[PMEV_COMM_SIZE];
};

enum { DEVICE, DEV, INODE, TYPE, SIZE, CACHED, PID, COMM, NHOLDERS, PATH, HOLDERS, FIELDS };
enum { MINOR_BITS = 20, HOLDERS_LISTED = 1024 };

static const char *const types[] = { "file", "dir",    "link",  "char", "block",
                                     "fifo", "socket", "other", NULL };
static const mode_t type_modes[] = {
    S_IFREG, S_IFDIR, S_IFLNK, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK
};

static const struct collection_field fields[FIELDS] = {
    [DEVICE] = { ROW_TEXT(device), "the file system, as MAJOR:MINOR" },
    [DEV] = { ROW_U32(dev), "the same, as tracepoints give it" },
    [INODE] = { ROW_U64(inode), "its number" },
    [TYPE] = { ROW_WORD(type), "its kind", BREAKDOWN_WORDS, types },
    [SIZE] = { ROW_U64(size_bytes), "its length", BREAKDOWN_RANGES, .unit = 64 << 10 },
    [CACHED] = { ROW_U64(cached_pages), "its pages in memory", BREAKDOWN_RANGES, .unit = 16 },
    [PID] = { ROW_S32(pid), "the first holder that matches" },
    [COMM] = { ROW_WORD(comm), "that holder's name" },
    [NHOLDERS] = { ROW_U32(nholders), "how many processes hold it" },
    [PATH] = { ROW_TEXT(path), "that holder's name for it", .is_path = true },
    [HOLDERS] = { ROW_LIST(holders, "u32", 4), "the first 1024 of those processes" },
};

#define SAME_INODE "i_ino == $inode && s_dev == $dev"
static const struct collection_event events[] = {
    { "filemap:mm_filemap_add_to_page_cache", SAME_INODE },
    { "filemap:mm_filemap_delete_from_page_cache", SAME_INODE },
    { "filemap:mm_filemap_get_pages", SAME_INODE },
    { "filemap:mm_filemap_fault", SAME_INODE },
    { "filelock:posix_lock_inode", SAME_INODE },
    { "filelock:flock_lock_inode", SAME_INODE },
    { 0 },
};

struct holder {
    int32_t pid;
    uint32_t uid;
    char comm[PMEV_COMM_SIZE];
    uint64_t name[2];
    const char *cgroup;
    char *path; /* NULL where it is the first holder's */
};

struct held {
    /* Numbers repeat between the subvolumes of one file system, and addresses in time. */
    struct held_key {
        uint64_t address, inode;
    } key;
    uint64_t size, cached_pages;
    uint32_t dev, mode;
    struct holder *holders;
    size_t count;
    UT_hash_handle hh;
};

struct inode_scan {
    struct object_walk *walk;
    struct cgroups cgroups;
    struct held *table;
};

static struct held *find_or_add(struct inode_scan *scan, const struct iterated_file *file)
{
    struct held_key key = { file->address, file->inode };
    struct held *held;

    HASH_FIND(hh, scan->table, &key, sizeof(key), held); // NOLINT(clang-analyzer-*): uthash
    if (!held && (held = malloc(sizeof(*held)))) {
        *held = (struct held){ key, file->size, file->cached_pages, file->dev, .mode = file->mode };
        HASH_ADD(hh, scan->table, key, sizeof(key), held);
    }
    return held;
}

static const char *path_of(const struct held *held, const struct holder *holder)
{
    return holder->path ? holder->path : held->holders->path;
}

static bool has_name(const struct holder *holder, const struct iterated_file *file)
{
    return memcmp(holder->name, file->name, sizeof(holder->name)) == 0;
}

/* Returns NULL if the mapping has gone. */
static const char *read_path(const struct iterated_file *file, char path[ITERATED_PATH_SIZE])
{
    char link[96];

    if (!file->end)
        return file->path;
    snprintf(link, sizeof(link), "/proc/%d/map_files/%llx-%llx", file->head.tid, file->start,
             file->end);
    ssize_t length = readlink(link, path, ITERATED_PATH_SIZE - 1);
    path[length < 0 ? 0 : length] = '\0';
    return length < 0 && errno != ENAMETOOLONG ? NULL : path;
}

static int add_holder(struct held *held, const struct iterated_file *file, const char *cgroup)
{
    const struct holder *last = held->count ? &held->holders[held->count - 1] : NULL;
    struct holder holder = { file->head.pid, file->head.uid, .cgroup = cgroup };
    char scratch[ITERATED_PATH_SIZE];

    if (last && last->pid == file->head.pid && has_name(last, file))
        return 0;
    bool is_new_name = !last || !has_name(held->holders, file);
    const char *path = is_new_name ? read_path(file, scratch) : NULL;
    if (is_new_name && !path)
        return 0;
    struct holder *holders = grow(held->holders, held->count, sizeof(holder));
    if (holders)
        held->holders = holders;
    if (!holders || (path && !(holder.path = strdup(path))))
        return -ENOMEM;
    memcpy(holder.comm, file->head.comm, sizeof(holder.comm));
    memcpy(holder.name, file->name, sizeof(holder.name));
    holders[held->count++] = holder;
    return 0;
}

static int note_file(void *context, const struct iterated_head *head)
{
    struct inode_scan *scan = context;
    const char *cgroup = cgroups_path(&scan->cgroups, head->cgroup, head->tid);

    if (scan->walk->cancelled)
        return -ECANCELED;
    if (!cgroup || !walk_in_scope(scan->walk, cgroup))
        return 0;
    struct held *held = find_or_add(scan, (const void *)head);
    if (!held || add_holder(held, (const void *)head, cgroup) < 0)
        return why_no_memory(&scan->walk->why);
    return 0;
}

static int compare_pids(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

static int list_holders(struct object_walk *walk, const struct held *held, struct row *row)
{
    int32_t *pids = calloc(held->count, sizeof(*pids));
    size_t count = 0;

    if (!pids)
        return why_no_memory(&walk->why);
    for (size_t i = 0; i < held->count; i++)
        pids[i] = held->holders[i].pid;
    qsort(pids, held->count, sizeof(*pids), compare_pids);
    for (size_t i = 0; i < held->count; i++)
        if (count == 0 || pids[count - 1] != pids[i])
            pids[count++] = pids[i];
    row->nholders = (uint32_t)count;
    row->holders =
        walk_append(walk, pids, (count < HOLDERS_LISTED ? count : HOLDERS_LISTED) * sizeof(*pids));
    free(pids);
    return 0;
}

static const char *type_of(uint32_t mode)
{
    size_t i = 0;

    while (i < ARRAY_COUNT(type_modes) && type_modes[i] != (mode & S_IFMT))
        i++;
    return types[i];
}

/* Offers it as each holder's in turn, until it is taken. */
static int offer_inode(struct object_walk *walk, const struct held *held)
{
    struct row *row = walk_begin(walk, sizeof(*row));
    char device[32];

    snprintf(device, sizeof(device), "%u:%u", held->dev >> MINOR_BITS,
             held->dev % (1U << MINOR_BITS));
    row->device = walk_append_text(walk, device);
    row->dev = held->dev;
    row->inode = held->key.inode;
    row->size_bytes = held->size;
    row->cached_pages = held->cached_pages;
    pmstrncpy(row->type, sizeof(row->type), type_of(held->mode));
    int code = list_holders(walk, held, row);
    uint32_t shared_size = walk->event.size;

    for (size_t i = 0; i < held->count && code == 0; i++) {
        const struct holder *holder = &held->holders[i];

        walk_set_owner(walk, holder->pid, holder->comm, holder->uid, holder->cgroup);
        row->pid = holder->pid;
        memcpy(row->comm, walk->event.comm, sizeof(row->comm));
        walk->event.size = shared_size;
        row->path = walk_append_text(walk, path_of(held, holder));
        code = walk_offer(walk, 1);
    }
    return code;
}

static int scan_inodes(struct object_walk *walk)
{
    struct inode_scan scan = { .walk = walk };
    int code = iterators_walk(walk->iterators, ITERATOR_OPEN_FILES, note_file, &scan, &walk->why);

    if (code >= 0)
        code = iterators_walk(walk->iterators, ITERATOR_MAPPED_FILES, note_file, &scan, &walk->why);
    struct held *held = scan.table;
    HASH_CLEAR(hh, scan.table);
    for (struct held *next; held; held = next) {
        next = held->hh.next;
        if (code >= 0 && held->count)
            code = offer_inode(walk, held);
        for (size_t i = 0; i < held->count; i++)
            free(held->holders[i].path);
        free(held->holders);
        free(held);
    }
    cgroups_clear(&scan.cgroups);
    return code;
}

const struct collection inode_collection = {
    "inodes", "open or mapped files", fields, FIELDS, events, scan_inodes, .owned = true,
};
