/* dynamic_remote.c - resolves the probes of a user's file in a confined child, and brings them
 * back.  Each crosses as its facts and then its texts, each with a NUL. */
#include "base/array.h"
#include "source/dynamic/user_values.h"
#include "symbols/confined.h"
#include "symbols/debug_file.h"

#include <errno.h>
#include <stddef.h>
#include <unistd.h>

/* All that a place and its values are made of. */
#define SITE_CHARACTERS SPEC_NAME_CHARACTERS " \n:=%$@+-()[]/\\"

/* The members of a probe that are text.  An empty one arrives as NULL. */
static const size_t texts[] = {
    offsetof(struct dynamic_probe, name),     offsetof(struct dynamic_probe, function),
    offsetof(struct dynamic_probe, key),      offsetof(struct dynamic_probe, fields),
    offsetof(struct dynamic_probe, notes),    offsetof(struct dynamic_probe, jumps),
    offsetof(struct dynamic_probe, left_out), offsetof(struct dynamic_probe, names),
};

struct request {
    bool listing, skips_dwarf;
    char text[];
};

static char **text_of(struct dynamic_probe *probe, size_t index)
{
    return (char **)((char *)probe + texts[index]);
}

static int send_probe(void *reply, struct dynamic_probe *probe, struct why *why)
{
    (void)why;
    fwrite(&probe->facts, sizeof(probe->facts), 1, reply);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        const char *text = *text_of(probe, i) ? *text_of(probe, i) : "";
        fwrite(text, strlen(text) + 1, 1, reply);
    }
    dynamic_probe_free(probe);
    return 0;
}

/* This runs in the child. */
static int resolve(const void *input, size_t size, int fd, FILE *reply, struct why *why)
{
    const struct request *request = input;
    struct resolution resolution = { .arch = arch_native(),
                                     .listing = request->listing,
                                     .skips_dwarf = request->skips_dwarf,
                                     .found = send_probe,
                                     .context = reply };
    struct probe_text *text;

    (void)size;
    int result = probe_text_parse(request->text, &text, why);
    if (result < 0)
        return result;
    resolution.text = text;
    result = probe_file_new(fd, &resolution.file, why)
                 ?: elf_file_new(fd, text->path.pattern.text, 0, &resolution.elf, why);
    if (result < 0)
        why->at = text->path.at;
    else if (text->kind->family == PROBE_MARKER)
        result = usdt_resolve(&resolution, why);
    else
        result = uprobe_resolve(&resolution, why);
    return result; /* the child ends here, which frees the rest sooner than we could */
}

/* Its sites are written to tracefs after our own path, so each must be a place in that file. */
static bool are_sites(const char *site)
{
    if (site[strspn(site, SITE_CHARACTERS)])
        return false;
    while (strncmp(site, ":0x", 3) == 0 && strchr(site, '\n'))
        site = strchr(site, '\n') + 1;
    return !*site;
}

static bool is_sound(const struct dynamic_probe *probe)
{
    return probe->name && probe->function && probe->key &&
           probe->facts.sites_at <= strlen(probe->key) &&
           are_sites(probe->key + probe->facts.sites_at) &&
           (!probe->jumps || are_sites(probe->jumps));
}

static int receive_probe(const struct resolution *resolution, const char **at, const char *end,
                         struct why *why)
{
    struct dynamic_probe *probe = dynamic_probe_blank(resolution);
    bool whole = (size_t)(end - *at) > sizeof(probe->facts);
    int result = 0;

    if (!probe)
        return why_no_memory(why);
    if (whole) {
        memcpy(&probe->facts, *at, sizeof(probe->facts));
        *at += sizeof(probe->facts);
    }
    for (size_t i = 0; whole && i < ARRAY_COUNT(texts) && (whole = *at < end); i++) {
        if (**at && !(*text_of(probe, i) = strdup(*at)))
            result = why_no_memory(why);
        *at += strlen(*at) + 1;
    }
    if (result >= 0 && !(whole && is_sound(probe)))
        result = why_set(why, -ENOEXEC, "%s is damaged: its probes make no sense",
                         resolution->text->path.pattern.text);
    return resolution_deliver(resolution, probe, result, why);
}

int remote_resolve(const struct resolution *resolution, pid_t viewer, struct why *why)
{
    const struct probe_text *text = resolution->text;
    size_t length = strlen(text->source) + 1;
    struct request *request = malloc(sizeof(*request) + length);
    struct confined_reply reply;
    struct debug_owner owner;

    if (!request)
        return why_no_memory(why);
    *request = (struct request){ .listing = resolution->listing };
    memcpy(request->text, text->source, length);
    debug_owner_of(resolution->file->fd, viewer, &owner);
    struct confined_call call = { .run = resolve,
                                  .input = request,
                                  .size = sizeof(*request) + length,
                                  .fd = resolution->file->fd,
                                  .subject = text->path.pattern.text,
                                  .answer = debug_file_answer,
                                  .context = &owner };
    int result = confined_call(NULL, &call, &reply, why);
    if (reply.is_lost && reply.step == USER_VALUES_STEP_DWARF) {
        request->skips_dwarf = true;
        free(reply.bytes);
        result = confined_call(NULL, &call, &reply, why);
    }
    if (result < 0 && (reply.is_lost || why->at < WHY_NOWHERE || why->at >= (int)length))
        why->at = text->path.at;
    for (const char *at = reply.bytes; result >= 0 && at < reply.bytes + reply.size;)
        result = receive_probe(resolution, &at, reply.bytes + reply.size, why);
    free(reply.bytes);
    free(request);
    return result;
}
