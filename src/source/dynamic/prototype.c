#include "source/dynamic/prototype.h"

#include "base/nearest.h"

#include <errno.h>
#include <stdio.h>

#define REGISTER_PAIR 16 /* the largest struct that is passed in registers */

struct allocation {
    const struct arch *arch;
    unsigned registers, stack; /* words in use */
};

/* Returns the slot of the argument's first word. */
static unsigned allocate(struct allocation *used, int64_t size)
{
    const struct arch *arch = used->arch;
    unsigned words = size > 0 ? (size + 7) / 8 : 0;

    if (size <= REGISTER_PAIR && used->registers + words <= arch->narguments) {
        used->registers += words;
        return used->registers - words;
    }
    if (!arch->large_structs_on_stack)
        used->registers = arch->narguments; /* arm64 never goes back to a register that was left */
    used->stack += words;
    return arch->narguments + used->stack - words;
}

static void place(struct allocation *used, struct typed_value *value)
{
    int64_t size = btf__resolve_size(value->btf, value->type);
    bool by_address = size > REGISTER_PAIR && !used->arch->large_structs_on_stack;

    value->fetch = fetch_slot(used->arch, allocate(used, by_address ? 8 : size));
    if (by_address)
        fetch_follow(&value->fetch);
}

static bool returns_through_memory(const struct kernel_prototype *prototype)
{
    return btf__resolve_size(prototype->btf, prototype->type->type) > REGISTER_PAIR;
}

void parameters_name(struct parameters *parameters, const char *name)
{
    struct fetch *fetch = &parameters->items[parameters->count].fetch;
    bool is_usable = fetch_name_is_valid(name) && strcmp(name, "_") != 0;

    for (size_t i = 0; i < parameters->count; i++)
        is_usable &= strcmp(name, parameters->names[i]) != 0;
    parameters->names[parameters->count++] = name;
    if (is_usable)
        snprintf(fetch->name, sizeof(fetch->name), "%s", name);
    else
        fetch_name_argument(fetch, parameters->count);
}

static void list_arguments(const struct arch *arch, const struct kernel_prototype *prototype,
                           struct parameters *out)
{
    struct allocation used = { arch,
                               arch->large_structs_on_stack && returns_through_memory(prototype),
                               0 };
    const struct btf_param *declared = btf_params(prototype->type);

    /* A last parameter of type void stands for "...". */
    for (unsigned i = 0;
         i < btf_vlen(prototype->type) && i < FETCH_ARGUMENTS_MAX && declared[i].type; i++) {
        struct typed_value *value = &out->items[out->count];
        *value = (struct typed_value){ .btf = prototype->btf, .type = declared[i].type };
        place(&used, value);
        parameters_name(out, btf__name_by_offset(prototype->btf, declared[i].name_off));
    }
}

static void list_return_value(const struct kernel_prototype *prototype, struct parameters *out)
{
    if (!prototype->type->type || returns_through_memory(prototype))
        return;
    out->items[0] = (struct typed_value){ .btf = prototype->btf,
                                          .type = prototype->type->type,
                                          .fetch = fetch_return_value() };
    out->names[0] = "retval";
    out->count = 1;
}

static bool mentions(const char *name, const char *const *words)
{
    while (*words && !strstr(name, *words))
        words++;
    return *words != NULL;
}

/* Reading a buffer as a string would copy up to a page of someone's data into each event, and an
 * event that large is dropped.  So text is assumed only where the declaration suggests it. */
static bool looks_like_string(const struct parameters *parameters, size_t index)
{
    static const char *const text_words[] = { "name", "path", NULL };
    static const char *const buffer_words[] = { "buf", "data", "page", "addr", NULL };
    static const char *const length_words[] = { "len", "size", "count", "cnt", "bytes", NULL };
    const char *name = parameters->names[index];
    bool is_const;

    if (!typed_value_points_at_text(&parameters->items[index], &is_const) ||
        mentions(name, buffer_words))
        return false;
    if (index + 1 < parameters->count) {
        const char *next = parameters->names[index + 1];
        if (mentions(next, length_words) || strcmp(next, "n") == 0)
            return false;
    }
    return is_const || mentions(name, text_words);
}

void parameters_put_defaults(const struct parameters *parameters, struct fetch_list *out,
                             struct why *note)
{
    struct why lack;

    for (size_t i = 0; i < parameters->count; i++) {
        struct typed_value value = parameters->items[i];
        if (btf__resolve_size(value.btf, value.type) == 0)
            continue;
        if (typed_value_settle(&value, &lack) < 0) {
            why_set(note, 0, "%s%s%s", note->text, *note->text ? "; " : "", lack.text);
            continue;
        }
        if (value.fetch.type.form == FETCH_STRING && !*value.fetch.length &&
            !looks_like_string(parameters, i))
            value.fetch.type.form = FETCH_HEX;
        fetch_list_put(out, &value.fetch);
    }
}

static int find_parameter(const struct parameters *parameters, const char *function, bool returns,
                          const struct probe_step *root, struct why *why)
{
    unsigned number = returns ? 0 : fetch_argument_number(root->name);
    struct nearest nearest;

    nearest_init(&nearest, root->name);
    for (size_t i = 0; i < parameters->count; i++) {
        if (strcmp(parameters->names[i], root->name) == 0)
            return (int)i;
        nearest_offer(&nearest, parameters->names[i]);
    }
    if (number && number <= parameters->count)
        return (int)number - 1;
    if (returns && parameters->count > 1)
        return why_set_at(why, -EINVAL, root->at, "%s has only retval to retval%zu", function,
                          parameters->count);
    if (returns && parameters->count)
        return why_set_at(why, -EINVAL, root->at, "a return probe has only retval");
    if (returns)
        return why_set_at(why, -EINVAL, root->at, "%s returns no value to record", function);
    why_set_at(why, 0, root->at, "%s has no argument \"%s\"", function, root->name);
    nearest_suggest(&nearest, why);
    return -ENOENT;
}

static int put_request(struct typed_value value, const struct probe_request *request,
                       struct fetch_list *out, struct why *why)
{
    char rendered[FETCH_TEXT_MAX + 1];
    int result;

    memcpy(value.fetch.name, request->name, sizeof(value.fetch.name));
    for (size_t i = 1; i < request->nsteps; i++)
        if ((result = typed_value_step(&value, &request->steps[i], why)) < 0)
            return result;
    if ((result = typed_value_settle(&value, why)) < 0 ||
        (result = fetch_retype(&value.fetch, request->type, why)) < 0 ||
        (result = fetch_render(&value.fetch, rendered, why)) < 0) {
        why->at = request->steps[request->nsteps - 1].at;
        return result;
    }
    fetch_list_put(out, &value.fetch);
    return 0;
}

int parameters_put_request(const struct parameters *parameters, const char *function, bool returns,
                           const struct probe_request *request, struct fetch_list *out,
                           struct why *why)
{
    int index = find_parameter(parameters, function, returns, request->steps, why);

    return index < 0 ? index : put_request(parameters->items[index], request, out, why);
}

int prototype_values(const struct arch *arch, const struct kernel_prototype *prototype,
                     const char *function, const struct probe_text *text, struct fetch_list *out,
                     struct why *note, struct why *why)
{
    struct parameters parameters = { .count = 0 };
    int result = 0;

    out->count = 0;
    note->text[0] = '\0';
    if (text->kind->returns)
        list_return_value(prototype, &parameters);
    else
        list_arguments(arch, prototype, &parameters);
    parameters_put_defaults(&parameters, out, note);
    for (size_t i = 0; result >= 0 && i < text->nrequests; i++)
        result = parameters_put_request(&parameters, function, text->kind->returns,
                                        &text->requests[i], out, why);
    return result;
}
