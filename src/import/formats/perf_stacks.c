/* perf_stacks.c - an event with a stack is its own bytes; the kernel's addresses, the user's, the
 * registers and the copy of the stack; and then a trailer. */
#include "import/formats/perf_stacks.h"

#include "import/formats/perf_namer.h"
#include "import/lines.h"
#include "libpcp_event/seeded_hash.h"
#include "schema/frame.h"

#include <linux/perf_event.h>
#include <sys/param.h>
#include <sys/utsname.h>

#define RECENT_SLOTS 16384
#define RECORD_BUILD_ID 67
#define MISC_BUILD_ID_SIZE (1 << 15)
#define MISC_MMAP_BUILD_ID (1 << 14)
#define WORD sizeof(uint64_t)

struct trailer {
    uint64_t nsec; /* on the recording's clock */
    uint32_t nkernel, nuser, nregisters, copy_size, is_sample;
};

struct perf_stacks {
    struct perf_namer namer;
    bool is_our_machine;
    struct output text;
    struct {
        uint64_t hash;
        char *text;
    } recent[RECENT_SLOTS];
    uint64_t words[IMPORT_EVENT_MAX / WORD];
    char data[IMPORT_EVENT_MAX];
};

static void perf_stacks_free(void *object)
{
    struct perf_stacks *stacks = object;

    perf_namer_clear(&stacks->namer);
    for (size_t i = 0; i < RECENT_SLOTS; i++)
        free(stacks->recent[i].text);
    free(stacks->text.text);
    free(stacks);
}

struct perf_stacks *perf_stacks_new(struct import_file *file)
{
    struct perf_stacks *stacks = calloc(1, sizeof(*stacks));

    if (stacks) {
        stacks->namer.file = file;
        stacks->namer.recorded = import_mtime(file);
        import_keep(file, stacks, perf_stacks_free);
    }
    return stacks;
}

void perf_stacks_learn_fact(struct perf_stacks *stacks, enum perf_fact fact, struct bytes text)
{
    const char *recorded = bytes_string(&text);
    struct utsname ours;

    if (uname(&ours) < 0)
        return;
    if (fact == PERF_HOST)
        stacks->namer.is_our_host = strcmp(recorded, ours.nodename) == 0;
    else if (fact == PERF_RELEASE)
        stacks->namer.is_our_release = strcmp(recorded, ours.release) == 0;
    else
        stacks->is_our_machine = strcmp(recorded, ours.machine) == 0;
}

static struct perf_file *find_file(struct perf_stacks *stacks, const char *path, const char *id,
                                   size_t size)
{
    struct perf_file *file = perf_maps_file(&stacks->namer.maps, path);

    if (file && id && size > 0 && size <= PERF_BUILD_ID_MAX)
        memcpy(file->build_id, id, file->build_id_size = size);
    return file;
}

static bool learn_build_id(struct perf_stacks *stacks, uint16_t misc, struct bytes body)
{
    bytes_u32(&body);
    const char *id = bytes_take(&body, PERF_BUILD_ID_MAX), *size = bytes_take(&body, 4);

    return !size || find_file(stacks, bytes_string(&body), id,
                              misc & MISC_BUILD_ID_SIZE ? (uint8_t)*size : PERF_BUILD_ID_MAX);
}

/* The kernel's own has a symbol after its name, and that symbol's address for an offset. */
static bool learn_mapping(struct perf_stacks *stacks, bool is_long, uint16_t misc, uint64_t nsec,
                          struct bytes body)
{
    struct perf_mapping mapping;
    int pid = (int)bytes_u32(&body);

    bytes_u32(&body);
    mapping.start = bytes_u64(&body);
    mapping.size = bytes_u64(&body);
    mapping.offset = bytes_u64(&body);
    struct bytes more = bytes_part(&body, is_long ? 4 * WORD : 0);
    size_t size = misc & MISC_MMAP_BUILD_ID ? bytes_u8(&more) : 0;
    const char *id = size ? more.at + 3 : NULL;
    struct text path = text_from(bytes_string(&body));
    if (body.failed || (pid >= 0 && misc & PERF_RECORD_MISC_MMAP_DATA))
        return true;
    if (text_skip(&path, PERF_KERNEL)) {
        text_copy(stacks->namer.anchor, sizeof(stacks->namer.anchor), path);
        stacks->namer.anchor_address = mapping.offset;
        return find_file(stacks, PERF_KERNEL, id, size);
    }
    return pid < 0 || ((mapping.file = find_file(stacks, path.at, id, size)) &&
                       perf_maps_add(&stacks->namer.maps, pid, nsec, mapping));
}

void perf_stacks_learn(struct perf_stacks *stacks, uint32_t type, uint16_t misc, uint64_t nsec,
                       struct bytes body)
{
    struct perf_maps *maps = &stacks->namer.maps;
    struct bytes ids = body;
    int pid = (int)bytes_u32(&ids), parent = (int)bytes_u32(&ids);
    bool is_kept = true;

    if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
        is_kept = learn_mapping(stacks, type == PERF_RECORD_MMAP2, misc, nsec, body);
    else if (type == RECORD_BUILD_ID)
        is_kept = learn_build_id(stacks, misc, body);
    else if (type == PERF_RECORD_COMM && misc & PERF_RECORD_MISC_COMM_EXEC)
        is_kept = perf_maps_restart(maps, pid, nsec, -1);
    else if (type == PERF_RECORD_FORK && pid != parent && !(misc & PERF_RECORD_MISC_FORK_EXEC))
        is_kept = perf_maps_restart(maps, pid, nsec, parent);
    if (!is_kept)
        import_no_memory(stacks->namer.file);
}

/* Takes those of the chain that follow one of the kernel's marks. */
static uint32_t take_addresses(const struct perf_chain *chain, uint64_t mark, uint64_t *to)
{
    struct bytes addresses = chain->addresses;
    uint64_t context = 0;
    uint32_t count = 0;

    if (addresses.left == 0 && chain->ip && chain->is_in_kernel == (mark == PERF_CONTEXT_KERNEL))
        to[count++] = chain->ip;
    while (addresses.left > 0 && count < STACK_FRAMES_MAX) {
        uint64_t address = bytes_u64(&addresses);

        if (address >= PERF_CONTEXT_MAX)
            context = address;
        else if (context == mark)
            to[count++] = address;
    }
    return count;
}

/* Keeps those that unwinding uses, if the recording has them all. */
static uint32_t take_registers(const struct perf_chain *chain, uint64_t *to)
{
    struct bytes registers = chain->registers;
    uint32_t count = 0;

    for (uint64_t mask = chain->register_mask; mask && registers.left > 0; mask &= mask - 1) {
        uint64_t value = bytes_u64(&registers);
        if (mask & -mask & STACK_REGISTERS)
            to[count++] = value;
    }
    return count == STACK_REGISTER_COUNT && chain->copy.left > 0 ? count : 0;
}

struct pmev_event perf_stacks_attach(struct perf_stacks *stacks, const struct pmev_event *event,
                                     const struct perf_chain *chain)
{
    struct trailer trailer = { event->nsec, .is_sample = chain->is_sample };
    struct pmev_event joined = *event;
    uint64_t *end = stacks->words;

    end += trailer.nkernel = take_addresses(chain, PERF_CONTEXT_KERNEL, end);
    end += trailer.nuser = take_addresses(chain, PERF_CONTEXT_USER, end);
    end += trailer.nregisters = stacks->is_our_machine ? take_registers(chain, end) : 0;
    size_t size = (size_t)(end - stacks->words) * WORD;
    joined.size = (uint32_t)(event->size + size + sizeof(trailer));
    if (joined.size > IMPORT_EVENT_MAX)
        return joined;
    if (trailer.nregisters)
        trailer.copy_size = MIN(chain->copy.left, IMPORT_EVENT_MAX - joined.size) & ~(WORD - 1);
    char *to = mempcpy(mempcpy(stacks->data, event->data, event->size), stacks->words, size);
    memcpy(mempcpy(to, chain->copy.at, trailer.copy_size), &trailer, sizeof(trailer));
    joined.size += trailer.copy_size;
    joined.data = stacks->data;
    return joined;
}

/* Returns the size of the words, or SIZE_MAX if the event is not as it was attached. */
static size_t take_sample(struct perf_stacks *stacks, struct bytes data,
                          struct stack_sample *sample)
{
    struct trailer trailer;

    if (data.left < sizeof(trailer))
        return SIZE_MAX;
    memcpy(&trailer, data.at + (data.left -= sizeof(trailer)), sizeof(trailer));
    uint64_t size =
        ((uint64_t)trailer.nkernel + trailer.nuser + trailer.nregisters) * WORD + trailer.copy_size;
    if (size > data.left || (trailer.nregisters && trailer.nregisters != STACK_REGISTER_COUNT))
        return SIZE_MAX;
    sample->kernel = memcpy(stacks->words, data.at + data.left - size, size);
    sample->user = sample->kernel + (sample->nkernel = trailer.nkernel);
    const uint64_t *registers = sample->user + (sample->nuser = trailer.nuser);
    sample->registers = trailer.nregisters ? registers : NULL;
    sample->copy = registers + trailer.nregisters;
    sample->copy_size = trailer.copy_size;
    sample->nsec = trailer.nsec;
    sample->is_sample = trailer.is_sample;
    return size;
}

static size_t render(void *context, const struct pmev_event *event, const void *bytes,
                     size_t length, char *text, size_t room)
{
    struct perf_stacks *stacks = context;
    struct stack_sample sample = { .pid = event->pid };
    size_t size = take_sample(stacks, (struct bytes){ bytes, .left = length }, &sample);

    if (size == 0 || size == SIZE_MAX)
        return 0;
    uint64_t hash =
        hash_word(hash_seed(), perf_maps_version(&stacks->namer.maps, sample.pid, sample.nsec));
    hash = hash_bytes(hash_word(hash, sample.nkernel << 1 | sample.is_sample), stacks->words, size);
    __typeof__(*stacks->recent) *slot = &stacks->recent[hash % RECENT_SLOTS];
    if (slot->hash != hash || !slot->text) {
        stacks->text.length = 0;
        perf_namer_name(&stacks->namer, &sample, &stacks->text);
        if (stacks->text.length > room) {
            const char *end = memrchr(stacks->text.text, '\n', room - sizeof(FRAME_CUT));
            stacks->text.length = end ? (size_t)(end + 1 - stacks->text.text) : 0;
            output_print(&stacks->text, FRAME_CUT "\n");
        }
        free(slot->text);
        slot->hash = hash;
        slot->text =
            stacks->text.length ? strndup(stacks->text.text, stacks->text.length - 1) : NULL;
    }
    return slot->text ? (size_t)(put_bytes(text, slot->text, strlen(slot->text)) - text) : 0;
}

struct pmev_field perf_stacks_field(struct perf_stacks *stacks)
{
    return (struct pmev_field){ "stack", .place = PMEV_TAIL, .kind = PMEV_CUSTOM, .render = render,
                                .render_context = stacks };
}
