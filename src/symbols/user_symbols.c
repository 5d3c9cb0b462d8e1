#include "symbols/user_symbols.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/written.h"
#include "symbols/elf_file.h"
#include "symbols/mapping_log.h"
#include "symbols/view.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* An unknown address may be in a new library, but is more often junk or generated code. */
#define REREAD_NSEC (100 * CLOCK_MSEC)
#define MAPPINGS_MAX 4096

struct mappings {
    struct view_mapping *items; /* each owns its path */
    size_t count;
};

struct process {
    pid_t pid;
    uint64_t used;          /* 0 in a free slot */
    struct mappings listed; /* by /proc, in order */
    struct mappings logged;
    uint64_t listed_at, log_stamp;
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
    struct mapping_log *log;
    struct process *recent; /* a stack asks about one process many times over */
    struct process processes[USER_SYMBOLS_PROCESSES_MAX];
    struct file files[USER_SYMBOLS_FILES_MAX];
};

int user_symbols_new(struct user_symbols **out, struct why *why)
{
    struct user_symbols *cache = calloc(1, sizeof(*cache));
    if (!cache || !(cache->log = mapping_log_new())) {
        free(cache);
        return why_no_memory(why);
    }
    cache->recent = cache->processes;
    *out = cache;
    return 0;
}

static void clear_mappings(struct mappings *mappings)
{
    for (size_t i = 0; i < mappings->count; i++)
        free((char *)mappings->items[i].path);
    free(mappings->items);
    *mappings = (struct mappings){ 0 };
}

static void clear_process(struct process *process)
{
    clear_mappings(&process->listed);
    clear_mappings(&process->logged);
    *process = (struct process){ 0 };
}

static void clear_file(struct file *file)
{
    elf_file_free(file->elf);
    *file = (struct file){ 0 };
}

void user_symbols_free(struct user_symbols *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < USER_SYMBOLS_PROCESSES_MAX; i++)
        clear_process(&cache->processes[i]);
    for (size_t i = 0; i < USER_SYMBOLS_FILES_MAX; i++)
        clear_file(&cache->files[i]);
    mapping_log_free(cache->log);
    free(cache);
}

static int keep_mapping(void *context, const struct view_mapping *mapping)
{
    struct mappings *mappings = context;

    struct view_mapping *items = grow(mappings->items, mappings->count, sizeof(*items));
    if (!items)
        return -ENOMEM;
    mappings->items = items;
    items[mappings->count] = *mapping;
    items[mappings->count].path = strdup(mapping->path);
    if (!items[mappings->count].path)
        return -ENOMEM;
    return ++mappings->count == MAPPINGS_MAX;
}

/* Takes over fresh.  A process that has gone keeps the mappings that were last seen. */
static void renew(struct mappings *mappings, struct mappings *fresh)
{
    clear_mappings(fresh->count ? mappings : fresh);
    if (fresh->count)
        *mappings = *fresh;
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

static const struct view_mapping *search_listed(const struct mappings *listed, uint64_t address)
{
    if (!listed->count)
        return NULL;
    return bsearch(&address, listed->items, listed->count, sizeof(*listed->items), holds);
}

static const struct view_mapping *find_listed(struct process *process, uint64_t address)
{
    const struct view_mapping *mapping = search_listed(&process->listed, address);
    struct mappings fresh = { 0 };

    if (mapping || (process->listed_at &&
                    clock_now(CLOCK_MONOTONIC_COARSE) - process->listed_at < REREAD_NSEC))
        return mapping;
    view_walk_mappings(process->pid, keep_mapping, &fresh);
    renew(&process->listed, &fresh);
    process->listed_at = clock_now(CLOCK_MONOTONIC_COARSE);
    return search_listed(&process->listed, address);
}

/* Where different things have been mapped in turn, nothing says which was there at the time. */
static const struct view_mapping *search_logged(const struct mappings *logged, uint64_t address)
{
    const struct view_mapping *found = NULL;

    for (size_t i = 0; i < logged->count; i++) {
        const struct view_mapping *each = &logged->items[i];

        if (holds(&address, each) != 0)
            continue;
        if (found && (found->inode != each->inode || found->device != each->device ||
                      found->start - found->offset != each->start - each->offset))
            return NULL;
        found = each;
    }
    return found;
}

static const struct view_mapping *find_logged(struct mapping_log *log, struct process *process,
                                              uint64_t address)
{
    const struct view_mapping *mapping = search_logged(&process->logged, address);
    uint64_t stamp = mapping ? process->log_stamp : mapping_log_stamp(log);
    struct mappings fresh = { 0 };

    if (stamp == process->log_stamp)
        return mapping;
    mapping_log_walk(log, process->pid, keep_mapping, &fresh);
    renew(&process->logged, &fresh);
    process->log_stamp = stamp;
    return search_logged(&process->logged, address);
}

static const struct view_mapping *find_mapping(struct user_symbols *cache, pid_t pid,
                                               uint64_t address)
{
    struct process *process = use_process(cache, pid);

    return find_listed(process, address) ?: find_logged(cache->log, process, address);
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

static struct elf_file *use_file(struct user_symbols *cache, pid_t pid,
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
    const struct view_mapping *mapping = pid > 0 ? find_mapping(cache, pid, address) : NULL;
    if (!mapping)
        return written(snprintf(text, size, "0x%" PRIx64, address), size);

    uint64_t offset = address - mapping->start + mapping->offset, linked = 0;
    struct elf_file *file = use_file(cache, pid, mapping);
    const struct elf_symbol *symbol = NULL;
    if (file && elf_file_address_of(file, offset, &linked))
        symbol = elf_file_function_at(file, linked);
    if (!symbol)
        return written(snprintf(text, size, "0x%" PRIx64 " (%s)", offset, mapping->path), size);
    return written(snprintf(text, size, "%s+0x%" PRIx64 " (%s)", symbol->name,
                            linked - symbol->address, mapping->path),
                   size);
}
