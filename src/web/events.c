/* An event's bytes are its duration, its task, its flags and number of leading fields, and then
 * its other fields.  A task or string is the place of a length, which those bytes follow. */
#include "web/events.h"

#include "base/sorter.h"
#include "web/spill.h"

#include <sys/mman.h>
#include <sys/uio.h>

#define SPILL_MAX ((size_t)1 << (sizeof(size_t) > 4 ? 38 : 30)) /* of addresses, not of memory */
#define MIXER UINT64_C(0x9e3779b97f4a7c15)
#define VARINT_MAX 10
#define HEAD_VARINTS 4 /* before the fields */
#define TASK_IDS (2 * sizeof(int32_t))
#define TASK_COMM_MAX 255

static char *put_varint(char *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (char)(value | 0x80);
    *to++ = (char)value;
    return to;
}

static uint64_t take_varint(const char **from)
{
    uint64_t value = 0;

    for (int shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*(*from)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}

static const char *string_at(const struct chunk *chunk, uint64_t at, uint32_t *size)
{
    const char *from = chunk->bytes.text + at;

    *size = (uint32_t)take_varint(&from);
    return from;
}

/* Stacks are long, so it takes a word at a time. */
uint32_t events_hash(const void *bytes, size_t size)
{
    const unsigned char *at = bytes, *end = at + size;
    uint64_t hash = size, word = 0;

    for (; end - at >= (ptrdiff_t)sizeof(word); at += sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        hash = (hash ^ hash >> 29 ^ word) * MIXER;
    }
    for (word = 0; at < end; at++)
        word = word << 8 | *at;
    hash = (hash ^ hash >> 29 ^ word) * MIXER;
    return (uint32_t)((hash ^ hash >> 32) * MIXER >> 32);
}

static uint32_t intern(struct events *events, struct chunk *chunk, const char *data, uint32_t size)
{
    uint32_t *recent = &events->recent[events_hash(data, size) % EVENTS_RECENT], known_size;

    if (*recent) {
        const char *known = string_at(chunk, *recent - 1, &known_size);
        if (known_size == size && memcmp(known, data, size) == 0)
            return *recent - 1;
    }
    *recent = (uint32_t)chunk->bytes.length + 1;
    char *to = output_reserve(&chunk->bytes, VARINT_MAX + size);
    output_commit(&chunk->bytes, put_bytes(put_varint(to, size), data, size));
    return *recent - 1;
}

static uint32_t intern_task(struct events *events, struct chunk *chunk,
                            const struct pmev_param *common)
{
    char task[TASK_IDS + TASK_COMM_MAX];
    int32_t ids[] = { common[PMEV_PID].atom.l, common[PMEV_TID].atom.l };
    uint32_t size = common[PMEV_COMM].size < TASK_COMM_MAX ? common[PMEV_COMM].size : TASK_COMM_MAX;

    put_bytes(put_bytes(task, ids, TASK_IDS), common[PMEV_COMM].data, size);
    return intern(events, chunk, task, TASK_IDS + size);
}

static uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static uint64_t encode(struct events *events, struct chunk *chunk, const struct pmev_param *field)
{
    switch (field->type) {
    case PM_TYPE_32:
        return zigzag(field->atom.l);
    case PM_TYPE_64:
        return zigzag(field->atom.ll);
    case PM_TYPE_U32:
    case PM_TYPE_FLOAT:
        return field->atom.ul;
    case PM_TYPE_U64:
    case PM_TYPE_DOUBLE:
        return field->atom.ull;
    default:
        return intern(events, chunk, field->data, field->size);
    }
}

static void decode(const struct chunk *chunk, uint64_t code, struct pmev_param *field)
{
    int64_t signed_value = (int64_t)(code >> 1 ^ -(code & 1));

    switch (field->type) {
    case PM_TYPE_32:
        field->atom.l = (int32_t)signed_value;
        break;
    case PM_TYPE_64:
        field->atom.ll = signed_value;
        break;
    case PM_TYPE_U32:
    case PM_TYPE_FLOAT:
        field->atom.ul = (uint32_t)code;
        break;
    case PM_TYPE_U64:
    case PM_TYPE_DOUBLE:
        field->atom.ull = code;
        break;
    default:
        field->data = string_at(chunk, code, &field->size);
    }
}

static uint32_t count_chunks(const struct events *events)
{
    return (uint32_t)(((uint64_t)events->count + EVENTS_PER_CHUNK - 1) / EVENTS_PER_CHUNK);
}

static void seal(struct events *events, struct output *bytes)
{
    char *exact = malloc(bytes->length); /* realloc() would leave holes that nothing fits */

    if (exact) {
        memcpy(exact, bytes->text, bytes->length);
        free(bytes->text);
        *bytes = (struct output){ exact, bytes->length, bytes->length };
    }
    events->size += bytes->capacity;
}

static int add_chunk(struct events *events)
{
    uint32_t count = count_chunks(events);
    struct chunk **chunks = reallocarray(events->chunks, count + 1, sizeof(struct chunk *));

    if (!chunks || !((events->chunks = chunks)[count] = malloc(sizeof(struct chunk))))
        return -ENOMEM;
    chunks[count]->bytes = (struct output){ 0 };
    if (count > 0)
        seal(events, &chunks[count - 1]->bytes);
    memset(events->recent, 0, sizeof(events->recent));
    events->size += sizeof(struct chunk);
    return 0;
}

int events_add(struct events *events, const struct kind *kind, const struct shaped *record)
{
    char bytes[(SHAPES_FIELDS_MAX + HEAD_VARINTS) * VARINT_MAX], *to = bytes;
    uint32_t index = events->count % EVENTS_PER_CHUNK;

    if (events->count == UINT32_MAX)
        return PM_ERR_TOOBIG;
    if (index == 0 && add_chunk(events) < 0)
        return -ENOMEM;
    struct chunk *chunk = events->chunks[events->count / EVENTS_PER_CHUNK];
    if (chunk->bytes.length > UINT32_MAX - 2 * PMEV_ARRAY_MAX)
        return PM_ERR_TOOBIG;
    to = put_varint(to, shapes_duration(record));
    to = put_varint(to, intern_task(events, chunk, record->common));
    to = put_varint(put_varint(to, record->head.flags), record->leading);
    for (size_t i = 0; i < record->count; i++)
        if (!shapes_is_duration(kind->shape, i))
            to = put_varint(to, encode(events, chunk, &record->fields[i]));
    chunk->events[index] = (struct event){ record->nsec, (uint32_t)chunk->bytes.length,
                                           kind->number, (int16_t)record->common[PMEV_CPU].atom.l };
    size_t size = (size_t)(to - bytes);
    output_commit(&chunk->bytes, put_bytes(output_reserve(&chunk->bytes, size), bytes, size));
    events->count++;
    return 0;
}

static void chunk_free(struct chunk *chunk)
{
    free(chunk->bytes.text);
    free(chunk);
}

void events_forget(struct events *events, uint32_t chunks)
{
    uint32_t all = count_chunks(events);

    if (all == 0)
        return;
    chunks = chunks < all ? chunks : all - 1;
    for (uint32_t i = 0; i < chunks; i++) {
        events->size -= sizeof(struct chunk) + events->chunks[i]->bytes.capacity;
        chunk_free(events->chunks[i]);
    }
    memmove(events->chunks, events->chunks + chunks, (all - chunks) * sizeof(struct chunk *));
    events->first += chunks * EVENTS_PER_CHUNK;
    events->count -= chunks * EVENTS_PER_CHUNK;
}

static int open_spill(struct events *events)
{
    int fd = sorter_scratch(spill_folder());

    if (fd < 0)
        return fd;
    void *map = mmap(NULL, SPILL_MAX, PROT_READ, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (map == MAP_FAILED) {
        close(fd);
        return -ENOMEM;
    }
    events->spill_fd = fd;
    events->spill_map = map;
    return 0;
}

/* The file has the chunk and then its bytes, to which it points as they will be mapped. */
static int spill_chunk(struct events *events)
{
    struct chunk *chunk = events->chunks[events->nspilled];
    struct output bytes = chunk->bytes;
    char *place = events->spill_map + events->spill_size;
    const struct iovec parts[] = { { chunk, sizeof(*chunk) }, { bytes.text, bytes.length } };
    size_t size = sizeof(*chunk) + bytes.length;

    if (size + sizeof(uint64_t) > SPILL_MAX - events->spill_size)
        return -EFBIG;
    chunk->bytes.text = place + sizeof(*chunk);
    ssize_t written = pwritev(events->spill_fd, parts, 2, (off_t)events->spill_size);
    chunk->bytes = bytes;
    if (written != (ssize_t)size)
        return written < 0 ? -errno : -ENOSPC;
    events->spill_size += size + -size % sizeof(uint64_t);
    events->size -= sizeof(*chunk) + bytes.capacity;
    events->chunks[events->nspilled++] = (struct chunk *)(void *)place;
    chunk_free(chunk);
    return 0;
}

int events_spill(struct events *events, size_t size)
{
    int code = 0;

    while (code == 0 && events->size > size && events->nspilled + 1 < count_chunks(events))
        if (events->spill_map || (code = open_spill(events)) == 0)
            code = spill_chunk(events);
    return code;
}

void events_page_out(const struct events *events)
{
    if (events->spill_map)
        madvise(events->spill_map, events->spill_size, MADV_DONTNEED);
}

/* Ids go on from where they were, so that an old one is not taken for a new event. */
void events_clear(struct events *events)
{
    uint32_t all = count_chunks(events);

    for (uint32_t i = events->nspilled; i < all; i++)
        chunk_free(events->chunks[i]);
    if (events->spill_map) {
        munmap(events->spill_map, SPILL_MAX);
        close(events->spill_fd);
    }
    free(events->chunks);
    *events = (struct events){ .first = events->first + all * EVENTS_PER_CHUNK };
}

static const char *bytes_of(const struct events *events, uint32_t id)
{
    return events_chunk(events, id)->bytes.text + events_get(events, id)->at;
}

uint64_t events_duration(const struct events *events, uint32_t id)
{
    return take_varint(&(const char *){ bytes_of(events, id) });
}

uint64_t events_end(const struct events *events, uint32_t id)
{
    return events_get(events, id)->start + events_duration(events, id);
}

bool events_is_span(const struct events *events, uint32_t id)
{
    const char *from = bytes_of(events, id);

    take_varint(&from);
    take_varint(&from);
    return take_varint(&from) & PM_EVENT_FLAG_START;
}

struct event_task events_task(const struct events *events, uint32_t id)
{
    const char *from = bytes_of(events, id);
    int32_t ids[2];
    uint32_t size;

    take_varint(&from);
    const char *task = string_at(events_chunk(events, id), take_varint(&from), &size);
    memcpy(ids, task, TASK_IDS);
    return (struct event_task){ ids[0], ids[1], task + TASK_IDS, size - TASK_IDS };
}

const char *events_text(const struct events *events, const struct kind *kind, uint32_t id,
                        size_t field, uint32_t *size)
{
    const char *from = bytes_of(events, id);
    bool is_after_duration = kind->shape->kind == RECORD_SPAN && kind->shape->duration < field;

    for (size_t i = 0; i < HEAD_VARINTS + field - is_after_duration; i++)
        take_varint(&from);
    return string_at(events_chunk(events, id), take_varint(&from), size);
}

void events_family(const struct events *events, uint32_t id, uint64_t family[2])
{
    const char *from = bytes_of(events, id);

    take_varint(&from);
    take_varint(&from);
    uint64_t flags = take_varint(&from), leading = take_varint(&from);
    family[0] = flags & PM_EVENT_FLAG_ID && leading > 0 ? take_varint(&from) : 0;
    family[1] = flags & PM_EVENT_FLAG_PARENT && leading > 1 ? take_varint(&from) : 0;
}

static void read_commons(const struct events *events, const struct kinds *kinds, uint32_t id,
                         struct pmev_param *common)
{
    const struct event *event = events_get(events, id);
    const char *probe = kinds->list[event->kind]->shape->probe;
    struct event_task task = events_task(events, id);
    const pmID *pmids = kinds->shapes.common;

    common[PMEV_PROBE] = (struct pmev_param){ pmids[PMEV_PROBE], PM_TYPE_STRING, .data = probe,
                                              .size = (uint32_t)strlen(probe) };
    common[PMEV_TIME] =
        (struct pmev_param){ pmids[PMEV_TIME], PM_TYPE_U64, .atom.ull = event->start };
    common[PMEV_CPU] = (struct pmev_param){ pmids[PMEV_CPU], PM_TYPE_32, .atom.l = event->cpu };
    common[PMEV_PID] = (struct pmev_param){ pmids[PMEV_PID], PM_TYPE_32, .atom.l = task.pid };
    common[PMEV_TID] = (struct pmev_param){ pmids[PMEV_TID], PM_TYPE_32, .atom.l = task.tid };
    common[PMEV_COMM] = (struct pmev_param){ pmids[PMEV_COMM], PM_TYPE_STRING, .data = task.comm,
                                             .size = task.comm_size };
}

void events_read(const struct events *events, const struct kinds *kinds, uint32_t id,
                 struct shaped *record)
{
    const struct event *event = events_get(events, id);
    const struct kind *kind = kinds->list[event->kind];
    const char *from = bytes_of(events, id);
    uint64_t duration = take_varint(&from);

    take_varint(&from);
    record->head = (struct pmev_record){ .flags = (uint32_t)take_varint(&from) };
    record->leading = take_varint(&from);
    record->nsec = event->start;
    record->shape = (struct shape *)kind->shape;
    record->native = true;
    record->count = kind->shape->count;
    read_commons(events, kinds, id, record->common);
    for (size_t i = 0; i < record->count; i++) {
        const struct shape_field *field = &kind->shape->fields[i];
        bool is_duration = shapes_is_duration(kind->shape, i);

        record->fields[i] = (struct pmev_param){ .pmid = field->pmid, .type = field->type };
        decode(events_chunk(events, id), is_duration ? duration : take_varint(&from),
               &record->fields[i]);
    }
}
