#include "kernel/symbols/user_symbols.h"

#include "kernel/symbols/elf_file.h"
#include "kernel/symbols/view.h"
#include "kernel/symbols/written.h"
#include "spec/array.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

/* An unknown address may be in a new library, but is more often junk or generated code. */
#define REREAD_MSEC 100
#define MAPPINGS_MAX 4096

struct process {
    pid_t pid;
    uint64_t used; /* 0 in a free slot */
    uint64_t read_msec;
    struct view_mapping *mappings; /* each owns its path */
    size_t count;
};

struct file {
    dev_t device;
    ino_t inode;
    uint64_t used;
    struct elf_file *elf; /* NULL if it is not ELF */
    size_t nsymbols;
};

struct user_symbols {
    uint64_t uses;
    struct process *recent; /* a stack asks about one process many times over */
    struct process processes[USER_SYMBOLS_PROCESSES_MAX];
    struct file files[USER_SYMBOLS_FILES_MAX];
};

int user_symbols_new(struct user_symbols **out, struct why *why)
{
    struct user_symbols *cache = calloc(1, sizeof(*cache));
    if (!cache)
        return why_no_memory(why);
    cache->recent = cache->processes;
    *out = cache;
    return 0;
}

static void clear_process(struct process *process)
{
    for (size_t i = 0; i < process->count; i++)
        free((char *)process->mappings[i].path);
    free(process->mappings);
    memset(process, 0, sizeof(*process));
}

static void clear_file(struct file *file)
{
    elf_file_free(file->elf);
    *file = (struct file){ 0 };
}

void user_symbols_free(struct user_symbols *cache)
{
    for (size_t i = 0; cache && i < USER_SYMBOLS_PROCESSES_MAX; i++)
        clear_process(&cache->processes[i]);
    for (size_t i = 0; cache && i < USER_SYMBOLS_FILES_MAX; i++)
        clear_file(&cache->files[i]);
    free(cache);
}

static uint64_t now_msec(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int keep_mapping(void *context, const struct view_mapping *mapping)
{
    struct process *process = context;

    struct view_mapping *mappings = grow(process->mappings, process->count, sizeof(*mappings));
    if (!mappings)
        return -ENOMEM;
    process->mappings = mappings;
    mappings[process->count] = *mapping;
    mappings[process->count].path = strdup(mapping->path);
    if (!mappings[process->count].path)
        return -ENOMEM;
    return ++process->count == MAPPINGS_MAX;
}

/* A process that has gone keeps the mappings that were last seen. */
static void read_mappings(struct process *process)
{
    struct process fresh = { .pid = process->pid, .used = process->used };

    view_walk_mappings(process->pid, keep_mapping, &fresh);
    if (fresh.count) {
        clear_process(process);
        *process = fresh;
    } else {
        clear_process(&fresh);
    }
    process->read_msec = now_msec();
}

/* The process's own slot, or else the one to give up for it. */
static struct process *process_slot(struct user_symbols *cache, pid_t pid)
{
    struct process *oldest = cache->processes;

    if (cache->recent->pid == pid)
        return cache->recent;
    for (size_t i = 0; i < USER_SYMBOLS_PROCESSES_MAX; i++) {
        struct process *process = &cache->processes[i];
        if (process->pid == pid)
            return process;
        if (process->used < oldest->used)
            oldest = process;
    }
    return oldest;
}

static struct process *use_process(struct user_symbols *cache, pid_t pid)
{
    struct process *process = process_slot(cache, pid);

    if (process->pid != pid)
        clear_process(process);
    process->pid = pid;
    process->used = ++cache->uses;
    cache->recent = process;
    return process;
}

void user_symbols_load(struct user_symbols *cache, pid_t pid)
{
    if (pid > 0)
        read_mappings(use_process(cache, pid));
}

void user_symbols_forget(struct user_symbols *cache, pid_t pid)
{
    struct process *process = process_slot(cache, pid);

    if (process->pid == pid)
        clear_process(process);
}

static int holds(const void *key, const void *item)
{
    const struct view_mapping *mapping = item;
    uint64_t address = *(const uint64_t *)key;

    return address < mapping->start ? -1 : address >= mapping->end;
}

static const struct view_mapping *known_mapping(const struct process *process, uint64_t address)
{
    if (!process->count)
        return NULL;
    return bsearch(&address, process->mappings, process->count, sizeof(*process->mappings), holds);
}

static const struct view_mapping *find_mapping(struct process *process, uint64_t address)
{
    const struct view_mapping *mapping = known_mapping(process, address);

    if (mapping || (process->read_msec && now_msec() - process->read_msec < REREAD_MSEC))
        return mapping;
    read_mappings(process);
    return known_mapping(process, address);
}

static void trim_files(struct user_symbols *cache, const struct file *kept)
{
    for (;;) {
        struct file *oldest = NULL;
        size_t total = 0;
        for (struct file *file = cache->files; file < cache->files + USER_SYMBOLS_FILES_MAX;
             file++) {
            if (file == kept || !file->nsymbols)
                continue;
            total += file->nsymbols;
            if (!oldest || file->used < oldest->used)
                oldest = file;
        }
        if (!oldest || total <= USER_SYMBOLS_SYMBOLS_MAX)
            return;
        clear_file(oldest);
    }
}

static const struct elf_file *use_file(struct user_symbols *cache, pid_t pid,
                                       const struct view_mapping *mapping)
{
    struct file *slot = cache->files;
    const struct elf_symbol *symbols;
    struct why ignored; /* without symbols, offsets are shown */

    for (struct file *file = cache->files; file < cache->files + USER_SYMBOLS_FILES_MAX; file++) {
        if (file->used && file->inode == mapping->inode && file->device == mapping->device) {
            file->used = ++cache->uses;
            return file->elf;
        }
        if (file->used < slot->used)
            slot = file;
    }
    int fd = view_open_mapping(pid, mapping);
    if (fd < 0)
        return NULL; /* not remembered: another process may lead to the same file */
    clear_file(slot);
    *slot =
        (struct file){ .device = mapping->device, .inode = mapping->inode, .used = ++cache->uses };
    if (elf_file_new(fd, mapping->path, pid, &slot->elf, &ignored) >= 0)
        elf_file_symbols(slot->elf, &symbols, &slot->nsymbols, &ignored);
    trim_files(cache, slot);
    return slot->elf;
}

size_t user_symbols_describe(struct user_symbols *cache, pid_t pid, uint64_t address, char *text,
                             size_t size)
{
    const struct view_mapping *mapping =
        pid > 0 ? find_mapping(use_process(cache, pid), address) : NULL;
    if (!mapping)
        return written(snprintf(text, size, "0x%" PRIx64, address), size);

    uint64_t offset = address - mapping->start + mapping->offset, linked = 0;
    const struct elf_file *file = use_file(cache, pid, mapping);
    const struct elf_symbol *symbol = NULL;
    if (file && elf_file_address_of(file, offset, &linked))
        symbol = elf_file_function_at(file, linked);
    if (!symbol)
        return written(snprintf(text, size, "0x%" PRIx64 " (%s)", offset, mapping->path), size);
    return written(snprintf(text, size, "%s+0x%" PRIx64 " (%s)", symbol->name,
                            linked - symbol->address, mapping->path),
                   size);
}
