#include "source/objects/walk.h"

#include <errno.h>
#include <string.h>

struct field_set {
    const struct pmev_field *first; /* of the collection's layout */
    uint64_t bits;
};

static struct field_set field_set(const struct object_walk *walk, uint64_t bits)
{
    size_t count;

    return (struct field_set){ pmev_layout_fields(walk->plan->objects->layout, &count), bits };
}

static uint64_t bit_of(const struct field_set *set, const struct pmev_field *field)
{
    return field->place == PMEV_HEADER ? WALK_OWNER : WALK_BIT(field - set->first);
}

static bool is_in_set(void *set, const struct pmev_field *field)
{
    return ((struct field_set *)set)->bits & bit_of(set, field);
}

static void add_to_set(void *set, const struct pmev_field *field)
{
    ((struct field_set *)set)->bits |= bit_of(set, field);
}

struct wanting {
    const struct rule *rule;
    struct field_set *wanted;
};

/* A field may be a copy of the collection's, with another name. */
static void want_stored(void *context, const struct pmev_field *field)
{
    const struct wanting *wanting = context;
    size_t count;
    const struct pmev_field *own = pmev_layout_fields(wanting->rule->probe->layout, &count);

    if (field->place == PMEV_HEADER)
        add_to_set(wanting->wanted, field);
    for (; count > 0; count--, own++)
        if (own->place == field->place && own->offset == field->offset)
            add_to_set(wanting->wanted, own);
}

static void want_field(const struct rule *rule, const struct pmev_field *field,
                       struct field_set *wanted)
{
    computed_visit(field, want_stored, &(struct wanting){ rule, wanted });
}

static void want_fields_of(struct object_walk *walk, const struct rule *rule,
                           struct field_set *wanted)
{
    size_t count;
    const struct pmev_field *sent = pmev_layout_fields(rule->layout, &count);

    for (size_t i = 0; i < count && (!rule->reader || rule->is_listed); i++)
        want_field(rule, &sent[i], wanted);
    if (!rule->reader)
        return;
    for (size_t i = 0; i < walk->plan->summary->nkeys; i++)
        if (rule->reader->keys[i])
            want_field(rule, rule->reader->keys[i], wanted);
    for (size_t i = 0; i < SPEC_TABLE_VALUES_MAX && rule->reader->values[i]; i++)
        want_field(rule, rule->reader->values[i], wanted);
}

void walk_want_delivered(struct object_walk *walk)
{
    struct field_set wanted = field_set(walk, walk->wanted);

    for (size_t i = 0; i < walk->plan->nrules; i++)
        want_fields_of(walk, &walk->plan->rules[i], &wanted);
    walk->wanted = wanted.bits;
}

int walk_run(struct object_walk *walk)
{
    struct field_set wanted = field_set(walk, walk->wanted);

    for (size_t i = 0; i < walk->plan->nrules; i++)
        if (walk->plan->rules[i].filter)
            filter_visit_fields(walk->plan->rules[i].filter, add_to_set, &wanted);
    walk->wanted = wanted.bits;
    walk->event.data = walk->bytes;
    walk_set_owner(walk, 0, "", 0, "");
    return walk->plan->nrules ? walk->collection->scan(walk) : 0;
}

void *walk_begin(struct object_walk *walk, size_t size)
{
    walk->event.size = (uint32_t)size;
    return memset(walk->bytes, 0, size);
}

uint32_t walk_append(struct object_walk *walk, const void *bytes, size_t size)
{
    uint32_t start = walk->event.size;

    if (size > WALK_BYTES - start)
        size = WALK_BYTES - start;
    memcpy(walk->bytes + start, bytes, size);
    walk->event.size += (uint32_t)size;
    return (uint32_t)size << 16 | start;
}

uint32_t walk_append_text(struct object_walk *walk, const char *text)
{
    return walk_append(walk, text, strlen(text));
}

void walk_set_owner(struct object_walk *walk, int pid, const char *comm, uint32_t uid,
                    const char *cgroup)
{
    struct pmev_event *event = &walk->event;

    event->pid = event->tid = pid;
    event->cpu = -1;
    event->uid = pid ? uid : UINT32_MAX;
    event->cgroup = cgroup;
    pmstrncpy(event->comm, sizeof(event->comm), comm);
}

bool walk_in_scope(const struct object_walk *walk, const char *cgroup)
{
    const char *scope = walk->plan->cgroup;
    size_t length = scope ? strlen(scope) : 0;

    return !scope ||
           (strncmp(cgroup, scope, length) == 0 && (!cgroup[length] || cgroup[length] == '/'));
}

bool walk_could_match(const struct object_walk *walk, uint64_t known)
{
    struct field_set set = field_set(walk, known);

    for (size_t i = 0; i < walk->plan->nrules; i++) {
        const struct filter *filter = walk->plan->rules[i].filter;
        if (!filter || filter_could_accept(filter, &walk->event, is_in_set, &set))
            return true;
    }
    return false;
}

int walk_offer(struct object_walk *walk, uint64_t copies)
{
    if (atomic_load_explicit(&walk->cancelled, memory_order_relaxed))
        return -ECANCELED;
    for (size_t i = 0; i < walk->plan->nrules; i++) {
        const struct filter *filter = walk->plan->rules[i].filter;
        if (!filter || filter_accepts(filter, &walk->event)) {
            int code = walk->take(walk->context, &walk->event, copies);
            return code < 0 ? code : 1;
        }
    }
    return 0;
}
