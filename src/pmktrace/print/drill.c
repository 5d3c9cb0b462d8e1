#include "pmktrace/print/drill.h"

#include "spec/spec.h"

#define JOINT " if "
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"
#define SPARE_BYTES 128 /* for the settings that watching adds */

void drill_init(struct drill *drill, char *lines)
{
    for (char *line; drill->count < DRILL_CLAUSES_MAX && (line = strsep(&lines, "\n"));) {
        char *joint = strstr(line, JOINT);
        if (joint) {
            drill->bytes += (size_t)(joint - line) + sizeof(JOINT);
            *joint = '\0';
            drill->clauses[drill->count++] =
                (struct drill_clause){ line, .predicate = joint + strlen(JOINT) };
        }
    }
}

void drill_clear(struct drill *drill)
{
    for (size_t i = 0; i < drill->count; i++)
        free(drill->clauses[i].terms.text);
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

static int add_term(struct drill *drill, struct drill_clause *clause, struct plans *plans,
                    struct line_plan *plan, struct pmev_cursor cursor)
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
            return why_set(&drill->why, found, "--events needs each object's %.*s; select it too",
                           (int)length, at + 1);
        if (!found)
            return 0;
        to = put_unsigned(to, number);
        at += 1 + length;
    }
    output_commit(&clause->terms, to);
    drill->bytes += (size_t)(to - start);
    return 0;
}

int drill_add(struct drill *drill, struct plans *plans, struct line_plan *plan,
              struct pmev_cursor cursor)
{
    int code = 0;

    for (size_t i = 0; i < drill->count && code == 0; i++)
        code = add_term(drill, &drill->clauses[i], plans, plan, cursor);
    if (code == 0 && drill->bytes > SPEC_TEXT_MAX - SPARE_BYTES)
        return why_set(&drill->why, -E2BIG,
                       "more than %zu objects match, which is too many for --events; narrow the "
                       "predicate",
                       drill->objects);
    drill->objects++;
    return code;
}

void drill_write(const struct drill *drill, struct output *spec)
{
    char *to = output_reserve(spec, drill->bytes + 1);

    for (const struct drill_clause *each = drill->clauses; each < drill->clauses + drill->count;
         each++) {
        if (each->terms.length) {
            to = stpcpy(stpcpy(to, each->probe), JOINT);
            to = PUT_LITERAL(put_bytes(to, each->terms.text, each->terms.length), "\n");
        }
    }
    *to = '\0';
    output_commit(spec, to);
}
