#include "pmktrace/print/object_events.h"

#include "spec/spec.h"

#define JOINT " if "
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"
#define SPARE_BYTES 128 /* for the settings that watching adds */

void object_events_init(struct object_events *object_events, char *lines)
{
    for (char *line;
         object_events->count < OBJECT_EVENTS_CLAUSES_MAX && (line = strsep(&lines, "\n"));) {
        char *joint = strstr(line, JOINT);
        if (joint) {
            object_events->bytes += (size_t)(joint - line) + sizeof(JOINT);
            *joint = '\0';
            object_events->clauses[object_events->count++] =
                (struct object_events_clause){ line, .predicate = joint + strlen(JOINT) };
        }
    }
}

void object_events_clear(struct object_events *object_events)
{
    for (size_t i = 0; i < object_events->count; i++)
        free(object_events->clauses[i].terms.text);
}

/* A label has one character before the name, whichever kind of output it is for. */
static bool is_named(const struct column *column, const char *name, size_t length)
{
    const char *label = column->label.text + 1;

    return strspn(label, NAME_LETTERS) == length && memcmp(label, name, length) == 0;
}

/* Returns 0 if the object has no such number, as a processor's own interrupt has none. */
static int find_number(struct plans *plans, struct line_plan *plan, struct pmev_cursor cursor,
                       const char *name, size_t length, uint64_t *number)
{
    struct pmev_param param;

    for (size_t position = 0; pmev_cursor_param(&cursor, &param) > 0; position++) {
        const struct column *column = plans_column(plans, plan, position, param.pmid);
        if (!column || !is_named(column, name, length))
            continue;
        *number = param.type == PM_TYPE_U64 ? param.atom.ull : param.atom.ul;
        return param.type != PM_TYPE_32 || param.atom.l >= 0;
    }
    return PM_ERR_NAME;
}

static int add_term(struct object_events *object_events, struct object_events_clause *clause,
                    struct plans *plans, struct line_plan *plan, struct pmev_cursor cursor)
{
    char *start = output_reserve(&clause->terms, (strlen(clause->predicate) + 1) * PUT_NUMBER_MAX);
    char *to = clause->terms.length ? PUT_LITERAL(start, "||") : start;

    for (const char *at = clause->predicate; *at;) {
        size_t length = strspn(at + 1, NAME_LETTERS);
        uint64_t number = 0;

        if (*at != '$') {
            to = put_bytes(to, at, *at != ' '); /* room is scarce */
            at++;
            continue;
        }
        int found = find_number(plans, plan, cursor, at + 1, length, &number);
        if (found < 0)
            return why_set(&object_events->why, found,
                           "--events needs each object's %.*s; select it too", (int)length, at + 1);
        if (!found)
            return 0;
        to = put_unsigned(to, number);
        at += 1 + length;
    }
    output_commit(&clause->terms, to);
    object_events->bytes += (size_t)(to - start);
    return 0;
}

int object_events_add(struct object_events *object_events, struct plans *plans,
                      struct line_plan *plan, struct pmev_cursor cursor)
{
    int code = 0;

    for (size_t i = 0; i < object_events->count && code == 0; i++)
        code = add_term(object_events, &object_events->clauses[i], plans, plan, cursor);
    if (code == 0 && object_events->bytes > SPEC_TEXT_MAX - SPARE_BYTES)
        return why_set(&object_events->why, -E2BIG,
                       "more than %zu objects match, which is too many for --events; narrow the "
                       "predicate",
                       object_events->objects);
    object_events->objects++;
    return code;
}

void object_events_write(const struct object_events *object_events, struct output *spec)
{
    char *to = output_reserve(spec, object_events->bytes + 1);

    for (const struct object_events_clause *each = object_events->clauses;
         each < object_events->clauses + object_events->count; each++) {
        if (each->terms.length) {
            to = stpcpy(stpcpy(to, each->probe), JOINT);
            to = PUT_LITERAL(put_bytes(to, each->terms.text, each->terms.length), "\n");
        }
    }
    *to = '\0';
    output_commit(spec, to);
}
