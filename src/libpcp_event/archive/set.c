/* set.c - finds archives by name, and reads their labels, metadata and indexes. */
#include "libpcp_event/archive/set.h"

#include "libpcp_event/compact/compact.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>

#define OLD_HOST_SIZE 64
#define OLD_ZONE_SIZE 40

static void scan_text(struct scan *scan, size_t size, char text[ARCHIVE_LABEL_TEXT])
{
    const char *bytes = scan_bytes(scan, size);

    if (bytes)
        memcpy(text, bytes, strnlen(bytes, size - 1));
}

/* Fills in the version, start and label. */
static int read_label(struct archive_set *set, struct input *input, int volume,
                      struct member *found, char error[PMEV_ERROR_SIZE])
{
    struct scan scan = { 0 };

    scan.failed = input_record(input, &set->record, &scan, error) <= 0;
    found->version = scan.version = (int)(scan_word(&scan) ^ ARCHIVE_MAGIC);
    scan_word(&scan); /* the logger's process id */
    found->start = scan_time(&scan);
    scan.failed |= (int)scan_word(&scan) != volume;
    if (scan.version == PM_LOG_VERS02) {
        scan_text(&scan, OLD_HOST_SIZE, found->label[0]);
        scan_text(&scan, OLD_ZONE_SIZE, found->label[1]);
    } else {
        scan.failed |= scan.version != PM_LOG_VERS03 || scan_word(&scan) != 0; /* features */
        scan_word(&scan);
        for (size_t i = 0; i < sizeof(found->label) / sizeof(found->label[0]); i++)
            scan_text(&scan, ARCHIVE_LABEL_TEXT, found->label[i]);
    }
    if (scan.failed)
        return archive_fail(error, PM_ERR_LABEL,
                            "%s does not start with the label of a version 2 or 3 PCP archive",
                            input->path);
    return 0;
}

int set_input(struct archive_set *set, const struct member *member, int volume, struct input *input,
              char error[PMEV_ERROR_SIZE])
{
    struct member found = { 0 };
    int code = input_open(input, member->name, volume, error);

    if (code == 0 && volume == member->highest && !input->decompressor)
        input->limit = member->last_size;
    if (code == 0 && (code = read_label(set, input, volume, &found, error)) == 0 &&
        (found.version != member->version || strcmp(found.label[0], member->label[0]) != 0))
        code = archive_fail(error, PM_ERR_LABEL, "%s belongs to another archive", input->path);
    if (code < 0)
        input_close(input);
    return code;
}

static bool read_entry(struct input *input, int version, struct index_entry *entry)
{
    char bytes[8 * WIRE_WORD];
    bool old = version == PM_LOG_VERS02;
    struct scan scan = { bytes, bytes, version, false };

    scan.end += input_read(input, bytes, old ? 5 * WIRE_WORD : sizeof(bytes));
    entry->nsec = scan_time(&scan);
    entry->volume = (int)scan_word(&scan);
    scan_bytes(&scan, old ? WIRE_WORD : 2 * WIRE_WORD); /* the offset in the metadata */
    entry->offset = old ? 0 : (uint64_t)scan_word(&scan) << 32;
    entry->offset |= scan_word(&scan);
    return !scan.failed;
}

static const struct index_entry *index_end(const struct member *member)
{
    return (const struct index_entry *)member->index.data +
           member->index.size / sizeof(struct index_entry);
}

static void load_index(struct archive_set *set, struct member *member)
{
    char ignored[PMEV_ERROR_SIZE];
    struct index_entry entry;
    struct input input;

    if (set_input(set, member, VOLUME_INDEX, &input, ignored) < 0)
        return;
    while (read_entry(&input, member->version, &entry))
        buffer_bytes(&member->index, &entry, sizeof(entry));
    input_close(&input);
}

static int survey(struct archive_set *set, struct member *member, char error[PMEV_ERROR_SIZE])
{
    struct input input;
    int code = input_open(&input, member->name, VOLUME_META, error);

    if (code == 0)
        code = read_label(set, &input, VOLUME_META, member, error);
    /* Our writer holds this lock. */
    member->is_growing =
        code == 0 && flock(fileno(input.file), LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    input_close(&input);
    if (code < 0)
        return code;
    load_index(set, member);
    if ((code = files_survey(member->name, 0, &member->lowest, &member->highest)) < 0)
        return archive_fail(error, code, "cannot list the files of %s: %s", member->name,
                            strerror(-code));
    if (member->highest < 0)
        return archive_fail(error, PM_ERR_LOGFILE, "%s has no data volume, such as %s.0",
                            member->name, member->name);
    /* Once the oldest volumes have been removed, the archive starts later than its label says. */
    for (const struct index_entry *entry = (const struct index_entry *)member->index.data;
         entry && entry < index_end(member) && entry->volume < member->lowest; entry++)
        member->start = entry->nsec;
    input_open(&input, member->name, member->highest, error); /* it is blamed when it is read */
    member->last_size = input.limit;
    input_close(&input);
    return 0;
}

static int add_member(struct archive_set *set, const char *name, size_t length,
                      char error[PMEV_ERROR_SIZE])
{
    for (size_t i = 0; i < set->count; i++)
        if (strncmp(set->members[i].name, name, length) == 0 && !set->members[i].name[length])
            return 0;
    struct member *members = reallocarray(set->members, set->count + 1, sizeof(*members));
    if (!members)
        return archive_no_memory(error);
    set->members = members;
    struct member *member = &members[set->count];
    *member = (struct member){ .name = strndup(name, length) };
    if (!member->name)
        return archive_no_memory(error);
    set->count++;
    return survey(set, member, error);
}

static int add_folder(struct archive_set *set, const char *folder, DIR *listing,
                      char error[PMEV_ERROR_SIZE])
{
    bool any = false;
    int code = 0;

    for (const struct dirent *entry; code == 0 && (entry = readdir(listing));) {
        char path[PATH_MAX];
        int volume;

        pmsprintf(path, sizeof(path), "%s/%s", folder, entry->d_name);
        size_t length = files_split(path, &volume);
        if (length > 0 && volume == VOLUME_META) {
            code = add_member(set, path, length, error);
            any = true;
        }
    }
    return any ? code : archive_fail(error, PM_ERR_LOGFILE, "%s holds no PCP archive", folder);
}

/* A name is that of an archive, or else of a directory, or else of one of an archive's files. */
static int add_name(struct archive_set *set, const char *name, char error[PMEV_ERROR_SIZE])
{
    int lowest, highest, volume;
    bool is_archive = files_survey(name, 0, &lowest, &highest) > 0;
    DIR *listing = is_archive && highest >= 0 ? NULL : opendir(name);

    if (listing) {
        int code = add_folder(set, name, listing, error);
        closedir(listing);
        return code;
    }
    size_t length = is_archive ? 0 : files_split(name, &volume);
    return add_member(set, name, length ? length : strlen(name), error);
}

static int load_meta(struct archive_set *set, struct member *member, char error[PMEV_ERROR_SIZE])
{
    struct input input;
    struct scan payload;
    const char *clash = NULL;
    int code = set_input(set, member, VOLUME_META, &input, error);

    while (code == 0 && (code = input_record(&input, &set->record, &payload, member->error)) > 0) {
        code = meta_add(&set->meta, &payload, (uint64_t)(member - set->members) + 1, &clash);
        if (code == PM_ERR_LOGREC)
            input_blame(&input, "corrupt", member->error);
    }
    input_close(&input);
    const struct known *blocks = known_find(set->meta.metrics, COMPACT_DIRECTORY);
    member->is_compact = blocks && blocks->stamp == (uint64_t)(member - set->members) + 1;
    if (code == PM_ERR_LOGCHANGETYPE)
        return archive_fail(error, code, "%s gives the PMID of %s another meaning; read it alone",
                            input.path, clash);
    if (code == PM_ERR_LOGREC)
        member->damage = code;
    return code == -ENOMEM ? archive_no_memory(error) : member->damage ? 0 : code;
}

static int by_start(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

int set_open(struct archive_set *set, const char *names, char error[PMEV_ERROR_SIZE])
{
    char *list = strdup(names);
    int code = list ? 0 : archive_no_memory(error);

    for (char *rest = list, *name; code == 0 && (name = strsep(&rest, ","));)
        if (*name)
            code = add_name(set, name, error);
    free(list);
    if (code < 0 || set->count == 0)
        return code < 0 ? code : archive_fail(error, -EINVAL, "no archive is named");
    qsort(set->members, set->count, sizeof(*set->members), by_start);
    for (struct member *member = set->members; member < set->members + set->count; member++) {
        if (strcmp(member->label[0], set->members->label[0]) != 0)
            return archive_fail(error, PM_ERR_LOGHOST, "%s and %s are from different hosts",
                                set->members->name, member->name);
        if ((code = load_meta(set, member, error)) < 0)
            return code;
    }
    return 0;
}

void set_clear(struct archive_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        free(set->members[i].name);
        free(set->members[i].index.data);
    }
    free(set->members);
    free(set->record.data);
    meta_clear(&set->meta);
}

const struct index_entry *set_look_up(const struct member *member, uint64_t nsec)
{
    const struct index_entry *entry = (const struct index_entry *)member->index.data, *found = NULL;

    for (; entry && entry < index_end(member) && entry->nsec < nsec; entry++)
        if (entry->volume >= member->lowest && entry->volume <= member->highest)
            found = entry;
    return found;
}

int set_check_end(const struct member *member, int volume, const struct input *input,
                  uint64_t latest, char error[PMEV_ERROR_SIZE])
{
    const struct index_entry *entry = (const struct index_entry *)member->index.data;

    for (; entry && entry < index_end(member); entry++) {
        /* pmlogger ends a volume with an entry for its end, which has the time of its last record.
         */
        if (entry->volume == volume && (entry->offset > input->offset ||
                                        (entry->offset == input->offset && entry->nsec > latest)))
            return archive_fail(error, PM_ERR_LOGREC,
                                "%s is cut short: it ends at byte %" PRIu64
                                ", and its index points past that",
                                input->path, input->offset);
        if (volume == member->highest && entry->volume > volume)
            return archive_fail(error, PM_ERR_LOGREC, "%s.%d is missing, though the index lists it",
                                member->name, entry->volume);
    }
    return 0;
}
