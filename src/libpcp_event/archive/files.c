/* files.c - finds an archive's files, and reads them through a decompressor if need be. */
#include "libpcp_event/archive/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define VOLUME_DIGITS 9
#define RESULT_HEAD (4 * WIRE_WORD) /* its length and time */
#define READ_STEP ((size_t)1 << 20) /* so that a false length cannot claim much memory */

static const struct compression {
    const char *suffix, *program;
} compressions[] = {
    { "", NULL },      { ".xz", "xz" },  { ".lzma", "xz" }, { ".bz2", "bzip2" }, { ".bz", "bzip2" },
    { ".gz", "gzip" }, { ".Z", "gzip" }, { ".z", "gzip" },  { ".zst", "zstd" },
};
#define NCOMPRESSIONS (sizeof(compressions) / sizeof(compressions[0]))

size_t files_split(const char *path, int *volume)
{
    const char *end = strchr(path, '\0');
    const char *dot = strrchr(path, '.');

    for (size_t i = 1; dot && i < NCOMPRESSIONS; i++)
        if (strcmp(dot, compressions[i].suffix) == 0)
            end = dot;
    if (!(dot = memrchr(path, '.', (size_t)(end - path))))
        return 0;
    size_t length = (size_t)(end - dot - 1);
    if (length == strlen("meta") && strncmp(dot + 1, "meta", length) == 0)
        *volume = VOLUME_META;
    else if (length == strlen("index") && strncmp(dot + 1, "index", length) == 0)
        *volume = VOLUME_INDEX;
    else if (length > 0 && length <= VOLUME_DIGITS && strspn(dot + 1, "0123456789") == length)
        *volume = (int)strtol(dot + 1, NULL, 10);
    else
        return 0;
    return (size_t)(dot - path);
}

bool files_path(char path[PATH_MAX], const char *name, int volume)
{
    if (volume >= 0)
        return snprintf(path, PATH_MAX, "%s.%d", name, volume) < PATH_MAX;
    return snprintf(path, PATH_MAX, "%s.%s", name, volume == VOLUME_META ? "meta" : "index") <
           PATH_MAX;
}

int files_survey(const char *name, int least, int *lowest, int *highest)
{
    const char *slash = strrchr(name, '/');
    const char *base = slash ? slash + 1 : name;
    char folder[PATH_MAX];
    int count = 0;

    *lowest = INT_MAX;
    *highest = -1;
    snprintf(folder, sizeof(folder), "%.*s.", (int)(base - name), name);
    DIR *listing = opendir(folder);
    if (!listing)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int volume;
        size_t length = files_split(entry->d_name, &volume);

        if (length == 0 || length != strlen(base) || strncmp(entry->d_name, base, length) != 0)
            continue;
        count++;
        *lowest = volume >= least && volume < *lowest ? volume : *lowest;
        *highest = volume > *highest ? volume : *highest;
    }
    closedir(listing);
    return count;
}

/* Takes fd.  Returns the end of a pipe that gives its contents. */
static int decompress(struct input *input, int fd, const char *program)
{
    posix_spawn_file_actions_t actions;
    int ends[2] = { -1, -1 };
    int code = pipe2(ends, O_CLOEXEC) < 0 ? errno : posix_spawn_file_actions_init(&actions);

    if (code == 0) {
        posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
        code = posix_spawnp(&input->decompressor, program, &actions, NULL,
                            (char *[]){ (char *)program, "-dc", NULL }, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    close(fd);
    if (ends[1] >= 0)
        close(ends[1]);
    if (code != 0 && ends[0] >= 0)
        close(ends[0]);
    return code == 0 ? ends[0] : -code;
}

static int start_reading(struct input *input, int fd, const char *program,
                         char error[PMEV_ERROR_SIZE])
{
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        close(fd);
        return archive_fail(error, PM_ERR_LABEL, "%s is not a regular file", input->path);
    }
    input->limit = program ? UINT64_MAX : (uint64_t)status.st_size;
    if (program && (fd = decompress(input, fd, program)) < 0)
        return archive_fail(error, PM_ERR_NYI, "cannot run %s to read %s: %s", program, input->path,
                            strerror(-fd));
    if ((input->file = fdopen(fd, "r")))
        return 0;
    close(fd);
    input_close(input);
    return archive_no_memory(error);
}

int input_open(struct input *input, const char *name, int volume, char error[PMEV_ERROR_SIZE])
{
    char plain[PATH_MAX];
    int code = files_path(plain, name, volume) ? ENOENT : ENAMETOOLONG;

    *input = (struct input){ 0 };
    for (size_t i = 0; i < NCOMPRESSIONS && code == ENOENT; i++) {
        pmsprintf(input->path, sizeof(input->path), "%s%s", plain, compressions[i].suffix);
        int fd = open(input->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd >= 0)
            return start_reading(input, fd, compressions[i].program, error);
        code = errno;
    }
    return archive_fail(error, -code, "cannot open %s: %s", plain, strerror(code));
}

/* Returns whether the decompressor, if there is one, was content. */
static bool reap(struct input *input)
{
    int status = 0;

    while (input->decompressor > 0 && waitpid(input->decompressor, &status, 0) < 0 &&
           errno == EINTR)
        continue;
    input->decompressor = 0;
    return status == 0;
}

void input_close(struct input *input)
{
    if (input->file)
        fclose(input->file);
    input->file = NULL;
    reap(input); /* its next write fails */
}

size_t input_read(struct input *input, void *bytes, size_t size)
{
    if (input->offset >= input->limit)
        return 0;
    if (size > input->limit - input->offset)
        size = (size_t)(input->limit - input->offset);
    size = fread(bytes, 1, size, input->file);
    input->offset += size;
    return size;
}

bool input_skip_to(struct input *input, uint64_t offset)
{
    char unwanted[BUFSIZ * 8];

    if (offset > input->limit || offset < input->offset)
        return false;
    if (!input->decompressor && fseeko(input->file, (off_t)offset, SEEK_SET) == 0)
        input->offset = offset;
    while (input->offset < offset) {
        uint64_t left = offset - input->offset;
        if (input_read(input, unwanted, left < sizeof(unwanted) ? left : sizeof(unwanted)) == 0)
            return false;
    }
    return true;
}

int input_blame(const struct input *input, const char *what, char error[PMEV_ERROR_SIZE])
{
    return archive_fail(error, PM_ERR_LOGREC, "%s: the record at byte %" PRIu64 " is %s",
                        input->path, input->record, what);
}

static int cut_short(const struct input *input, char error[PMEV_ERROR_SIZE])
{
    return input_blame(input, ferror(input->file) ? "unreadable" : "cut short", error);
}

int input_record(struct input *input, struct buffer *buffer, struct scan *payload,
                 char error[PMEV_ERROR_SIZE])
{
    char head[WIRE_WORD];

    input->record = input->offset;
    size_t size = input_read(input, head, sizeof(head));
    if (size == 0 && !ferror(input->file))
        return reap(input) ? 0 : input_blame(input, "lost: the file does not decompress", error);
    if (size < sizeof(head))
        return cut_short(input, error);
    size_t length = archive_load(head);
    if (length < ARCHIVE_FRAME || length > ARCHIVE_RECORD_MAX)
        return input_blame(input, "corrupt: its length is impossible", error);
    for (buffer->size = 0; buffer->size < length - WIRE_WORD;) {
        size = length - WIRE_WORD - buffer->size;
        size = size < READ_STEP ? size : READ_STEP;
        char *to = buffer_extend(buffer, size);
        if (!to)
            return archive_no_memory(error);
        if (input_read(input, to, size) < size)
            return cut_short(input, error);
    }
    payload->at = buffer->data;
    payload->end = buffer->data + length - ARCHIVE_FRAME;
    payload->failed = false;
    if (archive_load(payload->end) != length)
        return input_blame(input, "corrupt: its two lengths differ", error);
    return 1;
}

int input_skip_record(struct input *input, char error[PMEV_ERROR_SIZE])
{
    char head[WIRE_WORD], tail[WIRE_WORD];

    input->record = input->offset;
    if (input_read(input, head, sizeof(head)) < sizeof(head) ||
        archive_load(head) < ARCHIVE_FRAME ||
        !input_skip_to(input, input->record + archive_load(head) - sizeof(tail)) ||
        input_read(input, tail, sizeof(tail)) < sizeof(tail))
        return cut_short(input, error);
    if (memcmp(head, tail, sizeof(head)) != 0)
        return input_blame(input, "corrupt: its two lengths differ", error);
    return 0;
}

static bool looks_like_result(const struct input *input, char *bytes, uint64_t offset,
                              uint64_t start)
{
    struct scan scan = { bytes, bytes + RESULT_HEAD, PM_LOG_VERS03, false };
    uint32_t length = scan_word(&scan);
    char tail[WIRE_WORD];

    return length > RESULT_HEAD && length <= input->limit - offset && length % WIRE_WORD == 0 &&
           scan_time(&scan) >= start && !scan.failed &&
           pread(fileno(input->file), tail, sizeof(tail),
                 (off_t)(offset + length - sizeof(tail))) == sizeof(tail) &&
           archive_load(tail) == length;
}

bool input_find_record(struct input *input, uint64_t start)
{
    char bytes[BUFSIZ * 8];

    if (!input->file || input->limit == UINT64_MAX)
        return false;
    for (uint64_t offset = input->record + WIRE_WORD; offset + RESULT_HEAD < input->limit;) {
        ssize_t size = pread(fileno(input->file), bytes, sizeof(bytes), (off_t)offset);

        if (size < (ssize_t)RESULT_HEAD)
            return false;
        for (char *at = bytes; at + RESULT_HEAD <= bytes + size && offset < input->limit;
             at += WIRE_WORD, offset += WIRE_WORD) {
            if (looks_like_result(input, at, offset, start)) {
                input->offset = offset;
                return fseeko(input->file, (off_t)offset, SEEK_SET) == 0;
            }
        }
    }
    return false;
}
