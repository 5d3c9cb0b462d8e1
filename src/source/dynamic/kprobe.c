/* kprobe.c - probes on kernel functions. */
#include "source/dynamic/dynamic_probe.h"
#include "source/dynamic/prototype.h"
#include "symbols/kernel_functions.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <tracefs.h>

/* The functions that share one name. */
struct target {
    const struct kernel_function *sites;
    size_t count;
    uint64_t text_start;
};

int dynamic_check_kprobes(struct why *why)
{
    if (!tracefs_file_exists(NULL, "kprobe_events"))
        return why_set_at(why, -ENOTSUP, 0,
                          "this kernel has no kprobes (CONFIG_KPROBE_EVENTS); tracepoints, uprobes "
                          "and USDT markers do not need them");
    return 0;
}

static void screen(struct kernel_functions *functions, enum kernel_list list)
{
    FILE *file = kernel_list_open(list);

    if (!file)
        return; /* the kernel still has the last word when the probe is made */
    kernel_functions_screen(functions, list, file);
    fclose(file);
}

static bool is_symbol(const char *name)
{
    return !name[strspn(name, SPEC_NAME_CHARACTERS ".$")];
}

/* The kernel takes a name for the first function that has it, so namesakes go by address. */
static const char *refusal_of(struct target target)
{
    for (size_t i = 0; i < target.count; i++) {
        const struct kernel_function *site = &target.sites[i];
        if (site->refusal)
            return site->refusal;
        if (target.count > 1 && !site->address)
            return "kernel.kptr_restrict hides its address";
        if (!is_symbol(site->name) || !is_symbol(site->module))
            return "tracefs cannot spell its name";
    }
    return NULL;
}

static struct target target_at(const struct kernel_functions *functions, size_t first)
{
    return (struct target){ &functions->items[first], kernel_functions_namesakes(functions, first),
                            functions->text_start };
}

static int refuse(struct target target, struct why *why)
{
    const char *name = target.sites->name, *reason = refusal_of(target);

    if (target.count == 1)
        return why_set(why, -EINVAL, "%s cannot be probed because %s", name, reason);
    return why_set(why, -EINVAL, "%zu functions are called %s, and one cannot be probed because %s",
                   target.count, name, reason);
}

static int refuse_all(struct wildcard asked, struct target first, struct why *why)
{
    int code = refuse(first, why);

    if (!asked.is_glob)
        return code;
    return why_set(why, code, "nothing that matches \"%s\" can be probed; for example, %s",
                   asked.text, why->text);
}

static int find_values(const struct resolution *resolution, struct kernel_types *types,
                       struct target target, struct kernel_prototype *prototype,
                       struct fetch_list *values, struct why *note, struct why *why)
{
    const struct kernel_function *function = target.sites;

    const char *lack = target.count > 1 ? "several functions have this name, and all are probed"
                                        : kernel_types_prototype(types, function->module,
                                                                 function->name, prototype);
    if (resolution->text->kind->counts)
        return resolution_untyped_values(resolution, lack, values, why);
    if (!lack)
        return prototype_values(resolution->arch, prototype, function->name, resolution->text,
                                values, note, why);
    why_set(note, 0, "the values have no types, as %s", lack);
    return resolution_untyped_values(resolution, lack, values, why);
}

/* Linux 6.1 gives no $retval at a bare address, so an offset is used wherever one will reach. */
static void render_address(uint64_t address, uint64_t text_start, char *place, size_t size)
{
    if (address - text_start <= UINT32_MAX)
        snprintf(place, size, "_stext+%" PRIu64, address - text_start);
    else
        snprintf(place, size, "0x%" PRIx64, address);
}

static int add_function(struct dynamic_probe *probe, struct target target,
                        struct fetch_list *values, struct why *why)
{
    const char *module = target.sites->module;
    char place[2 * KALLSYMS_NAME_MAX];

    /* The kernel refuses a bare name that a variable, or anything in a module, has too. */
    if (!*module && target.sites->address)
        render_address(target.sites->address, target.text_start, place, sizeof(place));
    else
        snprintf(place, sizeof(place), "%s%s%s", module, *module ? ":" : "", target.sites->name);
    fetch_list_guard_kernel(values);
    return dynamic_probe_add_site(probe, place, values, why);
}

/* The kernel takes sites that differ only in address for duplicates, so each also records its
 * number, which tells the user which function it was. */
static int add_namesakes(struct dynamic_probe *probe, struct target target,
                         struct fetch_list *values, struct why *why)
{
    struct fetch number = { .name = "namesake", .type = { FETCH_UNSIGNED, 4 } };
    char place[32];
    int result = 0;

    fetch_list_put(values, &number);
    fetch_list_guard_kernel(values);
    for (size_t i = 0; result >= 0 && i < target.count; i++) {
        snprintf(number.base, sizeof(number.base), "\\%zu", i + 1);
        fetch_list_put(values, &number);
        render_address(target.sites[i].address, target.text_start, place, sizeof(place));
        result = dynamic_probe_add_site(probe, place, values, why);
    }
    return result;
}

static int deliver_target(const struct resolution *resolution, struct kernel_types *types,
                          struct target target, struct why *why)
{
    const struct probe_word *scope = &resolution->text->scope;
    const char *module = target.sites->module;
    struct dynamic_probe *probe = NULL;
    struct fetch_list values;
    struct kernel_prototype prototype = { 0 };
    struct why note = { 0 };

    int result = find_values(resolution, types, target, &prototype, &values, &note, why);
    if (result >= 0)
        result = dynamic_probe_new(resolution, scope->end > scope->at ? module : "",
                                   target.sites->name, &probe, why);
    if (result >= 0) {
        probe->btf_id = prototype.function_id;
        snprintf(probe->module, sizeof(probe->module), "%s", module);
        result = (target.count > 1 ? add_namesakes : add_function)(probe, target, &values, why);
    }
    if (result >= 0 && *note.text)
        result = dynamic_probe_note(probe, why, "%s", note.text);
    return resolution_deliver(resolution, probe, result, why);
}

static int deliver_all(const struct resolution *resolution,
                       const struct kernel_functions *functions, struct why *why)
{
    struct kernel_types *types = NULL;
    struct target target;
    size_t usable = 0;

    for (size_t i = 0; i < functions->count; i += target.count) {
        target = target_at(functions, i);
        usable += refusal_of(target) ? 0 : target.count;
    }
    if (!usable)
        return refuse_all(resolution->text->name.pattern, target_at(functions, 0), why);
    int result = resolution_check_count(resolution, usable, why);
    if (result >= 0)
        result = kernel_types_new(KERNEL_TYPES_DIRECTORY, &types, why);
    for (size_t i = 0; result >= 0 && i < functions->count; i += target.count) {
        target = target_at(functions, i);
        if (!refusal_of(target))
            result = deliver_target(resolution, types, target, why);
    }
    kernel_types_free(types);
    return result;
}

int kprobe_resolve(const struct resolution *resolution, struct why *why)
{
    const struct probe_text *text = resolution->text;
    struct kernel_functions functions = { 0 };

    int result = dynamic_check_kprobes(why);
    if (result >= 0)
        result = kernel_functions_find(KALLSYMS_PATH, text->scope.pattern, text->name.pattern,
                                       &functions, why);
    if (result >= 0) {
        screen(&functions, KERNEL_BLACKLIST);
        /* For a plain name it is quicker to let the kernel refuse, and only then to ask why. */
        if (text->name.pattern.is_glob)
            screen(&functions, KERNEL_TRACEABLE);
        result = deliver_all(resolution, &functions, why);
    }
    kernel_functions_clear(&functions);
    return result;
}

static char *as_return(const char *text)
{
    char *copy;

    return asprintf(&copy, "kret%s", text + strlen("k")) < 0 ? NULL : copy;
}

struct dynamic_probe *kprobe_return_of(const struct dynamic_probe *entry)
{
    struct dynamic_probe *probe = calloc(1, sizeof(*probe));

    if (!probe)
        return NULL;
    probe->kind = probe_kind_of("kretprobe:");
    probe->facts.sites_at = entry->facts.sites_at + strlen("ret");
    probe->btf_id = entry->btf_id;
    memcpy(probe->module, entry->module, sizeof(probe->module));
    if ((probe->name = as_return(entry->name)) && (probe->key = as_return(entry->key)) &&
        (probe->function = strdup(entry->function)) && (probe->fields = strdup(entry->fields)))
        return probe;
    dynamic_probe_free(probe);
    return NULL;
}

void kprobe_explain(const struct dynamic_probe *probe, struct why *why)
{
    struct wildcard name = { strrchr(probe->name, ':') + 1, false };
    struct kernel_functions functions;
    struct why ignored;

    if (kernel_functions_find(KALLSYMS_PATH, wildcard_of("*"), name, &functions, &ignored) >= 0) {
        screen(&functions, KERNEL_TRACEABLE);
        if (refusal_of(target_at(&functions, 0)))
            refuse(target_at(&functions, 0), why);
    }
    kernel_functions_clear(&functions);
}
