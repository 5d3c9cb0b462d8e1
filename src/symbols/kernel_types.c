#include "symbols/kernel_types.h"

#include <limits.h>
#include <search.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct unit {
    struct unit *next;
    struct btf *btf;               /* NULL if it could not be loaded */
    struct hsearch_data functions; /* libbpf's own lookup is linear, too slow for a glob */
    char name[];
};

struct kernel_types {
    const char *directory;
    struct unit *units; /* modules come before the kernel, on which they depend */
};

int kernel_types_new(const char *directory, struct kernel_types **out, struct why *why)
{
    struct kernel_types *types = calloc(1, sizeof(*types));
    if (!types)
        return why_no_memory(why);
    types->directory = directory;
    *out = types;
    return 0;
}

void kernel_types_free(struct kernel_types *types)
{
    while (types && types->units) {
        struct unit *unit = types->units;
        types->units = unit->next;
        hdestroy_r(&unit->functions);
        btf__free(unit->btf);
        free(unit);
    }
    free(types);
}

static bool index_functions(struct unit *unit, const struct btf *base)
{
    __u32 first = base ? btf__type_cnt(base) : 1, end = btf__type_cnt(unit->btf);
    size_t count = 0;
    ENTRY *slot;

    for (__u32 id = first; id < end; id++)
        count += btf_is_func(btf__type_by_id(unit->btf, id));
    if (!hcreate_r(count + count / 2, &unit->functions))
        return false;
    for (__u32 id = first; id < end; id++) {
        const struct btf_type *type = btf__type_by_id(unit->btf, id);
        ENTRY entry = { (char *)btf__name_by_offset(unit->btf, type->name_off),
                        (void *)(uintptr_t)id };
        if (btf_is_func(type) && entry.key)
            hsearch_r(entry, ENTER, &slot, &unit->functions);
    }
    return true;
}

static struct unit *load(struct kernel_types *types, const char *name, struct btf *base)
{
    char path[PATH_MAX];
    struct unit *unit;

    for (unit = types->units; unit; unit = unit->next)
        if (strcmp(unit->name, name) == 0)
            return unit->btf ? unit : NULL;
    if (!(unit = calloc(1, sizeof(*unit) + strlen(name) + 1)))
        return NULL;
    memcpy(unit->name, name, strlen(name) + 1);
    unit->next = types->units;
    types->units = unit;

    snprintf(path, sizeof(path), "%s/%s", types->directory, name);
    if (access(path, R_OK) == 0)
        unit->btf = btf__parse_raw_split(path, base);
    if (unit->btf && !index_functions(unit, base)) {
        btf__free(unit->btf);
        unit->btf = NULL;
    }
    return unit->btf ? unit : NULL;
}

const char *kernel_types_prototype(struct kernel_types *types, const char *module,
                                   const char *function, struct kernel_prototype *out)
{
    ENTRY *slot;

    struct unit *unit = load(types, "vmlinux", NULL);
    if (!unit)
        return "this kernel has no BTF that can be read (CONFIG_DEBUG_INFO_BTF)";
    if (*module && !(unit = load(types, module, unit->btf)))
        return "the module has no BTF that can be read (CONFIG_DEBUG_INFO_BTF_MODULES)";
    if (!hsearch_r((ENTRY){ .key = (char *)function }, FIND, &slot, &unit->functions))
        return "BTF does not describe the function";
    out->btf = unit->btf;
    out->function_id = (__u32)(uintptr_t)slot->data;
    out->type = btf__type_by_id(unit->btf, btf__type_by_id(unit->btf, out->function_id)->type);
    return NULL;
}
