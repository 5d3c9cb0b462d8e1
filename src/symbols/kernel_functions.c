#include "symbols/kernel_functions.h"

#include "base/array.h"
#include "base/nearest.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <tracefs.h>
#include <unistd.h>

struct search {
    struct wildcard module, name;
    struct kernel_functions *found;
    bool in_boot_code;
    uint64_t address;              /* of the previous symbol */
    char alias[KALLSYMS_NAME_MAX]; /* the first name at that address */
    bool module_seen;
    struct nearest names, modules;
};

/* BPF programs and trampolines are listed as if they were in modules. */
static bool is_generated(const char *module)
{
    return strcmp(module, "bpf") == 0 || strncmp(module, "__builtin__", 11) == 0;
}

static bool in_wanted_module(const struct search *search, const struct kernel_symbol *symbol)
{
    return !is_generated(symbol->module) &&
           wildcard_matches(search->module, *symbol->module ? symbol->module : "vmlinux");
}

static int add(struct search *search, const struct kernel_symbol *symbol, struct why *why)
{
    struct kernel_functions *found = search->found;
    struct kernel_function function = { .address = symbol->address };

    struct kernel_function *items = grow(found->items, found->count, sizeof(*items));
    if (!items)
        return why_no_memory(why);
    found->items = items;
    if (asprintf(&function.name, "%s%c%s%c%s", symbol->name, 0, symbol->module, 0, search->alias) <
        0)
        return why_no_memory(why);
    function.module = strchr(function.name, '\0') + 1;
    function.alias = strchr(function.module, '\0') + 1;
    if (search->in_boot_code)
        function.refusal = "it ran at boot, and its code has been freed";
    else if (strstr(symbol->name, ".cold"))
        function.refusal = "it is a fragment of another function";
    else if (strstr(symbol->name, "_raw_spin_") || strstr(symbol->name, "queued_spin_"))
        function.refusal =
            "it is part of the kernel's spin locks, where a probe can hang the machine";
    items[found->count++] = function;
    return 0;
}

static int keep_match(void *context, const struct kernel_symbol *symbol, struct why *why)
{
    struct search *search = context;
    const struct kernel_functions *found = search->found;

    if (strcmp(symbol->name, "_stext") == 0)
        search->found->text_start = symbol->address;
    else if (strcmp(symbol->name, "_sinittext") == 0)
        search->in_boot_code = true;
    else if (*symbol->module || strcmp(symbol->name, "_einittext") == 0)
        search->in_boot_code = false;
    if (!symbol->address || symbol->address != search->address)
        *stpncpy(search->alias, symbol->name, strnlen(symbol->name, KALLSYMS_NAME_MAX - 1)) = '\0';
    search->address = symbol->address;

    if (!wildcard_matches(search->name, symbol->name) || !in_wanted_module(search, symbol))
        return 0;
    if (symbol->address && found->count &&
        found->items[found->count - 1].address == symbol->address)
        return 0;
    return add(search, symbol, why);
}

static int offer(void *context, const struct kernel_symbol *symbol, struct why *why)
{
    struct search *search = context;

    (void)why;
    if (in_wanted_module(search, symbol)) {
        search->module_seen = true;
        nearest_offer(&search->names, symbol->name);
    } else if (*symbol->module) {
        nearest_offer(&search->modules, symbol->module);
    }
    return 0;
}

static int refuse_unknown(const char *kallsyms, struct search *search, struct why *why)
{
    nearest_init(&search->names, search->name.text);
    nearest_init(&search->modules, search->module.text);
    int result = kallsyms_walk(kallsyms, offer, search, why);
    if (result < 0)
        return result;
    if (!search->module_seen)
        why_set(why, 0, "no module \"%s\" is loaded", search->module.text);
    else if (search->name.is_glob)
        why_set(why, 0, "no kernel function matches \"%s\"", search->name.text);
    else
        why_set(why, 0, "no kernel function \"%s\" (it may be inlined, or its module not loaded)",
                search->name.text);
    nearest_suggest(search->module_seen ? &search->names : &search->modules, why);
    return -ENOENT;
}

static int by_name(const void *left, const void *right)
{
    const struct kernel_function *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    return order ? order : (a->address > b->address) - (a->address < b->address);
}

int kernel_functions_find(const char *kallsyms, struct wildcard module, struct wildcard name,
                          struct kernel_functions *out, struct why *why)
{
    struct search search = { .module = module, .name = name, .found = out };

    *out = (struct kernel_functions){ 0 };
    int result = kallsyms_walk(kallsyms, keep_match, &search, why);
    if (result < 0)
        return result;
    if (!out->count)
        return refuse_unknown(kallsyms, &search, why);
    qsort(out->items, out->count, sizeof(*out->items), by_name);
    return 0;
}

void kernel_functions_clear(struct kernel_functions *functions)
{
    for (size_t i = 0; i < functions->count; i++)
        free(functions->items[i].name);
    free(functions->items);
    *functions = (struct kernel_functions){ 0 };
}

size_t kernel_functions_namesakes(const struct kernel_functions *functions, size_t first)
{
    size_t end = first + 1;

    while (end < functions->count &&
           strcmp(functions->items[end].name, functions->items[first].name) == 0)
        end++;
    return end - first;
}

/* debugfs is often not mounted.  A detached mount is seen by nobody, and goes with the file.
 * RHEL 9's C library has no functions for these calls. */
static int open_in_private_debugfs(const char *name)
{
    int root = -1, fd = -1;

    int context = (int)syscall(SYS_fsopen, "debugfs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    if (root >= 0) {
        fd = openat(root, name, O_RDONLY | O_CLOEXEC);
        close(root);
    }
    close(context);
    return fd;
}

FILE *kernel_list_open(enum kernel_list list)
{
    int fd;

    if (list == KERNEL_TRACEABLE) {
        fd = tracefs_instance_file_open(NULL, "available_filter_functions", O_RDONLY | O_CLOEXEC);
    } else {
        fd = open("/sys/kernel/debug/kprobes/blacklist", O_RDONLY | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT)
            fd = open_in_private_debugfs("kprobes/blacklist");
    }
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (fd >= 0 && !file)
        close(fd);
    return file;
}

static int by_alias(const void *left, const void *right)
{
    const struct kernel_function *a = left, *b = right;
    int order = strcmp(a->alias, b->alias);

    return order ? order : strcmp(a->module, b->module);
}

/* "name [module]", which the blacklist puts after an address range and a tab. */
static struct kernel_function parse_listed(char *line)
{
    char *tab = strchr(line, '\t');
    char *rest = tab ? tab + 1 : line;
    struct kernel_function listed = { .alias = strsep(&rest, " \n"), .module = "" };

    if (rest && *rest++ == '[')
        listed.module = strsep(&rest, "]");
    return listed;
}

static const char blacklisted[] = "the kernel's kprobe blacklist has it";
static const char untraceable[] = "the kernel was built not to trace it (notrace)";

/* A list gives no way to tell namesakes apart.  So the blacklist rules out all of them, and
 * each line of the traceable list clears just one. */
static void apply_line(struct kernel_functions *functions, enum kernel_list list, char *line)
{
    struct kernel_function listed = parse_listed(line), *end = functions->items + functions->count;
    struct kernel_function *function =
        bsearch(&listed, functions->items, functions->count, sizeof(listed), by_alias);

    while (function && function > functions->items && by_alias(function - 1, &listed) == 0)
        function--;
    for (; function && function < end && by_alias(function, &listed) == 0; function++) {
        if (list == KERNEL_BLACKLIST) {
            function->refusal = blacklisted;
        } else if (function->refusal == untraceable) {
            function->refusal = NULL;
            return;
        }
    }
}

void kernel_functions_screen(struct kernel_functions *functions, enum kernel_list list, FILE *file)
{
    char line[2 * KALLSYMS_NAME_MAX];

    if (!functions->count || !fgets(line, sizeof(line), file))
        return;
    for (size_t i = 0; list == KERNEL_TRACEABLE && i < functions->count; i++)
        if (!functions->items[i].refusal)
            functions->items[i].refusal = untraceable;
    qsort(functions->items, functions->count, sizeof(*functions->items), by_alias);
    do
        apply_line(functions, list, line);
    while (fgets(line, sizeof(line), file));
    qsort(functions->items, functions->count, sizeof(*functions->items), by_name);
}
