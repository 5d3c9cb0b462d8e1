#include "source/dynamic/user_sites.h"

#include "schema/user_frame.h"
#include "symbols/code/sites.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>

#define GO_STACK_TOP_AT 8 /* in the runtime's struct g */

struct placing {
    const struct resolution *resolution;
    struct dynamic_probe *probe;
    struct fetch_list values;
};

/* These make a system call from the return probe, for which a seccomp filter kills the process. */
static bool kernel_returns_by_system_call(void)
{
    struct utsname system;
    unsigned long parts[3] = { 0 };
    char *at = uname(&system) == 0 ? system.release : "";

    for (size_t i = 0; i < 3 && *at; i++, at += *at == '.')
        parts[i] = strtoul(at, &at, 10);
    return parts[0] == 6 && (parts[1] == 11 || (parts[1] == 12 && parts[2] < 14) ||
                             (parts[1] == 13 && parts[2] < 3));
}

void user_sites_choose(struct program *program, struct dynamic_probe *probe,
                       const struct user_function *functions, size_t count)
{
    struct exits exits;

    probe->facts.is_go = program_is_go(program, functions->symbol->address);
    probe->facts.probes_exits = probe->kind->of_callee;
    if (!probe->kind->returns || probe->kind->of_callee)
        return;
    probe->facts.probes_exits = kernel_returns_by_system_call();
    for (size_t i = 0; i < count && !probe->facts.probes_exits; i++)
        probe->facts.probes_exits =
            !sites_can_replace_return(program, functions[i].symbol->address);
    for (size_t i = 0; i < count && probe->facts.probes_exits; i++) {
        sites_exits(program, functions[i].symbol->address, &exits);
        for (size_t j = 0; j < exits.count; j++)
            probe->facts.jumps_out |= exits.items[j].kind != EXIT_OWN;
    }
}

static void put_word(struct fetch_list *values, const char *name, const char *base, int64_t offset)
{
    struct fetch value = { .type = { FETCH_HEX, 8 }, .in_memory = offset >= 0 };

    snprintf(value.name, sizeof(value.name), "%s", name);
    snprintf(value.base, sizeof(value.base), "%s", base);
    value.offset = value.in_memory ? offset : 0;
    fetch_list_put(values, &value);
}

static void put_frame(struct placing *placing)
{
    const struct arch *arch = placing->resolution->arch;
    const struct dynamic_probe *probe = placing->probe;
    bool popped = probe->kind->returns && !probe->facts.probes_exits;

    put_word(&placing->values, popped ? USER_FRAME_POPPED : USER_FRAME_SP, "%sp", -1);
    if (probe->facts.is_go) {
        put_word(&placing->values, USER_FRAME_GOROUTINE, arch->goroutine, -1);
        put_word(&placing->values, USER_FRAME_TOP, arch->goroutine, GO_STACK_TOP_AT);
    }
}

/* Its sites are of several kinds, and those on jumps make records that must look like the rest. */
static void put_site(const struct placing *placing, enum call_site site, struct fetch_list *values)
{
    const struct arch *arch = placing->resolution->arch;
    bool has_returned = site == CALL_SITE_AFTER_JUMP;
    char number[8];

    values->count = 0;
    if (!has_returned)
        put_word(values, USER_FRAME_PAD, "\\0", -1);
    for (size_t i = 0; i < placing->values.count; i++)
        fetch_list_put(values, &placing->values.items[i]);
    snprintf(number, sizeof(number), "\\%d", site);
    put_word(values, USER_FRAME_SITE, number, -1);
    put_word(values, USER_FRAME_CALLER, has_returned ? arch->program_counter : arch->return_address,
             -1);
}

/* Functions that share a name can share a return too. */
static bool has_place(const char *sites, const char *place)
{
    size_t length = strlen(place);

    for (; sites && *sites; sites = strchr(sites, '\n') + 1)
        if (strncmp(sites, place, length) == 0 && strchr(" \n", sites[length]))
            return true;
    return false;
}

static int add_site(struct placing *placing, uint64_t address, enum call_site site, struct why *why)
{
    struct dynamic_probe *probe = placing->probe;
    struct fetch_list values = placing->values;
    char place[32];
    uint64_t offset;

    if (!elf_file_offset_of(placing->resolution->elf, address, &offset))
        return why_set(why, -ENOEXEC, "some code of %s is not in the file", probe->name);
    snprintf(place, sizeof(place), ":0x%" PRIx64, offset);
    if (probe->facts.jumps_out)
        put_site(placing, site, &values);
    if (site == CALL_SITE_AFTER_JUMP)
        return has_place(probe->jumps, place)
                   ? 0
                   : dynamic_probe_add_line(&probe->jumps, place, &values, why);
    if (has_place(probe->key + probe->facts.sites_at, place))
        return 0;
    return dynamic_probe_add_site(probe, place, &values, why);
}

static const char *judge_exits(const struct exits *exits, uint64_t entry)
{
    size_t seen = 0;

    for (size_t i = 0; i < exits->count; i++) {
        seen += exits->items[i].kind != EXIT_UNSEEN;
        if (exits->items[i].address == entry && exits->items[i].kind < EXIT_HARMLESS)
            return "it returns at its first instruction";
    }
    if (seen)
        return NULL;
    if (!exits->count)
        return "it never returns";
    return "it ends by jumping to code in another file or through a pointer, and the kernel's "
           "return probe could crash the program there; probe the function that it jumps to";
}

static int add_exits(struct placing *placing, const struct exits *exits, struct why *why)
{
    static const enum call_site sites[] = { [EXIT_OWN] = CALL_SITE_RETURN,
                                            [EXIT_SHARED] = CALL_SITE_SHARED_RETURN,
                                            [EXIT_HARMLESS] = CALL_SITE_AFTER_JUMP,
                                            [EXIT_UNSEEN] = CALL_SITE_UNSEEN_RETURN };
    int result = 0;

    for (size_t i = 0; result >= 0 && i < exits->count; i++)
        result = add_site(placing, exits->items[i].address, sites[exits->items[i].kind], why);
    return result;
}

int user_sites_add(const struct resolution *resolution, struct program *program,
                   struct dynamic_probe *probe, const struct user_function *function,
                   const struct fetch_list *values, struct why *why)
{
    struct placing placing = { resolution, probe, *values };
    uint64_t start = function->symbol->address, entry = start;
    bool probes_exits = probe->facts.probes_exits;
    bool probes_entry = !probes_exits || probe->facts.jumps_out;
    const char *refusal = probes_entry ? sites_entry(program, start, &entry) : NULL;
    struct exits exits = { .count = 0 };

    if (!refusal && !probe->kind->returns && sites_entry_repeats(program, start, entry))
        refusal = "a loop starts at its first instruction, so each round would look like a call; "
                  "probe its return with uretprobe";
    if (!refusal && probes_exits)
        refusal =
            (probe->kind->of_callee ? sites_after_last_calls : sites_exits)(program, start, &exits);
    for (size_t i = 0; i < exits.count; i++)
        if (exits.items[i].kind == EXIT_HARMLESS && kernel_returns_by_system_call())
            exits.items[i].kind = EXIT_UNSEEN;
    if (!refusal && probes_exits)
        refusal = judge_exits(&exits, probes_entry ? entry : 0);
    if (refusal)
        return why_set(why, USER_SITES_REFUSED, "%s in %s cannot be probed because %s",
                       function->name, elf_file_name(resolution->elf), refusal);
    if (!probe->kind->counts)
        put_frame(&placing);
    int result = probes_entry ? add_site(&placing, entry, CALL_SITE_ENTRY, why) : 0;
    return result < 0 ? result : add_exits(&placing, &exits, why);
}
