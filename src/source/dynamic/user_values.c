#include "source/dynamic/user_values.h"

#include "schema/format/format_probe.h"
#include "source/dynamic/dwarf_prototype.h"
#include "symbols/confined.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/go_table.h"

#include <errno.h>

struct subject {
    struct resolution resolution; /* with the function's own convention */
    const char *name;
    struct dwarf_function function;
    struct dwarf_types *types;
    struct parameters parameters;
    const char *untyped;  /* why there are no parameters, or NULL */
    const char *unplaced; /* why even arg1 and retval mean nothing, or NULL */
};

static void load_dwarf(struct user_values *values)
{
    const char *damage = "it crashed or stalled the process that was reading it";
    Dwarf *dwarf =
        values->resolution->skips_dwarf ? NULL : elf_file_dwarf(values->resolution->elf, &damage);

    values->lack = "the file has no DWARF";
    values->info = dwarf ? debug_info_new(dwarf) : NULL;
    if (damage) {
        snprintf(values->damage, sizeof(values->damage), "the file's DWARF is damaged (%s)",
                 damage);
        values->lack = values->damage;
    }
}

static const char *find_die(struct user_values *values, struct dwarf_function *function)
{
    if (!values->lack)
        load_dwarf(values);
    if (!values->info)
        return values->lack;
    if (debug_info_function(values->info, function->entry, &function->die))
        return NULL;
    if (!debug_info_damage(values->info))
        return "the file's DWARF does not describe the function";
    snprintf(values->damage, sizeof(values->damage), "the file's DWARF is damaged (%s)",
             debug_info_damage(values->info));
    return values->damage;
}

static const char *find_parameters(struct user_values *values, struct subject *subject)
{
    const struct probe_text *text = values->resolution->text;
    bool is_deep = false;

    for (size_t i = 0; i < text->nrequests; i++)
        is_deep |= text->requests[i].nsteps > 1;
    const char *lack = find_die(values, &subject->function);
    if (lack)
        return lack;
    if (!(subject->types = dwarf_types_new(is_deep)))
        return "there is no memory for its types";
    return dwarf_prototype(&subject->function, text->kind->returns, subject->types,
                           &subject->parameters);
}

void user_values_clear(struct user_values *values)
{
    debug_info_free(values->info);
}

static void choose_convention(const struct user_function *function, struct subject *subject)
{
    struct elf_file *elf = subject->resolution.elf;
    const char *suffix = function->is_copy ? demangle_suffix(function->symbol->name) : "";
    bool is_go = elf_file_is_go(elf, function->symbol->address);
    const struct go_table *table = elf_file_go_table(elf);
    struct go_function record;

    if (is_go)
        subject->resolution.arch = subject->resolution.arch->go;
    subject->function = (struct dwarf_function){
        .entry = function->symbol->address,
        .arch = subject->resolution.arch,
        .is_go = is_go,
        .is_rearranged =
            strstr(suffix, ".isra") || strstr(suffix, ".constprop") || strstr(suffix, ".part"),
    };
    if (is_go && table && go_table_function_at(table, function->symbol->address, &record))
        subject->function.go_argument_bytes = go_function_argument_bytes(table, &record);
    /* Whoever names such a copy in full may know its registers. */
    if (subject->function.is_rearranged && !*demangle_suffix(function->name))
        subject->unplaced = "the optimiser has rearranged the arguments of a copy of it";
    if (is_go && (!table || strstr(function->symbol->name, ".abi0")))
        subject->untyped = subject->unplaced = "it does not follow the convention of Go 1.18";
}

/* argN is a register or a word of the stack, whatever DWARF may say, and so is a retval that is
 * given a type of integer. */
static bool is_raw(const struct subject *subject, const struct probe_request *request)
{
    if (request->nsteps > 1 || subject->unplaced)
        return false;
    if (!subject->resolution.text->kind->returns)
        return fetch_argument_number(request->steps->name);
    return strcmp(request->steps->name, "retval") == 0 && request->type.form != FETCH_NONE &&
           request->type.form != FETCH_STRING;
}

static bool needs_types(const struct subject *subject)
{
    const struct probe_text *text = subject->resolution.text;
    bool needs = !text->has_list;

    for (size_t i = 0; i < text->nrequests; i++)
        needs |= !is_raw(subject, &text->requests[i]);
    return needs && !subject->untyped;
}

/* As it is without DWARF, so that "retval == -1" and "retval == 0" hold either way. */
static void keep_pointers_as_numbers(const struct parameters *results, struct fetch *fetch)
{
    if (results->count && btf_is_ptr(typed_value_type(results->items)) && !*fetch->length)
        fetch->type.form = FETCH_SIGNED;
}

/* The fields that there would be without DWARF stay, hidden, for predicates and for select. */
static void put_hidden(struct fetch_list *out, struct fetch raw)
{
    char name[sizeof(raw.name)];

    for (size_t i = 0; i < out->count; i++)
        if (strcmp(out->items[i].name, raw.name) == 0)
            return;
    memcpy(name, raw.name, sizeof(name));
    snprintf(raw.name, sizeof(raw.name), FORMAT_PROBE_ALIAS "%.8s", name);
    fetch_list_put(out, &raw);
}

static int put_defaults(const struct subject *subject, struct fetch_list *out, struct why *note,
                        struct why *why)
{
    struct fetch_list raw = { .count = 0 };
    int result =
        subject->unplaced ? 0 : resolution_untyped_values(&subject->resolution, "", &raw, why);

    if (subject->untyped) {
        *out = raw;
        why_set(note, 0, "the values have no types, as %s", subject->untyped);
        if (subject->unplaced)
            why_set(note, 0, "there are no values, as %s", subject->unplaced);
        return result;
    }
    parameters_put_defaults(&subject->parameters, out, note);
    if (subject->resolution.text->kind->returns && out->count)
        keep_pointers_as_numbers(&subject->parameters, out->items);
    for (size_t i = 0; i < raw.count; i++)
        put_hidden(out, raw.items[i]);
    return result;
}

/* In Go the next register has the string's length. */
static int put_raw(const struct subject *subject, const struct probe_request *request,
                   struct fetch_list *out, struct why *why)
{
    const struct resolution *resolution = &subject->resolution;
    unsigned number =
        resolution->text->kind->returns ? 1 : fetch_argument_number(request->steps->name);
    struct fetch value, length = fetch_slot(resolution->arch, number);

    int result = resolution_untyped_value(resolution, request, subject->untyped, &value, why);
    if (result < 0)
        return result;
    if (subject->function.is_go && value.type.form == FETCH_STRING)
        fetch_count_by(&value, &length);
    fetch_list_put(out, &value);
    return 0;
}

static int put_request(const struct subject *subject, const struct probe_request *request,
                       struct fetch_list *out, struct why *why)
{
    bool returns = subject->resolution.text->kind->returns;
    bool is_plain_result = returns && request->nsteps == 1;

    if (subject->untyped && subject->unplaced)
        return why_set(why, -ENOTSUP, "the values of %s cannot be read, as %s", subject->name,
                       subject->unplaced);
    if (subject->untyped || is_raw(subject, request) ||
        (is_plain_result && !subject->parameters.count))
        return put_raw(subject, request, out, why);
    int result =
        parameters_put_request(&subject->parameters, subject->name, returns, request, out, why);
    if (result >= 0 && is_plain_result && request->type.form == FETCH_NONE &&
        strcmp(request->steps->name, "retval") == 0)
        keep_pointers_as_numbers(&subject->parameters, &out->items[out->count - 1]);
    return result;
}

int user_values_of(struct user_values *values, const struct user_function *function,
                   struct fetch_list *out, struct why *note, struct why *why)
{
    const struct probe_text *text = values->resolution->text;
    struct subject subject = { .resolution = *values->resolution, .name = function->name };
    int result = 0;

    out->count = 0;
    note->text[0] = '\0';
    if (text->kind->counts)
        return 0;
    choose_convention(function, &subject);
    if (text->kind->of_callee)
        subject.untyped = "they come from another function";
    confined_step(USER_VALUES_STEP_DWARF);
    if (needs_types(&subject))
        subject.untyped = find_parameters(values, &subject);
    if (!text->has_list)
        result = put_defaults(&subject, out, note, why);
    for (size_t i = 0; result >= 0 && i < text->nrequests; i++)
        result = put_request(&subject, &text->requests[i], out, why);
    confined_step(0);
    dwarf_types_free(subject.types);
    return result < 0 ? result : fetch_list_guard_user(out, why);
}
