/* output.c - creates an archive's files, and never leaves part of a record in one. */
#include "libpcp_event/archive/output.h"

#include "libpcp_event/archive/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define LABEL_SIZE (ARCHIVE_FRAME + 8 * WIRE_WORD + (size_t)3 * ARCHIVE_LABEL_TEXT)
#define INDEX_ENTRY_SIZE (8 * WIRE_WORD)

static int fail(struct out_files *out, int volume, const char *verb, char error[PMEV_ERROR_SIZE])
{
    char path[PATH_MAX];

    out->failure = -errno;
    files_path(path, out->name, volume);
    archive_fail(out->error, 0, "cannot %s %s: %s", verb, path, strerror(-out->failure));
    return archive_fail(error, out->failure, "%s", out->error);
}

static int create_file(struct out_files *out, struct out_file *file, int volume,
                       char error[PMEV_ERROR_SIZE])
{
    char path[PATH_MAX];

    errno = ENAMETOOLONG;
    int fd = files_path(path, out->name, volume)
                 ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        return fail(out, volume, "create", error);
    if (file->fd >= 0)
        close(file->fd);
    file->fd = fd;
    file->volume = volume;
    file->written = 0;
    return 0;
}

/* In the form of $TZ, whose offsets count westwards. */
static void local_zone(char zone[ARCHIVE_LABEL_TEXT])
{
    time_t now = time(NULL);
    struct tm parts;

    localtime_r(&now, &parts);
    long minutes = labs(parts.tm_gmtoff) / 60;
    snprintf(zone, ARCHIVE_LABEL_TEXT, "<%s>%c%ld:%02ld", parts.tm_zone,
             parts.tm_gmtoff > 0 ? '-' : '+', minutes / 60, minutes % 60);
}

int out_create(struct out_files *out, const char *name, const struct pmev_label *label,
               char error[PMEV_ERROR_SIZE])
{
    static const int volumes[OUT_FILES] = { VOLUME_META, 0, VOLUME_INDEX };
    const char *texts[] = { label->host, label->zone, label->zoneinfo };
    int lowest, highest, code = 0;

    *out = (struct out_files){ .name = strdup(name), .files = { { -1 }, { -1 }, { -1 } } };
    if (!out->name)
        return archive_no_memory(error);
    if (!*name || name[strlen(name) - 1] == '/' || strchr(name, ','))
        return archive_fail(error, -EINVAL,
                            "\"%s\" cannot name an archive: give the start of a file's name, "
                            "with no comma",
                            name);
    if (files_survey(name, 0, &lowest, &highest) > 0)
        return archive_fail(error, -EEXIST,
                            "the archive %s exists; choose another name, or remove its files",
                            name);
    gethostname(out->label[0], ARCHIVE_LABEL_TEXT - 1);
    local_zone(out->label[1]);
    for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++)
        if (texts[i])
            strncpy(out->label[i], texts[i], ARCHIVE_LABEL_TEXT - 1);
    for (int i = 0; i < OUT_FILES && code == 0; i++)
        code = create_file(out, &out->files[i], volumes[i], error);
    if (code == 0) /* which tells readers that the archive is unfinished for a good reason */
        flock(out->files[OUT_META].fd, LOCK_EX);
    return code;
}

void out_close(struct out_files *out)
{
    const struct out_file *data = &out->files[OUT_DATA];
    bool no_data = data->written <= LABEL_SIZE;
    char path[PATH_MAX];

    for (int i = 0; i < OUT_FILES; i++) {
        struct out_file *file = &out->files[i];

        if (file->fd >= 0 && no_data && (data->volume == 0 || file == data) &&
            files_path(path, out->name, file->volume))
            unlink(path);
        if (file->fd >= 0)
            close(file->fd);
        free(file->pending.data);
    }
    free(out->name);
}

uint64_t out_offset(const struct out_files *out, int file)
{
    const struct out_file *chosen = &out->files[file];

    return (chosen->written ? chosen->written : LABEL_SIZE) + chosen->pending.size;
}

/* Returns how much was written; if not all, errno says why. */
static size_t append(struct out_file *file, const struct buffer *bytes)
{
    size_t done = 0;

    errno = ENOMEM;
    while (done < bytes->size && !bytes->failed) {
        ssize_t size =
            pwrite(file->fd, bytes->data + done, bytes->size - done, (off_t)(file->written + done));
        if (size < 0 && errno != EINTR)
            break;
        done += size > 0 ? (size_t)size : 0;
    }
    return done;
}

static bool write_label(const struct out_files *out, struct out_file *file)
{
    struct buffer label = { 0 };
    size_t begun = buffer_begin(&label);

    buffer_word(&label, ARCHIVE_MAGIC | PM_LOG_VERS03);
    buffer_word(&label, (uint32_t)getpid());
    buffer_time(&label, out->start);
    buffer_word(&label, (uint32_t)file->volume);
    buffer_word(&label, 0); /* features */
    buffer_word(&label, 0); /* reserved */
    buffer_bytes(&label, out->label, sizeof(out->label));
    buffer_end(&label, begun);
    if (append(file, &label) == LABEL_SIZE)
        file->written = LABEL_SIZE;
    free(label.data);
    return file->written > 0;
}

/* The size of the whole records among the first size bytes that are pending. */
static size_t whole_part(const struct out_file *file, size_t size)
{
    size_t whole = 0;

    if (file->volume == VOLUME_INDEX)
        return size - size % INDEX_ENTRY_SIZE;
    while (whole < size && archive_load(file->pending.data + whole) <= size - whole)
        whole += archive_load(file->pending.data + whole);
    return whole;
}

static int flush_file(struct out_files *out, struct out_file *file, char error[PMEV_ERROR_SIZE])
{
    bool labelled = file->written > 0 || write_label(out, file);
    size_t done = labelled ? append(file, &file->pending) : 0;

    if (labelled && done == file->pending.size && !file->pending.failed) {
        file->written += done;
        file->pending.size = 0;
        return 0;
    }
    int code = fail(out, file->volume, "write", error);
    file->written += whole_part(file, done);
    if (ftruncate(file->fd, (off_t)file->written) < 0)
        return fail(out, file->volume, "write or cut back", error);
    return code;
}

int out_flush(struct out_files *out, char error[PMEV_ERROR_SIZE])
{
    struct out_file *index = &out->files[OUT_INDEX];
    int code = 0;

    if (out->failure)
        return archive_fail(error, out->failure, "%s", out->error);
    /* An index with no label would make the rest unreadable. */
    if (index->written == 0 && !write_label(out, index))
        return fail(out, VOLUME_INDEX, "write", error);
    for (int i = 0; i < OUT_FILES && code == 0; i++)
        code = flush_file(out, &out->files[i], error);
    return code;
}

int out_next_volume(struct out_files *out, char error[PMEV_ERROR_SIZE])
{
    struct out_file *data = &out->files[OUT_DATA];
    int code = out_flush(out, error);

    if (code < 0 || (code = create_file(out, data, data->volume + 1, error)) < 0)
        return code;
    return out_flush(out, error);
}
