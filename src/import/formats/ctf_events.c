#include "import/formats/ctf_events.h"

#include "base/hashes.h"
#include "base/output.h"
#include "import/formats/lttng.h"

#define NAME_SIZE 256

enum scope { SCOPE_PAYLOAD, SCOPE_COMMON, SCOPE_SPECIFIC, SCOPES };
enum role { ROLE_FIELD, ROLE_COMM, ROLE_PID, ROLE_TID };

/* A member of a scope.  The library is slow to tell these for each event. */
struct member {
    struct text name;
    bt_field_class_type type;
    enum role role;
};

struct kind {
    const bt_event_class *class; /* held, so that no other gets its address */
    char probe[LTTNG_PROBE_SIZE];
    struct text name;
    enum lttng_kind lttng;
    struct member *members[SCOPES];
    size_t counts[SCOPES];
    UT_hash_handle hh;
};

struct ctf_events {
    struct import_file *file;
    struct rows *rows;
    struct kind *kinds, *kind;
    struct output list;
    bool is_kernel, has_clock; /* of this stream */
    int32_t cpu;               /* of this packet */
    struct pmev_event event;
    struct lttng_task task;
    uint64_t ticks; /* stand for time where there is no clock */
};

struct ctf_events *ctf_events_new(struct import_file *file)
{
    struct ctf_events *events = calloc(1, sizeof(*events));

    if (events)
        *events = (struct ctf_events){ file, .rows = import_rows(file) };
    return events;
}

static void kind_free(struct kind *kind)
{
    bt_event_class_put_ref(kind->class);
    for (size_t i = 0; i < SCOPES; i++)
        free(kind->members[i]);
    free(kind);
}

void ctf_events_free(struct ctf_events *events)
{
    if (events->ticks)
        import_note(events->file, "it has no clock, so its events are put 1 ns apart");
    HASH_RELEASE(events->kinds, kind_free);
    free(events->list.text);
    free(events);
}

static bool is_a(bt_field_class_type type, bt_field_class_type family)
{
    return bt_field_class_type_is(type, family);
}

static uint64_t integer_of(const bt_field *field, bt_field_class_type type)
{
    if (is_a(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
        return (uint64_t)bt_field_integer_signed_get_value(field);
    if (type == BT_FIELD_CLASS_TYPE_BOOL)
        return (uint64_t)bt_field_bool_get_value(field);
    if (type == BT_FIELD_CLASS_TYPE_BIT_ARRAY)
        return bt_field_bit_array_get_value_as_integer(field);
    return bt_field_integer_unsigned_get_value(field);
}

static struct text string_of(const bt_field *field)
{
    const char *value = bt_field_string_get_value(field);

    return value ? (struct text){ value, value + bt_field_string_get_length(field) } : TEXT("");
}

/* Returns what a variant or an option holds, which may be NULL; or else the field itself. */
static const bt_field *chosen_in(const bt_field *field, bt_field_class_type *type)
{
    while (field) {
        *type = bt_field_get_class_type(field);
        if (is_a(*type, BT_FIELD_CLASS_TYPE_VARIANT))
            field = bt_field_variant_borrow_selected_option_field_const(field);
        else if (is_a(*type, BT_FIELD_CLASS_TYPE_OPTION))
            field = bt_field_option_borrow_field_const(field);
        else
            break;
    }
    return field;
}

static const char *member_name(const bt_field_class *structure, uint64_t index)
{
    return bt_field_class_structure_member_get_name(
        bt_field_class_structure_borrow_member_by_index_const(structure, index));
}

static inline void put_text(struct output *list, const char *text)
{
    output_commit(list, put_bytes(output_reserve(list, strlen(text)), text, strlen(text)));
}

/* An array is text, as in live events: [1,2] or [{x=1,y=2}]. */
static void put_value(struct output *list, const bt_field *field)
{
    bt_field_class_type type;

    if (!(field = chosen_in(field, &type)) || list->length > IMPORT_EVENT_MAX)
        return;
    if (is_a(type, BT_FIELD_CLASS_TYPE_ARRAY)) {
        put_text(list, "[");
        for (uint64_t i = 0, count = bt_field_array_get_length(field); i < count; i++) {
            if (i > 0)
                put_text(list, ",");
            put_value(list, bt_field_array_borrow_element_field_by_index_const(field, i));
        }
        put_text(list, "]");
    } else if (type == BT_FIELD_CLASS_TYPE_STRUCTURE) {
        const bt_field_class *class = bt_field_borrow_class_const(field);
        put_text(list, "{");
        for (uint64_t i = 0; i < bt_field_class_structure_get_member_count(class); i++) {
            output_print(list, "%s%s=", i ? "," : "", member_name(class, i));
            put_value(list, bt_field_structure_borrow_member_field_by_index_const(field, i));
        }
        put_text(list, "}");
    } else if (type == BT_FIELD_CLASS_TYPE_STRING) {
        output_print(list, "\"%s\"", string_of(field).at);
    } else if (type == BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL) {
        output_print(list, "%.9g", bt_field_real_single_precision_get_value(field));
    } else if (type == BT_FIELD_CLASS_TYPE_DOUBLE_PRECISION_REAL) {
        output_print(list, "%.17g", bt_field_real_double_precision_get_value(field));
    } else {
        char *to = output_reserve(list, PUT_NUMBER_MAX);
        uint64_t value = integer_of(field, type);
        output_commit(list, is_a(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER)
                                ? put_signed(to, (int64_t)value)
                                : put_unsigned(to, value));
    }
}

static struct text list_text(const struct ctf_events *events)
{
    return (struct text){ events->list.text, events->list.text + events->list.length };
}

static struct text join(char joined[NAME_SIZE], struct text name, const char *next)
{
    struct text first = text_first(name, NAME_SIZE / 2 - 1);
    struct text second = text_first(text_from(next), NAME_SIZE / 2);

    char *end = mempcpy(joined, first.at, text_size(first));
    *end++ = '_';
    return (struct text){ joined, mempcpy(end, second.at, text_size(second)) };
}

static void add_labels(struct ctf_events *events, struct text name, const bt_field *field,
                       bt_field_class_type type)
{
    bt_field_class_enumeration_mapping_label_array labels;
    char joined[NAME_SIZE];
    uint64_t count = 0;

    if (type == BT_FIELD_CLASS_TYPE_SIGNED_ENUMERATION)
        bt_field_enumeration_signed_get_mapping_labels(field, &labels, &count);
    else
        bt_field_enumeration_unsigned_get_mapping_labels(field, &labels, &count);
    events->list.length = 0;
    put_text(&events->list, "");
    for (uint64_t i = 0; i < count; i++) {
        if (i > 0)
            put_text(&events->list, "|");
        put_text(&events->list, labels[i]);
    }
    row_text(events->rows, join(joined, name, "label"), list_text(events));
}

static void add_integer(struct ctf_events *events, struct text name, const bt_field *field,
                        bt_field_class_type type)
{
    enum lttng_kind kind = events->kind->lttng;
    uint64_t value = integer_of(field, type);
    bool is_signed = is_a(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);

    if (kind != LTTNG_OTHER && (is_signed || text_equals(name, "rwbs")))
        lttng_add_integer(events->rows, kind, name, (int64_t)value, &events->task);
    else if (is_signed)
        row_signed(events->rows, name, (int64_t)value);
    else
        row_unsigned(events->rows, name, value);
    if (is_a(type, BT_FIELD_CLASS_TYPE_ENUMERATION))
        add_labels(events, name, field, type);
}

/* The members of a structure are fields of their own, named after it. */
static void add_field(struct ctf_events *events, struct text name, const bt_field *field,
                      bt_field_class_type type)
{
    if (is_a(type, BT_FIELD_CLASS_TYPE_VARIANT) || is_a(type, BT_FIELD_CLASS_TYPE_OPTION))
        field = chosen_in(field, &type);
    if (!field)
        return;
    if (type == BT_FIELD_CLASS_TYPE_STRUCTURE) {
        const bt_field_class *class = bt_field_borrow_class_const(field);
        uint64_t count = bt_field_class_structure_get_member_count(class);
        char joined[NAME_SIZE];

        for (uint64_t i = 0; i < count; i++) {
            const bt_field *member =
                bt_field_structure_borrow_member_field_by_index_const(field, i);
            add_field(events, join(joined, name, member_name(class, i)), member,
                      bt_field_get_class_type(member));
        }
    } else if (type == BT_FIELD_CLASS_TYPE_STRING) {
        lttng_add_text(events->rows, events->kind->lttng, name, string_of(field), &events->task);
    } else if (is_a(type, BT_FIELD_CLASS_TYPE_ARRAY)) {
        events->list.length = 0;
        put_value(&events->list, field);
        row_text(events->rows, name, list_text(events));
    } else if (type == BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL) {
        row_float(events->rows, name, bt_field_real_single_precision_get_value(field));
    } else if (type == BT_FIELD_CLASS_TYPE_DOUBLE_PRECISION_REAL) {
        row_double(events->rows, name, bt_field_real_double_precision_get_value(field));
    } else {
        add_integer(events, name, field, type);
    }
}

static void add_scope(struct ctf_events *events, enum scope scope, const bt_field *structure)
{
    struct pmev_event *event = &events->event;

    for (size_t i = 0; i < events->kind->counts[scope]; i++) {
        const struct member *member = &events->kind->members[scope][i];
        const bt_field *field = bt_field_structure_borrow_member_field_by_index_const(structure, i);

        if (member->role == ROLE_FIELD)
            add_field(events, member->name, field, member->type);
        else if (member->role == ROLE_COMM)
            text_copy(event->comm, sizeof(event->comm), string_of(field));
        else if (integer_of(field, member->type) <= INT32_MAX)
            *(member->role == ROLE_PID ? &event->pid : &event->tid) =
                (int32_t)integer_of(field, member->type);
    }
}

/* An id inside a namespace stands in only where the machine's own is absent. */
static enum role role_of(const bt_field *context, const struct member *member)
{
    struct text name = member->name;

    if (member->type == BT_FIELD_CLASS_TYPE_STRING && text_equals(name, "procname"))
        return ROLE_COMM;
    if (!is_a(member->type, BT_FIELD_CLASS_TYPE_INTEGER) ||
        (text_skip(&name, "v") &&
         bt_field_structure_borrow_member_field_by_name_const(context, name.at)))
        return ROLE_FIELD;
    if (text_equals(name, "pid"))
        return ROLE_PID;
    return text_equals(name, "tid") ? ROLE_TID : ROLE_FIELD;
}

static bool learn_scope(struct kind *kind, enum scope scope, const bt_field *structure)
{
    const bt_field_class *class = structure ? bt_field_borrow_class_const(structure) : NULL;
    size_t count = class ? bt_field_class_structure_get_member_count(class) : 0;
    struct member *members = kind->members[scope] = calloc(count + 1, sizeof(*members));

    for (size_t i = 0; members && i < count; i++, kind->counts[scope]++) {
        members[i].name = text_from(member_name(class, i));
        members[i].type = bt_field_get_class_type(
            bt_field_structure_borrow_member_field_by_index_const(structure, i));
        members[i].role = scope == SCOPE_PAYLOAD ? ROLE_FIELD : role_of(structure, &members[i]);
    }
    return members;
}

static struct kind *find_kind(struct ctf_events *events, const bt_event_class *class,
                              const bt_field *const scopes[SCOPES])
{
    struct kind *kind = events->kind;

    if (!kind || kind->class != class)
        HASH_FIND_PTR(events->kinds, &class, kind);
    if (kind || !(kind = calloc(1, sizeof(*kind))))
        return kind;
    const char *name = bt_event_class_get_name(class) ? bt_event_class_get_name(class) : "event";
    if (events->is_kernel)
        kind->lttng = lttng_name_probe(name, kind->probe);
    else
        snprintf(kind->probe, sizeof(kind->probe), "%s%s", strchr(name, ':') ? "" : "ctf:", name);
    kind->name = text_from(kind->probe);
    bt_event_class_get_ref(kind->class = class);
    HASH_ADD_PTR(events->kinds, class, kind);
    for (enum scope scope = 0; scope < SCOPES; scope++)
        if (!learn_scope(kind, scope, scopes[scope]))
            return NULL;
    return kind;
}

/* A time that is out of range is refused later, as any other would be. */
static uint64_t time_of(const bt_clock_snapshot *snapshot)
{
    int64_t nsec;

    if (bt_clock_snapshot_get_ns_from_origin(snapshot, &nsec) == 0)
        return (uint64_t)nsec;
    bt_current_thread_clear_error();
    return UINT64_MAX;
}

static void add_event(struct ctf_events *events, const bt_message *message)
{
    const bt_event *source = bt_message_event_borrow_event_const(message);
    const bt_field *scopes[] = { bt_event_borrow_payload_field_const(source),
                                 bt_event_borrow_common_context_field_const(source),
                                 bt_event_borrow_specific_context_field_const(source) };
    struct pmev_event *event = &events->event;

    if (!(events->kind = find_kind(events, bt_event_borrow_class_const(source), scopes))) {
        import_no_memory(events->file);
        return;
    }
    *event = (struct pmev_event){ .cpu = events->cpu, .pid = -1, .tid = -1 };
    events->task = (struct lttng_task){ .tid = -1, .pid = -1, .previous = -1 };
    event->nsec = events->has_clock
                      ? time_of(bt_message_event_borrow_default_clock_snapshot_const(message))
                      : ++events->ticks;
    for (enum scope scope = 0; scope < SCOPES; scope++)
        add_scope(events, scope, scopes[scope]);
    if (events->is_kernel && event->tid < 0)
        event->tid = events->kind->lttng == LTTNG_SWITCH ? events->task.previous : IMPORT_ON_CPU;
    row_emit(events->rows, events->kind->name, event);
    lttng_follow(events->file, events->kind->lttng, event, &events->task);
}

static const char *setting(const bt_trace *trace, const char *name)
{
    const bt_value *value = bt_trace_borrow_environment_entry_value_by_name_const(trace, name);

    return value && bt_value_is_string(value) ? bt_value_string_get(value) : "";
}

static void begin_stream(struct ctf_events *events, const bt_stream *stream)
{
    const bt_trace *trace = bt_stream_borrow_trace_const(stream);

    events->is_kernel = strcmp(setting(trace, "tracer_name"), "lttng-modules") == 0;
    events->has_clock =
        bt_stream_class_borrow_default_clock_class_const(bt_stream_borrow_class_const(stream));
    events->cpu = -1;
    events->event.nsec = 0;
    import_set_host(events->file, setting(trace, "hostname"), strlen(setting(trace, "hostname")));
}

static void begin_packet(struct ctf_events *events, const bt_packet *packet)
{
    const bt_field *context = bt_packet_borrow_context_field_const(packet);
    const bt_field *cpu =
        context ? bt_field_structure_borrow_member_field_by_name_const(context, "cpu_id") : NULL;

    if (cpu && is_a(bt_field_get_class_type(cpu), BT_FIELD_CLASS_TYPE_INTEGER))
        events->cpu = (int32_t)integer_of(cpu, bt_field_get_class_type(cpu));
}

/* The gap follows the last event of its stream, after which nobody knows what ran on that CPU. */
static void add_gap(struct ctf_events *events, uint64_t count)
{
    import_gap(events->file, events->event.nsec, count);
    if (events->is_kernel)
        import_running(events->file, events->event.nsec, events->cpu, -1);
}

void ctf_events_add(struct ctf_events *events, const bt_message *message)
{
    uint64_t count = 0;

    switch (bt_message_get_type(message)) {
    case BT_MESSAGE_TYPE_EVENT:
        add_event(events, message);
        break;
    case BT_MESSAGE_TYPE_STREAM_BEGINNING:
        begin_stream(events, bt_message_stream_beginning_borrow_stream_const(message));
        break;
    case BT_MESSAGE_TYPE_PACKET_BEGINNING:
        begin_packet(events, bt_message_packet_beginning_borrow_packet_const(message));
        break;
    case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
        add_gap(events, bt_message_discarded_events_get_count(message, &count) ? count : 0);
        break;
    case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
        add_gap(events, 0);
        break;
    default:
        break;
    }
}
