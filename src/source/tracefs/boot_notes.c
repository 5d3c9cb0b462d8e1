/* boot_notes.c - the file "recorder" is a row of strings: a version, the boot's id, the spec, the
 * kernel's constant strings, and each probe's name and format. */
#include "source/tracefs/boot_notes.h"

#include "base/array.h"
#include "base/files.h"
#include "schema/format/format.h"
#include "source/tasks/namespaces.h"
#include "source/tracefs/tracepoints.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tracefs.h>
#include <unistd.h>

#define VERSION "ktrace boot notes 1"
#define BOOT_ID "/proc/sys/kernel/random/boot_id"

enum { MOST_CHANGES = 16384, HEAD_STRINGS = 4 };

static pthread_mutex_t hold_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t let_go = PTHREAD_COND_INITIALIZER;
static bool held;

static void set_held(bool value)
{
    pthread_mutex_lock(&hold_lock);
    held = value;
    pthread_cond_broadcast(&let_go);
    pthread_mutex_unlock(&hold_lock);
}

void boot_notes_hold(void)
{
    set_held(true);
}

void boot_notes_let_go(void)
{
    set_held(false);
}

void boot_notes_await(void)
{
    pthread_mutex_lock(&hold_lock);
    while (held)
        pthread_cond_wait(&let_go, &hold_lock);
    pthread_mutex_unlock(&hold_lock);
}

const char *boot_notes_recorder(const char *directory)
{
    return strrchr(directory, '/') + 1;
}

static char *path_of(const char *directory, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", directory, name);
    return path;
}

static int replace(const char *directory, const char *name, const char *bytes, size_t size,
                   struct why *why)
{
    static const atomic_bool never;
    char path[PATH_MAX];

    if (file_replace(path_of(directory, name, path), bytes, size, &never) &&
        file_sync_directory(directory, "."))
        return 0;
    return why_set(why, -EIO, "cannot write %s: %s", path, strerror(errno));
}

static void put(FILE *out, const char *string)
{
    fputs(string ?: "", out);
    fputc('\0', out);
}

/* Returns whether the probe's fields name the kernel's symbols. */
static bool put_probe(FILE *out, const struct probe *probe)
{
    const char *name = pmev_layout_probe(probe->layout);
    char *text = tracepoints_read(name, "format");
    struct format *format = NULL;
    bool has_symbols = false;

    put(out, name);
    put(out, text);
    if (text && format_parse(text, strlen(text), &format, &(struct why){ 0 }) >= 0)
        for (size_t i = 0; i < format->count; i++)
            has_symbols |= format->hints[i] == FORMAT_SYMBOL_ADDRESS;
    format_free(format);
    free(text);
    return has_symbols;
}

static bool has_probe(const struct source_run *run, const struct probe *probe)
{
    for (size_t i = 0; i < run->nprobes; i++)
        if (run->probes[i].rules->probe == probe)
            return true;
    return false;
}

static bool put_recorder(FILE *out, const struct source_run *run, const struct lifecycle *lifecycle)
{
    size_t size;
    char *boot = file_read(BOOT_ID, &size);
    char *strings = tracefs_instance_file_read(NULL, "printk_formats", NULL);
    const struct probe *probe;
    bool has_symbols = false;

    put(out, VERSION);
    put(out, boot);
    put(out, run->request.spec);
    put(out, strings);
    for (size_t i = 0; i < run->nprobes; i++)
        has_symbols |= put_probe(out, run->probes[i].rules->probe);
    for (size_t i = 0; (probe = lifecycle_probe(lifecycle, i)); i++)
        if (!has_probe(run, probe))
            put_probe(out, probe);
    free(boot);
    free(strings);
    return has_symbols;
}

int boot_notes_write(const struct source_run *run, const struct lifecycle *lifecycle,
                     struct why *why)
{
    const char *directory = run->request.notes;
    char parent[PATH_MAX], *text = NULL, *symbols = NULL;
    size_t size, symbols_size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return why_no_memory(why);
    bool has_symbols = put_recorder(out, run, lifecycle);
    int code = fclose(out) == 0 ? 0 : why_no_memory(why);

    boot_notes_remove(directory);
    snprintf(parent, sizeof(parent), "%.*s", (int)(boot_notes_recorder(directory) - directory),
             directory);
    mkdir(parent, 0700);
    mkdir(directory, 0700); /* a failure shows when it is written in */
    file_sync_directory(parent, ".");
    file_sync_directory(parent, "..");
    if (code >= 0 && has_symbols && (symbols = file_read("/proc/kallsyms", &symbols_size)))
        code = replace(directory, "symbols", symbols, symbols_size, why);
    if (code >= 0)
        code = replace(directory, "recorder", text, size, why);
    free(symbols);
    free(text);
    return code;
}

static bool differs(const struct boot_tasks *a, const struct boot_tasks *b)
{
    size_t skip = offsetof(struct boot_moment, clock);

    return a->size != b->size || memcmp(a->bytes + skip, b->bytes + skip, a->size - skip) != 0;
}

int boot_notes_update(const char *directory, struct capture *capture, struct boot_tasks *noted,
                      struct why *why)
{
    struct boot_moment moment = { .taken = clock_now(CLOCK_BOOTTIME),
                                  .agent = pid_to_host(getpid()),
                                  .pmcd = pid_to_host(getppid()) };
    struct boot_tasks now = { 0 };
    FILE *out = open_memstream(&now.bytes, &now.size);

    if (!out)
        return why_no_memory(why);
    capture_catch_up(capture);
    capture_lock(capture);
    moment.clock = capture_clock(capture);
    fwrite(&moment, sizeof(moment), 1, out);
    capture_write_roster(capture, MOST_CHANGES, out);
    capture_unlock(capture);
    int code = fclose(out) == 0 ? 0 : why_no_memory(why);
    if (code >= 0 && differs(&now, noted))
        code = replace(directory, "tasks", now.bytes, now.size, why);
    free(code < 0 ? now.bytes : noted->bytes);
    if (code >= 0)
        *noted = now;
    return code;
}

void boot_notes_remove(const char *directory)
{
    static const char *const names[] = { "recorder", "tasks", "symbols" };
    char path[PATH_MAX];

    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        unlink(path_of(directory, names[i], path));
    rmdir(directory);
}

const char *boot_notes_next(const char *string)
{
    return string + strlen(string) + 1;
}

/* Returns NULL unless the file is of our version, and all there. */
static char *read_recorder(const char *directory)
{
    char path[PATH_MAX];
    size_t size = 0, strings = 0;
    char *text = file_read(path_of(directory, "recorder", path), &size);

    for (size_t i = 0; text && i < size; i++)
        strings += text[i] == '\0';
    if (strings > HEAD_STRINGS && strings % 2 == 0 && !text[size - 1] && !strcmp(text, VERSION))
        return text;
    free(text);
    return NULL;
}

enum boot_notes_age boot_notes_age(const char *directory)
{
    char path[PATH_MAX];
    size_t size;

    if (access(path_of(directory, "recorder", path), F_OK) < 0)
        return BOOT_NOTES_NONE;
    char *text = read_recorder(directory), *boot = file_read(BOOT_ID, &size);
    bool is_current = text && boot && strcmp(boot_notes_next(text), boot) == 0;
    free(text);
    free(boot);
    return is_current ? BOOT_NOTES_CURRENT : BOOT_NOTES_EARLIER;
}

int boot_notes_read(const char *directory, struct boot_notes *notes, struct why *why)
{
    char path[PATH_MAX];
    size_t size;
    char *tasks = file_read(path_of(directory, "tasks", path), &size);

    *notes = (struct boot_notes){ .text = read_recorder(directory) };
    if (tasks && size >= sizeof(notes->moment)) {
        memcpy(&notes->moment, tasks, sizeof(notes->moment));
        notes->roster = roster_read(tasks + sizeof(notes->moment), size - sizeof(notes->moment));
    }
    free(tasks);
    if (!notes->text || !notes->roster)
        return why_set(why, -EINVAL, "the notes in %s are damaged, or of another version",
                       directory);
    roster_sort(notes->roster);
    notes->spec = boot_notes_next(boot_notes_next(notes->text));
    notes->strings = boot_notes_next(notes->spec);
    notes->probes = boot_notes_next(notes->strings);
    path_of(directory, "symbols", notes->symbols);
    return 0;
}

void boot_notes_clear(struct boot_notes *notes)
{
    roster_free(notes->roster);
    free(notes->text);
}
