#include "symbols/stacks/module.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/hashes.h"
#include "schema/frame.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/elf_file.h"
#include "symbols/go_table.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <libelf.h>
#include <sys/stat.h>

#define MODULES_MAX 128
#define SYMBOLS_MAX 2000000 /* in all modules but the one last used */
#define SITES_MAX 100000
#define IDLE_NSEC (60 * CLOCK_SEC) /* an open file keeps its file system busy */
#define STARTUP_BYTES 128
#define PIECE_MAX 500

/* A stack that has got to one of these has left out nothing of interest. */
static const struct root {
    const char *name;
    bool is_outermost; /* Go has no table to say so, and its frame pointer is then junk */
} roots[] = {
    { "main", false },          { "start_thread", false },     { "runtime.systemstack", false },
    { "runtime.goexit", true }, { "runtime.mstart", true },    { "runtime.rt0_go", true },
    { "runtime.mcall", true },  { "runtime.morestack", true },
};

struct module {
    uint64_t file, used;
    struct elf_file *elf; /* NULL if it cannot be read */
    struct stat status;
    struct debug_info *info;
    bool tried_dwarf;
    size_t nsymbols;
    struct site *sites;
    UT_hash_handle hh;
};

/* The child has one job, so this is all of its state. */
static struct module *modules;
static uint64_t batch_time;

static void free_site(struct site *site)
{
    rule_clear(&site->rule);
    free(site);
}

static void drop(struct module *module)
{
    HASH_DEL(modules, module); // NOLINT(clang-analyzer-*): it cannot follow uthash
    HASH_RELEASE(module->sites, free_site);
    debug_info_free(module->info);
    elf_file_free(module->elf);
    free(module);
}

static int by_last_use(const struct module *a, const struct module *b)
{
    return (a->used < b->used) - (a->used > b->used);
}

/* One that could not be opened is tried again, as another process may lead to it. */
void modules_tidy(void)
{
    struct module *module, *next;
    size_t count = 0, symbols = 0, sites = 0;

    batch_time = clock_now(CLOCK_MONOTONIC);
    HASH_SORT(modules, by_last_use);
    HASH_ITER (hh, modules, module, next) {
        if (!module->elf || count == MODULES_MAX || batch_time - module->used > IDLE_NSEC ||
            (count && symbols + module->nsymbols > SYMBOLS_MAX)) {
            drop(module);
            continue;
        }
        symbols += count++ ? module->nsymbols : 0;
        if ((sites += HASH_COUNT(module->sites)) > SITES_MAX)
            HASH_RELEASE(module->sites, free_site);
    }
}

static bool has_changed(const struct module *module)
{
    const struct stat *then = &module->status;
    struct stat now;

    return module->elf && fstat(elf_file_fd(module->elf), &now) == 0 &&
           (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

static void load(struct module *module, const struct site_query *query)
{
    const struct batch_mapping *mapping = query->mapping;
    const struct elf_symbol *symbols;
    struct why ignored; /* without symbols, offsets are shown */

    if (!mapping->inode) {
        module->elf = elf_file_vdso();
    } else if (!mapping->is_bad) {
        int fd = confined_ask(NULL, 0);
        if (fd >= 0 && elf_file_new(fd, mapping->path, 0, &module->elf, &ignored) >= 0)
            fstat(fd, &module->status);
    }
    if (module->elf)
        elf_file_symbols(module->elf, &symbols, &module->nsymbols, &ignored);
}

static struct module *use(const struct site_query *query)
{
    uint64_t file = query->mapping->file;
    struct module *module;

    HASH_FIND_BYHASHVALUE(hh, modules, &file, sizeof(file), (unsigned)(file >> 32), module);
    if (module && module->used == batch_time)
        return module;
    confined_step(file);
    if (module && has_changed(module)) {
        drop(module);
        module = NULL;
    }
    if (!module && (module = calloc(1, sizeof(*module)))) {
        module->file = file;
        HASH_ADD_BYHASHVALUE(hh, modules, file, sizeof(file), (unsigned)(file >> 32), module);
        load(module, query);
    }
    if (module)
        module->used = batch_time;
    return module;
}

void frame_put_text(struct output *line, const char *text)
{
    char *to = output_reserve(line, PIECE_MAX);

    for (size_t i = 0; i < PIECE_MAX && text[i]; i++)
        *to++ = text[i] == '\n' ? '?' : text[i];
    output_commit(line, to);
}

static void put_name(struct output *line, const char *symbol)
{
    char *demangled = demangle(symbol, DEMANGLE_NAME);

    frame_put_text(line, demangled ? demangled : symbol);
    free(demangled);
}

static void end_line(struct output *line, const char *path, const struct debug_line *source)
{
    output_print(line, " (");
    frame_put_text(line, path);
    output_print(line, ")");
    if (source->file && source->line > 0) {
        output_print(line, " ");
        frame_put_text(line, basename(source->file));
        output_print(line, ":%d", source->line);
    }
    output_print(line, "\n");
}

static size_t find_lines(struct module *module, const struct batch_mapping *mapping,
                         uint64_t address, struct debug_line *lines)
{
    const char *damage;

    confined_step(mapping->file + BATCH_STEP_DWARF);
    if (!module->tried_dwarf && !mapping->has_bad_dwarf && elf_file_dwarf(module->elf, &damage))
        module->info = debug_info_new(elf_file_dwarf(module->elf, &damage));
    module->tried_dwarf = true;
    size_t count = module->info ? debug_info_lines(module->info, address, lines) : 1;
    confined_step(mapping->file);
    return count;
}

/* Go has no .eh_frame, and its own table has lines even where DWARF has been stripped. */
static void learn_go(struct module *module, uint64_t address, struct site *site,
                     struct debug_line *host)
{
    const struct go_table *table = elf_file_go_table(module->elf);
    struct go_function function;

    if (!table || !go_table_function_at(table, address, &function))
        return;
    site->is_go = true;
    site->has_plain_go_frame = go_function_has_plain_frame(table, &function);
    site->go_frame_size = go_function_frame_size(table, &function, address);
    if (host && !host->file)
        host->file = go_function_line(table, &function, address, &host->line);
}

static const struct root *root_named(const char *name)
{
    size_t length = strlen(name);

    if (length > strlen(".abi0") && strcmp(name + length - strlen(".abi0"), ".abi0") == 0)
        length -= strlen(".abi0");
    for (size_t i = 0; i < ARRAY_COUNT(roots); i++)
        if (strncmp(name, roots[i].name, length) == 0 && !roots[i].name[length])
            return &roots[i];
    return NULL;
}

/* The dynamic linker's first instructions have no rule, and no caller. */
static bool is_startup(const struct module *module, const struct site *site, uint64_t address)
{
    uint64_t entry = elf_file_entry(module->elf);

    return !site->rule.is_known && !site->is_go && entry && address - entry < STARTUP_BYTES;
}

/* Every stack ends in these.  Their lines tell nobody anything, and would have the C library's
 * DWARF unpacked, in tens of milliseconds, for programs that spend no time there. */
static bool is_libc_entry(const struct elf_symbol *symbol)
{
    return symbol && fnmatch("@(__libc_start_*main*|start_thread|?(__)clone?(3))", symbol->name,
                             FNM_EXTMATCH) == 0;
}

/* offset is the pc's, and address is inside the instruction, which for a return is the call. */
static void describe(struct module *module, const struct site_query *query, uint64_t offset,
                     uint64_t address, struct site *site, struct output *text)
{
    const struct elf_symbol *symbol = elf_file_function_at(module->elf, address);
    struct debug_line lines[DEBUG_INLINES_MAX + 1] = { 0 };
    size_t count = is_libc_entry(symbol) ? 1 : find_lines(module, query->mapping, address, lines);
    uint64_t start, size;

    learn_go(module, address, site, count == 1 ? lines : NULL);
    rule_find(site->is_go ? NULL : elf_file_cfi(module->elf), address, &site->rule);
    const struct root *root = symbol ? root_named(symbol->name) : NULL;
    site->rule.is_outermost |= (root && root->is_outermost) || is_startup(module, site, address);
    site->is_root = site->rule.is_outermost || root;
    for (size_t i = 0; i + 1 < count; i++) {
        put_name(text, lines[i].inlined);
        output_print(text, FRAME_INLINED);
        end_line(text, query->mapping->path, &lines[i]);
    }
    if (symbol)
        put_name(text, symbol->name);
    else if (query->is_sample && elf_file_extent_at(module->elf, address, &start, &size))
        output_print(text, "0x%" PRIx64, offset - (address + query->is_return - start));
    else
        output_print(text, "0x%" PRIx64, offset);
    if (symbol && !query->is_sample)
        output_print(text, "+0x%" PRIx64, address + query->is_return - symbol->address);
    end_line(text, query->mapping->path, &lines[count - 1]);
}

static struct site *new_site(struct module *module, const struct site_query *query, uint64_t offset)
{
    struct site head = { .is_read = module->elf != NULL };
    struct output text = { 0 };
    uint64_t address;
    size_t size = 0;

    confined_step(module->file);
    const char *image = module->elf ? elf_rawfile(elf_file_elf(module->elf), &size) : NULL;
    if (!query->mapping->inode && rule_find_sigreturn(image, size, offset, &head.rule)) {
        output_print(&text, "__kernel_rt_sigreturn%s", query->is_sample ? "" : "+0x0");
        end_line(&text, query->mapping->path, &(struct debug_line){ 0 });
    } else if (module->elf &&
               elf_file_address_of(module->elf, offset - query->is_return, &address)) {
        describe(module, query, offset, address, &head, &text);
        if (!head.rule.is_known && !head.is_go && !query->is_return)
            rule_find_stub(image, size, offset, &head.rule);
    } else {
        output_print(&text, "0x%" PRIx64, offset);
        end_line(&text, query->mapping->path, &(struct debug_line){ 0 });
    }
    struct site *site = malloc(sizeof(*site) + text.length);
    if (site) {
        *site = head;
        site->length = text.length;
        memcpy(site->text, text.text, text.length);
    }
    free(text.text);
    return site;
}

const struct site *modules_site(const struct site_query *query)
{
    uint64_t offset = query->pc - query->mapping->start + query->mapping->offset;
    uint64_t key = offset << 2 | (unsigned)query->is_return << 1 | query->is_sample;
    unsigned hash = (unsigned)(key * 0x9e3779b97f4a7c15 >> 32);
    struct site *site = NULL;

    struct module *module = use(query);
    if (module)
        HASH_FIND_BYHASHVALUE(hh, module->sites, &key, sizeof(key), hash, site);
    if (module && !site && (site = new_site(module, query, offset))) {
        site->key = key;
        HASH_ADD_BYHASHVALUE(hh, module->sites, key, sizeof(key), hash, site);
    }
    return site;
}
