/* usdt.c - probes on SDT markers.
 * The kernel wants the same types at every site of an event, and cannot extend a sign.  So a
 * marker whose sites disagree becomes a probe for each set of types, all with the same name. */
#include "base/array.h"
#include "base/nearest.h"
#include "source/dynamic/dynamic_probe.h"
#include "source/dynamic/sdt.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define SITES_MAX 4096 /* of one marker */

struct site {
    struct sdt_note note;
    uint64_t offset, semaphore_offset;
    bool placed; /* in a probe */
};

struct sites {
    struct site *items;
    size_t count;
};

struct marker {
    const struct resolution *resolution;
    struct site *sites;
    size_t nsites;
    unsigned narguments; /* the most that any site has */
    /* An argument is left out at every site if one cannot read it, or a filter would miss some. */
    char unsupported[FETCH_ARGUMENTS_MAX][SDT_OPERAND_MAX + 128];
};

static const char *find_variable(struct elf_file *elf, const char *name, uint64_t *address)
{
    const struct elf_symbol *symbols;
    struct why ignored;
    size_t count;

    *address = 0;
    if (elf_file_symbols(elf, &symbols, &count, &ignored) < 0)
        return "the file's symbols cannot be loaded";
    for (size_t i = 0; i < count; i++) {
        if (strcmp(symbols[i].name, name) != 0)
            continue;
        if (*address && *address != symbols[i].address)
            return "several variables have that name";
        *address = symbols[i].address;
    }
    return *address ? NULL : "the file has no such symbol; it may be stripped";
}

/* A variable is read by its distance from the site.  The kernel has "@+N" for this, but some of its
 * releases, such as Debian's 6.1.0-50, give a wrong value for that. */
static bool next_argument(const struct resolution *resolution, const struct site *site,
                          const char **operands, struct sdt_operand *operand)
{
    struct fetch *fetch = &operand->fetch;
    uint64_t address;

    if (!sdt_next_operand(resolution->arch, operands, operand))
        return false;
    if (operand->unsupported || !*operand->symbol)
        return true;
    operand->unsupported = find_variable(resolution->elf, operand->symbol, &address);
    snprintf(fetch->base, sizeof(fetch->base), "%s", resolution->arch->program_counter);
    fetch->offset += (int64_t)(address - site->note.address);
    fetch->in_memory = true;
    return true;
}

static void survey(struct marker *marker)
{
    struct sdt_operand operand;

    for (const struct site *site = marker->sites; site < marker->sites + marker->nsites; site++) {
        const char *operands = site->note.operands;
        unsigned i = 0;
        for (; i < FETCH_ARGUMENTS_MAX &&
               next_argument(marker->resolution, site, &operands, &operand);
             i++)
            if (operand.unsupported)
                snprintf(marker->unsupported[i], sizeof(marker->unsupported[i]),
                         "arg%u (%s) is unsupported: %s", i + 1, operand.text, operand.unsupported);
        if (i > marker->narguments)
            marker->narguments = i;
    }
}

static int check_request(const struct marker *marker, const struct probe_request *request,
                         struct why *why)
{
    const struct probe_step *root = &request->steps[0];
    const char *name = marker->sites->note.name;
    unsigned number = fetch_argument_number(root->name);

    if (!marker->narguments)
        return why_set_at(why, -EINVAL, root->at, "%s has no arguments", name);
    if (!number || number > marker->narguments)
        return why_set_at(why, -EINVAL, root->at, "%s has no \"%s\"; it has arg1 to arg%u", name,
                          root->name, marker->narguments);
    if (*marker->unsupported[number - 1])
        return why_set_at(why, -ENOTSUP, root->at, "%s: %s", name, marker->unsupported[number - 1]);
    if (request->nsteps > 1)
        return why_set_at(why, -EINVAL, request->steps[1].at,
                          "members are unknown, as markers do not give their types");
    return 0;
}

static int site_values(const struct marker *marker, const struct site *site, struct fetch_list *out,
                       struct why *why)
{
    const struct probe_text *text = marker->resolution->text;
    const char *operands = site->note.operands;
    struct fetch arguments[FETCH_ARGUMENTS_MAX];
    struct sdt_operand operand;
    unsigned count = 0;

    out->count = 0;
    for (; count < FETCH_ARGUMENTS_MAX &&
           next_argument(marker->resolution, site, &operands, &operand);
         count++) {
        arguments[count] = operand.fetch;
        fetch_name_argument(&arguments[count], count + 1);
        if (!text->has_list && !*marker->unsupported[count])
            fetch_list_put(out, &arguments[count]);
    }
    for (const struct probe_request *request = text->requests;
         request < text->requests + text->nrequests; request++) {
        unsigned index = fetch_argument_number(request->steps[0].name) - 1;
        if (index >= count)
            continue;
        struct fetch value = arguments[index];
        memcpy(value.name, request->name, sizeof(value.name));
        if (fetch_retype(&value, request->type, why) < 0) {
            why->at = request->steps[0].at;
            return -EINVAL;
        }
        fetch_list_put(out, &value);
    }
    return fetch_list_guard_user(out, why);
}

/* Adds each site, from first on, whose fields are those of first. */
static int add_sites(const struct marker *marker, struct site *first, struct dynamic_probe *probe,
                     struct why *why)
{
    struct fetch_list model, values;
    char place[64];

    int result = site_values(marker, first, &model, why);
    for (struct site *site = first; result >= 0 && site < marker->sites + marker->nsites; site++) {
        if (site->placed || (result = site_values(marker, site, &values, why)) < 0 ||
            !fetch_lists_agree(&model, &values))
            continue;
        int length = snprintf(place, sizeof(place), ":0x%" PRIx64, site->offset);
        if (site->note.semaphore)
            snprintf(place + length, sizeof(place) - length, "(0x%" PRIx64 ")",
                     site->semaphore_offset);
        result = dynamic_probe_add_site(probe, place, &values, why);
        site->placed = true;
    }
    return result;
}

static int deliver_variant(const struct marker *marker, struct site *first, struct why *why)
{
    struct dynamic_probe *probe = NULL;

    int result =
        dynamic_probe_new(marker->resolution, first->note.provider, first->note.name, &probe, why);
    if (result >= 0)
        result = add_sites(marker, first, probe, why);
    for (unsigned i = 0; result >= 0 && i < marker->narguments; i++)
        if (*marker->unsupported[i])
            result = dynamic_probe_note(probe, why, "%s", marker->unsupported[i]);
    if (result >= 0 && first != marker->sites)
        result =
            dynamic_probe_note(probe, why, "these sites differ in type from the marker's others");
    return resolution_deliver(marker->resolution, probe, result, why);
}

static int deliver_marker(const struct resolution *resolution, struct site *sites, size_t count,
                          struct why *why)
{
    struct marker marker = { .resolution = resolution, .sites = sites, .nsites = count };
    const struct probe_text *text = resolution->text;
    int result = 0;

    if (count > SITES_MAX)
        return why_set(why, -E2BIG, "%s has %zu sites and the limit is %d", sites->note.name, count,
                       SITES_MAX);
    survey(&marker);
    for (size_t i = 0; result >= 0 && i < text->nrequests; i++)
        result = check_request(&marker, &text->requests[i], why);
    /* Where a linker folds identical functions, several notes describe one site. */
    for (size_t i = 1; i < count; i++)
        sites[i].placed = sites[i].offset == sites[i - 1].offset;
    for (size_t i = 0; result >= 0 && i < count; i++)
        if (!sites[i].placed)
            result = deliver_variant(&marker, &sites[i], why);
    return result;
}

/* prelink moves a file's sections without changing its notes; .stapsdt.base shows how far. */
static int keep_site(const struct elf_file *elf, const struct sdt_note *note, struct sites *sites,
                     struct why *why)
{
    struct site site = { .note = *note };
    struct elf_section base;

    if (!note->address)
        return 0; /* the linker discarded its function */
    if (note->base && elf_file_section(elf, ".stapsdt.base", &base)) {
        site.note.address += base.address - note->base;
        site.note.semaphore += note->semaphore ? base.address - note->base : 0;
    }
    if (!elf_file_offset_of(elf, site.note.address, &site.offset) ||
        (note->semaphore && !elf_file_offset_of(elf, site.note.semaphore, &site.semaphore_offset)))
        return why_set(why, -ENOEXEC, "the marker %s, or its semaphore, lies outside %s",
                       note->name, elf_file_name(elf));
    struct site *items = grow(sites->items, sites->count, sizeof(site));
    if (!items)
        return why_no_memory(why);
    sites->items = items;
    items[sites->count++] = site;
    return 0;
}

static int refuse_unknown(const struct resolution *resolution, const struct elf_section *notes,
                          struct why *why)
{
    const struct probe_text *text = resolution->text;
    struct nearest names, providers;
    struct sdt_note note;
    bool provider_seen = false;

    nearest_init(&names, text->name.pattern.text);
    nearest_init(&providers, text->scope.pattern.text);
    for (size_t at = 0; sdt_next_note(notes->bytes, notes->size, &at, &note) > 0;) {
        nearest_offer(&providers, note.provider);
        if (wildcard_matches(text->scope.pattern, note.provider)) {
            provider_seen = true;
            nearest_offer(&names, note.name);
        }
    }
    const struct probe_word *wrong = provider_seen ? &text->name : &text->scope;
    why_set_at(why, 0, wrong->at, "%s has no %s \"%s\"", elf_file_name(resolution->elf),
               provider_seen ? "marker" : "provider", wrong->pattern.text);
    nearest_suggest(provider_seen ? &names : &providers, why);
    return -ENOENT;
}

static int find_sites(const struct resolution *resolution, struct sites *sites, struct why *why)
{
    const struct probe_text *text = resolution->text;
    const char *file = elf_file_name(resolution->elf);
    struct elf_section notes;
    struct sdt_note note;
    int result;

    if (!elf_file_section(resolution->elf, ".note.stapsdt", &notes) || !notes.size)
        return why_set_at(why, -ENOENT, text->path.at, "%s has no USDT markers", file);
    for (size_t at = 0; (result = sdt_next_note(notes.bytes, notes.size, &at, &note)) > 0;)
        if (wildcard_matches(text->scope.pattern, note.provider) &&
            wildcard_matches(text->name.pattern, note.name) &&
            (result = keep_site(resolution->elf, &note, sites, why)) < 0)
            return result;
    if (result < 0)
        return why_set_at(why, result, text->path.at, "the marker notes of %s are damaged", file);
    return sites->count ? 0 : refuse_unknown(resolution, &notes, why);
}

static int by_marker(const struct site *a, const struct site *b)
{
    int order = strcmp(a->note.provider, b->note.provider);

    return order ? order : strcmp(a->note.name, b->note.name);
}

static int by_marker_and_offset(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    int order = by_marker(a, b);

    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

static size_t sites_of_marker(const struct sites *sites, size_t first)
{
    size_t end = first + 1;

    while (end < sites->count && by_marker(&sites->items[first], &sites->items[end]) == 0)
        end++;
    return end - first;
}

int usdt_resolve(const struct resolution *resolution, struct why *why)
{
    struct sites sites = { 0 };
    size_t markers = 0;

    int result = find_sites(resolution, &sites, why);
    if (sites.count)
        qsort(sites.items, sites.count, sizeof(*sites.items), by_marker_and_offset);
    for (size_t i = 0; i < sites.count; i += sites_of_marker(&sites, i))
        markers++;
    if (result >= 0)
        result = resolution_check_count(resolution, markers, why);
    for (size_t i = 0, count; result >= 0 && i < sites.count; i += count) {
        count = sites_of_marker(&sites, i);
        result = deliver_marker(resolution, &sites.items[i], count, why);
    }
    free(sites.items);
    return result;
}
