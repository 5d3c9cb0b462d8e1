#include "pmdas/trace/state/pmids.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uthash.h>

#define HEADER "ktrace pmids 1\n"

struct entry {
    pmID pmid;
    int users;
    bool ever_used;
    UT_hash_handle by_name, by_pmid;
    char name[];
};

struct pmids {
    struct chore saving;
    pthread_mutex_t lock;
    struct entry *names, *numbers;
    unsigned domain;
    int fd;
    off_t size;            /* of the whole lines in the file; only the saving uses it */
    struct entry *unsaved; /* the first of them */
    bool wants_saving;     /* there are names that no saving has been asked for */
    bool queued;
    int failure; /* of the last saving */
    bool news;
};

static struct entry *find_name(const struct pmids *pmids, const char *name)
{
    struct entry *entry;

    HASH_FIND(by_name, pmids->names, name, strlen(name), entry);
    return entry;
}

static struct entry *find_pmid(const struct pmids *pmids, pmID pmid)
{
    struct entry *entry;

    HASH_FIND(by_pmid, pmids->numbers, &pmid, sizeof(pmid), entry);
    return entry;
}

static struct entry *entry_new(const char *name, pmID pmid)
{
    size_t size = strlen(name) + 1;
    struct entry *entry = calloc(1, sizeof(*entry) + size);

    if (entry) {
        entry->pmid = pmid;
        memcpy(entry->name, name, size);
    }
    return entry;
}

static void insert(struct pmids *pmids, struct entry *entry)
{
    HASH_ADD_KEYPTR(by_name, pmids->names, entry->name, strlen(entry->name), entry);
    HASH_ADD(by_pmid, pmids->numbers, pmid, sizeof(entry->pmid), entry);
}

static bool is_one_word(const char *name)
{
    return *name && !strpbrk(name, " \t\r\n");
}

/* A line is "CLUSTER.ITEM NAME". */
static int load_line(struct pmids *pmids, char *line)
{
    char *rest;
    unsigned long cluster = strtoul(line, &rest, 10);
    bool has_item = rest[0] == '.' && isdigit((unsigned char)rest[1]);
    unsigned long item = has_item ? strtoul(rest + 1, &rest, 10) : NAMES_ITEMS;

    if (cluster < NAMES_FIRST_CLUSTER || cluster >= NAMES_CLUSTERS || item >= NAMES_ITEMS ||
        *rest++ != ' ')
        return -EINVAL;
    rest[strcspn(rest, "\n")] = '\0';
    pmID pmid = pmID_build(pmids->domain, (unsigned)cluster, (unsigned)item);
    if (!is_one_word(rest) || strlen(rest) >= NAMES_SIZE || find_name(pmids, rest) ||
        find_pmid(pmids, pmid))
        return -EINVAL;
    struct entry *entry = entry_new(rest, pmid);
    if (entry)
        insert(pmids, entry);
    return entry ? 0 : -ENOMEM;
}

/* A last line with no end was cut short by a crash, and is written over. */
static int load(struct pmids *pmids, FILE *file, const char *path, struct why *why)
{
    char *line = NULL;
    size_t size;
    int code = 0;

    for (int number = 1; code == 0; number++) {
        ssize_t length = getline(&line, &size, file);

        if (number == 1 && length > 0 && strncmp(line, HEADER, (size_t)length) != 0)
            code = why_set(why, -EINVAL, "%s is not a PMID table that this version can read", path);
        else if (length <= 0 || line[length - 1] != '\n')
            break;
        else if (number > 1 && (code = load_line(pmids, line)) < 0)
            why_set(why, code, "%s:%d: the line is damaged; mend it or remove it", path, number);
        pmids->size += length;
    }
    free(line);
    return code == 0 && ferror(file) ? why_set(why, -EIO, "cannot read %s", path) : code;
}

/* Gives the lines of the unsaved names, for the caller to free, and the last of those. */
static char *unsaved_lines(struct pmids *pmids, size_t *length, struct entry **last)
{
    char *lines = NULL;
    FILE *out = open_memstream(&lines, length);

    if (!out)
        return NULL;
    fputs(pmids->size ? "" : HEADER, out);
    for (struct entry *entry = pmids->unsaved; entry; entry = entry->by_name.next) {
        fprintf(out, "%u.%u %s\n", pmID_cluster(entry->pmid), pmID_item(entry->pmid), entry->name);
        *last = entry;
    }
    if (fclose(out) == 0)
        return lines;
    free(lines);
    return NULL;
}

static int append(struct pmids *pmids, const char *lines, size_t length)
{
    ssize_t written = pwrite(pmids->fd, lines, length, pmids->size);

    if (written >= 0 && written != (ssize_t)length)
        return -ENOSPC;
    if (written < 0 || fdatasync(pmids->fd) < 0)
        return -errno;
    pmids->size += written;
    return 0;
}

static void save(struct chore *chore)
{
    struct pmids *pmids = (struct pmids *)chore;
    struct entry *last = NULL;
    size_t length;

    pthread_mutex_lock(&pmids->lock);
    pmids->queued = pmids->wants_saving = false;
    char *lines = unsaved_lines(pmids, &length, &last);
    pthread_mutex_unlock(&pmids->lock);
    int code = lines ? append(pmids, lines, length) : -ENOMEM;
    free(lines);

    pthread_mutex_lock(&pmids->lock);
    if (code == 0 && last)
        pmids->unsaved = last->by_name.next;
    if (code < 0 && pmids->failure == 0)
        pmNotifyErr(LOG_ERR, "cannot write the PMID table: %s", strerror(-code));
    pmids->failure = code;
    pthread_mutex_unlock(&pmids->lock);
}

void pmids_save(struct pmids *pmids, struct worker *disk)
{
    pthread_mutex_lock(&pmids->lock);
    if ((pmids->wants_saving || pmids->failure) && !pmids->queued) {
        pmids->queued = true;
        worker_add(disk, &pmids->saving);
    }
    pthread_mutex_unlock(&pmids->lock);
}

int pmids_open(const char *path, unsigned domain, struct pmids **out, struct why *why)
{
    struct pmids *pmids = calloc(1, sizeof(*pmids));

    if (!pmids)
        return why_no_memory(why);
    pthread_mutex_init(&pmids->lock, NULL);
    pmids->saving.run = save;
    pmids->domain = domain;
    pmids->fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    FILE *file = pmids->fd < 0 ? NULL : fopen(path, "re");
    int code = file ? load(pmids, file, path, why)
                    : why_set(why, -errno, "cannot open %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    if (code < 0) {
        pmids_close(pmids);
        return code;
    }
    *out = pmids;
    return 0;
}

void pmids_close(struct pmids *pmids)
{
    if (!pmids)
        return;
    if (pmids->unsaved)
        save(&pmids->saving);
    struct entry *entry = pmids->names;
    HASH_CLEAR(by_name, pmids->names);
    HASH_CLEAR(by_pmid, pmids->numbers);
    for (struct entry *next; entry; entry = next) {
        next = entry->by_name.next;
        free(entry);
    }
    if (pmids->fd >= 0)
        close(pmids->fd);
    free(pmids);
}

static pmID choose(const struct pmids *pmids, const char *name)
{
    for (unsigned attempt = 0;; attempt++) {
        pmID pmid = names_pmid(pmids->domain, name, attempt);

        if (!find_pmid(pmids, pmid))
            return pmid;
    }
}

static int add(struct pmids *pmids, const char *name, pmID *pmid, struct why *why)
{
    if (pmids->failure)
        return why_set(why, pmids->failure, "cannot write the PMID table: %s",
                       strerror(-pmids->failure));
    if (HASH_CNT(by_name, pmids->names) >= PMIDS_MAX)
        return why_set(why, -E2BIG, "the agent has given out all of its %d PMIDs", PMIDS_MAX);
    if (strlen(name) >= NAMES_SIZE)
        return why_set(why, -E2BIG, "the name %.80s... is too long", name);
    if (!is_one_word(name))
        return why_set(why, PM_ERR_NAME, "\"%.80s\" cannot be a metric's name", name);
    struct entry *entry = entry_new(name, choose(pmids, name));
    if (!entry)
        return why_no_memory(why);
    insert(pmids, entry);
    pmids->unsaved = pmids->unsaved ?: entry;
    pmids->wants_saving = true;
    *pmid = entry->pmid;
    return 0;
}

int pmids_assign(struct pmids *pmids, const char *name, pmID *pmid, struct why *why)
{
    int code = 0;

    pthread_mutex_lock(&pmids->lock);
    const struct entry *entry = find_name(pmids, name);
    if (entry)
        *pmid = entry->pmid;
    else
        code = add(pmids, name, pmid, why);
    pthread_mutex_unlock(&pmids->lock);
    return code;
}

pmID pmids_find(struct pmids *pmids, const char *name)
{
    pthread_mutex_lock(&pmids->lock);
    const struct entry *entry = find_name(pmids, name);
    pthread_mutex_unlock(&pmids->lock);
    return entry ? entry->pmid : PM_ID_NULL;
}

const char *pmids_name(struct pmids *pmids, pmID pmid)
{
    pthread_mutex_lock(&pmids->lock);
    const struct entry *entry = find_pmid(pmids, pmid);
    pthread_mutex_unlock(&pmids->lock);
    return entry ? entry->name : NULL;
}

void pmids_use(struct pmids *pmids, pmID pmid, int change)
{
    pthread_mutex_lock(&pmids->lock);
    struct entry *entry = find_pmid(pmids, pmid);
    if (entry) {
        entry->users += change;
        pmids->news |= !entry->ever_used;
        entry->ever_used = true;
    }
    pthread_mutex_unlock(&pmids->lock);
}

void pmids_walk_used(struct pmids *pmids, void (*visit)(void *context, const char *name),
                     void *context)
{
    pthread_mutex_lock(&pmids->lock);
    for (const struct entry *entry = pmids->names; entry; entry = entry->by_name.next)
        if (entry->users > 0)
            visit(context, entry->name);
    pthread_mutex_unlock(&pmids->lock);
}

bool pmids_take_news(struct pmids *pmids)
{
    pthread_mutex_lock(&pmids->lock);
    bool news = pmids->news;
    pmids->news = false;
    pthread_mutex_unlock(&pmids->lock);
    return news;
}
