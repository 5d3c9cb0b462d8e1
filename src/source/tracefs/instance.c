#include "source/tracefs/instance.h"

#include "base/array.h"
#include "source/tasks/namespaces.h"
#include "source/tracefs/mount.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracefs.h>
#include <unistd.h>

enum { LEAST_KIB = 8, TREE_ROUNDS = 16, BUSY_TRIES = 50, BUSY_STEP_USEC = 20000 };

struct instance {
    struct tracefs_instance *tracefs;
    int keeper; /* closing it frees the buffers */
    int *cpus;
    size_t ncpus;
    int *readers; /* by CPU number */
    size_t page_size;
    bool is_borrowed; /* we did not make it */
};

int instance_write(struct instance *instance, const char *file, const char *text)
{
    /* Not the library's own write, which loses errno. */
    int fd = tracefs_instance_file_open(instance->tracefs, file, O_WRONLY | O_APPEND | O_CLOEXEC);
    int code = fd < 0 ? -errno : 0;

    for (size_t left = strlen(text); left && code == 0;) {
        ssize_t written = write(fd, text, left);
        if (written <= 0) {
            code = written ? -errno : -EIO;
        } else {
            text += written;
            left -= (size_t)written;
        }
    }
    if (fd >= 0)
        close(fd);
    return code;
}

int instance_write_event(struct instance *instance, const char *event, const char *file,
                         const char *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "events/%s/%s", event, file);
    return instance_write(instance, path, text);
}

int instance_holds(struct instance *instance, const char *file, const char *text)
{
    char *content = tracefs_instance_file_read(instance->tracefs, file, NULL);
    int holds = content ? strstr(content, text) != NULL : -ENOENT;

    free(content);
    return holds;
}

size_t instance_events_on(struct instance *instance)
{
    char *lines = tracefs_instance_file_read(instance->tracefs, "set_event", NULL);
    size_t count = 0;

    for (const char *at = lines; at && (at = strchr(at, '\n')); at++)
        count++;
    free(lines);
    return count;
}

bool instance_repair(struct instance *instance)
{
    bool reclocked = instance_holds(instance, "trace_clock", "[boot]") == 0;
    bool stopped = instance_holds(instance, "tracing_on", "1") == 0;

    if (reclocked)
        instance_write(instance, "trace_clock", "boot");
    if (stopped)
        instance_write(instance, "tracing_on", "1");
    return reclocked || stopped;
}

int instance_resize(struct instance *instance, size_t kib, struct why *why)
{
    char text[32];

    snprintf(text, sizeof(text), "%zu", kib < LEAST_KIB ? LEAST_KIB : kib);
    int code = instance_write(instance, "buffer_size_kb", text);
    if (code < 0)
        why_set(why, code, "the kernel gave no %s KiB trace buffers: %s", text, strerror(-code));
    return code;
}

static int is_cpu(const struct dirent *entry)
{
    return strncmp(entry->d_name, "cpu", 3) == 0;
}

static int open_reader(struct instance *instance, int cpu)
{
    char path[64];

    snprintf(path, sizeof(path), "per_cpu/cpu%d/trace_pipe_raw", cpu);
    int fd = tracefs_instance_file_open(instance->tracefs, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    instance->readers[cpu] = fd;
    instance->cpus[instance->ncpus++] = cpu;
    return 0;
}

/* Opens offline CPUs too: they read as empty until they come up. */
static int open_readers(struct instance *instance)
{
    char *path = tracefs_instance_get_file(instance->tracefs, "per_cpu");
    struct dirent **entries;
    int count = path ? scandir(path, &entries, is_cpu, versionsort) : -1;

    tracefs_put_tracing_file(path);
    if (count <= 0)
        return -ENOENT;
    instance->cpus = calloc((size_t)count, sizeof(int));
    instance->readers = calloc(strtoul(entries[count - 1]->d_name + 3, NULL, 10) + 1, sizeof(int));
    int code = instance->cpus && instance->readers ? 0 : -ENOMEM;
    for (int i = 0; i < count; i++) {
        if (code == 0)
            code = open_reader(instance, (int)strtol(entries[i]->d_name + 3, NULL, 10));
        free(entries[i]);
    }
    free(entries);
    return code;
}

static int set_options(struct instance *instance, struct why *why)
{
    /* A new instance copies its options from the top level, where anyone may have set them. */
    static const struct {
        const char *file, *text;
        bool needed;
    } settings[] = {
        { "options/overwrite", "1", true },       { "options/stacktrace", "0", false },
        { "options/userstacktrace", "0", false }, { "options/markers", "0", false },
        { "buffer_percent", "25", false },        { "trace_clock", "boot", true },
    };

    for (size_t i = 0; i < ARRAY_COUNT(settings); i++) {
        int code = instance_write(instance, settings[i].file, settings[i].text);
        if (code < 0 && settings[i].needed)
            return why_set(why, code, "cannot set %s in a tracefs instance: %s", settings[i].file,
                           strerror(-code));
    }
    return 0;
}

static int open_buffers(struct instance *instance, struct why *why)
{
    long long subbuffer_kib;

    instance->page_size = (size_t)sysconf(_SC_PAGESIZE);
    if (tracefs_file_exists(instance->tracefs, "buffer_subbuf_size_kb") &&
        !tracefs_instance_file_read_number(instance->tracefs, "buffer_subbuf_size_kb",
                                           &subbuffer_kib))
        instance->page_size = (size_t)subbuffer_kib * 1024;

    int code = open_readers(instance);
    if (code < 0)
        return why_set(why, code, "cannot open a tracefs instance: %s", strerror(-code));
    return why_lack_of_descriptors(WHY_SPARE_DESCRIPTORS, why);
}

static int configure(struct instance *instance, struct why *why)
{
    int code = instance_write(instance, "options/disable_on_free", "1");

    if (code < 0)
        return why_set(why, code, "cannot set options/disable_on_free in a tracefs instance: %s",
                       strerror(-code));
    if ((code = set_options(instance, why)) < 0)
        return code;
    instance->keeper =
        tracefs_instance_file_open(instance->tracefs, "free_buffer", O_WRONLY | O_CLOEXEC);
    if (instance->keeper < 0)
        return why_set(why, -errno, "cannot open a tracefs instance: %s", strerror(errno));
    return open_buffers(instance, why);
}

int instance_open(const char *name, struct instance **out, struct why *why)
{
    struct instance *instance = calloc(1, sizeof(*instance));

    if (!instance)
        return why_no_memory(why);
    instance->keeper = -1;
    instance->is_borrowed = true;
    instance->tracefs = tracefs_instance_alloc(NULL, name);
    int code = instance->tracefs ? open_buffers(instance, why)
                                 : why_set(why, -ENOENT, "there is no tracefs instance %s", name);
    if (code < 0) {
        instance_free(instance);
        return code;
    }
    *out = instance;
    return 0;
}

int instance_reset(struct instance *instance, struct why *why)
{
    int code = instance_write(instance, "events/enable", "0");

    if (code < 0 || tracefs_instance_file_clear(instance->tracefs, "trace") < 0 ||
        instance_write(instance, "tracing_on", "1") < 0)
        return why_set(why, -EIO, "cannot empty a tracefs instance: %s", strerror(errno));
    return set_options(instance, why);
}

int instance_new(const char *suffix, struct instance **out, struct why *why)
{
    struct instance *instance = calloc(1, sizeof(*instance));
    char name[MOUNT_NAME_SIZE];

    if (!instance)
        return why_no_memory(why);
    instance->keeper = -1;
    mount_owned_name(suffix, name);
    instance->tracefs = tracefs_instance_create(name);
    int code = instance->tracefs
                   ? configure(instance, why)
                   : why_set(why, -errno, "cannot make a tracefs instance: %s", strerror(errno));
    if (code < 0) {
        instance_free(instance);
        return code;
    }
    *out = instance;
    return 0;
}

/* Whoever is only looking round tracefs has one of its files open for just a moment. */
static int destroy(struct tracefs_instance *tracefs)
{
    int code = tracefs_instance_destroy(tracefs);

    for (int tries = 0; code < 0 && errno == EBUSY && tries < BUSY_TRIES; tries++) {
        usleep(BUSY_STEP_USEC);
        code = tracefs_instance_destroy(tracefs);
    }
    return code;
}

void instance_free(struct instance *instance)
{
    if (!instance)
        return;
    for (size_t i = 0; i < instance->ncpus; i++)
        close(instance->readers[instance->cpus[i]]);
    if (instance->keeper >= 0) {
        /* Shrinking a stopped buffer would wait for a grace period. */
        instance_write(instance, "options/disable_on_free", "0");
        close(instance->keeper);
    }
    if (instance->tracefs) {
        if (!instance->is_borrowed && destroy(instance->tracefs) < 0)
            instance_write(instance, "events/enable", "0"); /* someone else has it open */
        tracefs_instance_free(instance->tracefs);
    }
    free(instance->cpus);
    free(instance->readers);
    free(instance);
}

size_t instance_cpus(const struct instance *instance, const int **cpus)
{
    *cpus = instance->cpus;
    return instance->ncpus;
}

int instance_fd(const struct instance *instance, int cpu)
{
    return instance->readers[cpu];
}

static bool read_page(void *context, int cpu, void *page)
{
    const struct instance *instance = context;

    return read(instance->readers[cpu], page, instance->page_size) > 0;
}

static uint64_t read_statistic(const struct instance *instance, int cpu, const char *label)
{
    char path[64];

    snprintf(path, sizeof(path), "per_cpu/cpu%d/stats", cpu);
    char *stats = tracefs_instance_file_read(instance->tracefs, path, NULL);
    const char *line = stats ? strstr(stats, label) : NULL;
    uint64_t count = line ? strtoull(line + strlen(label), NULL, 10) : 0;
    free(stats);
    return count;
}

static uint64_t read_overruns(void *instance, int cpu)
{
    return read_statistic(instance, cpu, "\noverrun:");
}

bool instance_is_empty(struct instance *instance)
{
    for (size_t i = 0; i < instance->ncpus; i++)
        if (read_statistic(instance, instance->cpus[i], "entries:"))
            return false;
    return true;
}

uint64_t instance_cpu_bytes(struct instance *instance)
{
    long long kib = 0;

    tracefs_instance_file_read_number(instance->tracefs, "per_cpu/cpu0/buffer_size_kb", &kib);
    return (uint64_t)kib * 1024;
}

struct merge_source instance_source(struct instance *instance)
{
    return (struct merge_source){ instance, read_page, read_overruns, instance->page_size };
}

/* Returns how many threads it added to the kernel's list. */
static int add_missing_tasks(struct instance *instance, int pid)
{
    struct process_tree *tree = calloc(1, sizeof(*tree));
    char *listed = tracefs_instance_file_read(instance->tracefs, "set_event_pid", NULL);
    char *text = NULL;
    size_t length = 0;
    FILE *missing = tree ? open_memstream(&text, &length) : NULL;

    for (char *at = listed; missing && at && isdigit((unsigned char)*at); at += *at != '\0')
        process_tree_put(tree, (int32_t)strtol(at, &at, 10), true);
    int count = missing ? tree_seed_once(tree, pid, missing) : -ENOMEM;
    int code = missing && fclose(missing) != 0 ? -ENOMEM : 0;
    if (code == 0 && count > 0)
        code = instance_write(instance, "set_event_pid", text);
    free(tree);
    free(listed);
    free(text);
    return code < 0 ? code : count;
}

int instance_follow_tree(struct instance *instance, int pid, struct why *why)
{
    int code = instance_write(instance, "options/event-fork", "1");

    if (code == 0 && (code = add_missing_tasks(instance, pid)) == 0)
        code = -ESRCH; /* an empty list would record everyone */
    /* Catch up with those that were born between the scan and the write. */
    for (int round = 0; round < TREE_ROUNDS && code > 0; round++)
        code = add_missing_tasks(instance, pid);
    if (code == -ESRCH)
        return why_set(why, code, "there is no process %d", pid);
    if (code < 0)
        return why_set(why, code, "cannot follow process %d: %s", pid, strerror(-code));
    return 0;
}
