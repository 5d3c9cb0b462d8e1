#include "source/dynamic/dynamic_probe.h"
#include "symbols/view.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#define UNTYPED_ARGUMENTS 6

bool dynamic_names_probe(const char *text)
{
    return probe_kind_of(text) != NULL;
}

static bool is_module(const struct probe_text *text)
{
    const char *name = text->path.pattern.text;
    char path[PATH_MAX];

    if (text->pid || strchr(name, '/'))
        return false;
    snprintf(path, sizeof(path), "/sys/module/%s/initstate", name);
    return text->path.pattern.is_glob || strcmp(name, "vmlinux") == 0 || access(path, F_OK) == 0;
}

static void recognise_module(struct probe_text *text)
{
    if (text->kind->counts && text->kind->family == PROBE_USER && is_module(text)) {
        text->kind = &probe_kernel_function;
        text->scope = text->path;
        text->path = (struct probe_word){ 0 };
    }
}

bool dynamic_function_is_in_kernel(const char *function, size_t length)
{
    struct probe_text *parsed = NULL;
    char *text;

    if (asprintf(&text, SPEC_FUNCTION_PREFIX "%.*s", (int)length, function) < 0)
        return false;
    if (probe_text_parse(text, &parsed, &(struct why){ 0 }) >= 0)
        recognise_module(parsed);
    bool is_in_kernel = parsed && parsed->kind->family == PROBE_KERNEL;
    free(parsed);
    free(text);
    return is_in_kernel;
}

struct delivery {
    dynamic_found_fn *found;
    void *context;
    int result;
};

static int deliver(void *context, struct dynamic_probe *probe, struct why *why)
{
    struct delivery *delivery = context;

    return delivery->result = delivery->found(delivery->context, probe, why);
}

/* Takes over fd. */
static int resolve_in_file(struct resolution resolution, int fd, pid_t viewer, struct why *why)
{
    int result = probe_file_new(fd, &resolution.file, why);

    if (result >= 0)
        result = remote_resolve(&resolution, viewer, why);
    probe_file_release(resolution.file);
    return result;
}

/* One copy that has the probe is enough.  A listing shows only the first. */
static int resolve_in_copies(struct resolution resolution, struct viewpoint from, struct why *why)
{
    struct delivery delivery = { resolution.found, resolution.context, 0 };
    const struct probe_text *text = resolution.text;
    struct view_copies copies;
    struct why own;

    if (text->pid)
        from = (struct viewpoint){ text->pid, text->pid };
    int result = view_locate_copies(from, text->path.pattern.text, &copies, why);
    if (result < 0)
        why->at = text->path.at;
    resolution.found = deliver;
    resolution.context = &delivery;
    for (size_t i = 0; i < copies.count; i++) {
        if (i && (resolution.listing || delivery.result < 0)) {
            close(copies.fds[i]);
            continue;
        }
        int code = resolve_in_file(resolution, copies.fds[i], from.tree ?: from.viewer, &own);
        if (i == 0 || code >= 0 || delivery.result < 0)
            result = code;
        if (code < 0 && (i == 0 || delivery.result < 0))
            *why = own;
    }
    return result;
}

/* BTF and symbol tables take megabytes to keep and milliseconds to load, so each is kept for
 * one call.  That also means that a new module or a rebuilt program is never seen stale. */
int dynamic_resolve(const char *text, struct viewpoint from, bool listing, dynamic_found_fn *found,
                    void *context, struct why *why)
{
    struct probe_text *parsed;

    if (!arch_native())
        return why_set_at(why, -ENOTSUP, 0, "dynamic probes work on x86-64 and arm64 only");
    int result = probe_text_parse(text, &parsed, why);
    if (result < 0)
        return result;
    recognise_module(parsed);

    struct resolution resolution = {
        .arch = arch_native(),
        .text = parsed,
        .listing = listing,
        .found = found,
        .context = context,
    };
    if (parsed->kind->family == PROBE_KERNEL)
        result = kprobe_resolve(&resolution, why);
    else
        result = resolve_in_copies(resolution, from, why);
    if (result < 0 && why->at == WHY_NOWHERE)
        why->at = parsed->name.at;
    free(parsed);
    malloc_trim(0);
    return result;
}

int resolution_check_count(const struct resolution *resolution, size_t count, struct why *why)
{
    if (resolution->listing || count <= DYNAMIC_GLOB_MAX)
        return 0;
    return why_set(why, -E2BIG, "\"%s\" matches %zu places and the limit is %d; narrow it",
                   resolution->text->name.pattern.text, count, DYNAMIC_GLOB_MAX);
}

int resolution_deliver(const struct resolution *resolution, struct dynamic_probe *probe, int result,
                       struct why *why)
{
    if (result >= 0)
        return resolution->found(resolution->context, probe, why);
    dynamic_probe_free(probe);
    return result;
}

/* Signed, so that "retval < 0" finds the failures of a function that returns a long. */
static struct fetch untyped_return_value(const struct resolution *resolution)
{
    struct fetch value = fetch_return_value();

    if (resolution->file) /* a return instruction has no $retval */
        snprintf(value.base, sizeof(value.base), "%s", resolution->arch->result);
    value.type.form = FETCH_SIGNED;
    return value;
}

int resolution_untyped_value(const struct resolution *resolution,
                             const struct probe_request *request, const char *lack,
                             struct fetch *out, struct why *why)
{
    const struct probe_step *root = &request->steps[0];
    unsigned number = fetch_argument_number(root->name);

    if (resolution->text->kind->returns) {
        if (strcmp(root->name, "retval") != 0)
            return why_set_at(why, -EINVAL, root->at, "a return probe has only retval");
        *out = untyped_return_value(resolution);
    } else {
        if (!number)
            return why_set_at(why, -EINVAL, root->at, "\"%s\" is unknown, as %s; use arg1 to arg%d",
                              root->name, lack, FETCH_ARGUMENTS_MAX);
        *out = fetch_slot(resolution->arch, number - 1);
    }
    if (request->nsteps > 1)
        return why_set_at(why, -EINVAL, request->steps[1].at, "members are unknown, as %s", lack);
    memcpy(out->name, request->name, sizeof(out->name));
    return fetch_retype(out, request->type, why);
}

int resolution_untyped_values(const struct resolution *resolution, const char *lack,
                              struct fetch_list *out, struct why *why)
{
    const struct probe_text *text = resolution->text;
    bool defaults = !text->kind->counts && (!text->has_list || text->kind->family == PROBE_KERNEL);
    struct fetch value = untyped_return_value(resolution);

    out->count = 0;
    if (defaults && text->kind->returns)
        fetch_list_put(out, &value);
    for (unsigned i = 0; defaults && !text->kind->returns && i < UNTYPED_ARGUMENTS; i++) {
        value = fetch_slot(resolution->arch, i);
        fetch_name_argument(&value, i + 1);
        fetch_list_put(out, &value);
    }
    for (size_t i = 0; i < text->nrequests; i++) {
        int result = resolution_untyped_value(resolution, &text->requests[i], lack, &value, why);
        if (result < 0)
            return result;
        fetch_list_put(out, &value);
    }
    return 0;
}
