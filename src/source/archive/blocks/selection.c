/* selection.c - rows that are alike get one verdict, and in a table are counted as one record. */
#include "source/archive/blocks/selection.h"

#include <errno.h>

#define VERDICT_BITS 13
#define REJECTED UINT32_MAX

/* One of the block's shapes. */
struct part {
    const struct pmev_shape *own;
    struct shape *shape;     /* NULL for gaps */
    const struct need *need; /* NULL if every row and field is taken */
    bool is_wanted, is_filtered;
    uint32_t next; /* among its own rows, while they are being chosen */
    uint32_t ndeciding;
    struct deciding {
        const uint64_t *values;
        bool is_bytes;
    } * deciding;
};

struct chosen {
    uint32_t row, index; /* in the block, and in its shape */
    uint32_t copies;
};

/* A recent row, and what became of it. */
struct verdict {
    uint32_t shape, task, index; /* the first is one too high, so that 0 is no row */
    uint32_t chosen;             /* or REJECTED */
};

struct chooser {
    struct verdict verdicts[1 << VERDICT_BITS];
    struct shaped record;
    char data[REPLAY_EVENT_MAX];
};

struct selection {
    const struct needs *needs;
    const pmID *common;
    struct history_window window;
    bool straddles; /* an edge of the window */
    struct pmev_block *block;
    const struct pmev_contents *contents;
    const uint64_t *shapes, *tasks, *times;
    struct chosen *chosen;
    uint32_t count, next, nparts;
    uint64_t latest, lost;
    int damage;
    struct part parts[];
};

static int bind_part(struct selection *selection, struct shapes *shapes,
                     const struct pmev_shape *own, struct block_facts *facts, struct part *part)
{
    if (own->form == PMEV_FORM_GAP) {
        part->is_wanted = true;
        return 0;
    }
    if (own->form == PMEV_FORM_BARE && own->flags & PM_EVENT_FLAG_END)
        return 0;
    int code = shapes_of_block(shapes, own, &part->shape);
    if (code < 0)
        return code;
    const struct need *need = needs_of(selection->needs, part->shape);
    /* The replay has a use for notes, and has to refuse a shape that was not listed. */
    if (need)
        part->is_wanted = needs_could_match(need, own, facts);
    else
        part->is_wanted = part->shape->kind == RECORD_NOTE ||
                          HASH_COUNT(shapes->table) > selection->needs->listed;
    part->need = need && !need->takes_all ? need : NULL;
    return 0;
}

int selection_new(const struct needs *needs, struct shapes *shapes, struct history_window window,
                  const struct pmev_contents *contents, struct selection **out)
{
    struct selection *selection =
        calloc(1, sizeof(*selection) + contents->nshapes * sizeof(struct part));
    struct block_facts facts = { .contents = contents };
    int code = 0;

    if (!selection)
        return -ENOMEM;
    *selection = (struct selection){ needs,
                                     shapes->common,
                                     window,
                                     .straddles = contents->first < window.start ||
                                                  contents->last > window.finish,
                                     .contents = contents,
                                     .nparts = contents->nshapes };
    bool is_wanted = selection->straddles;
    for (uint32_t i = 0; i < contents->nshapes && code >= 0; i++) {
        selection->parts[i].own = &contents->shapes[i];
        code = bind_part(selection, shapes, &contents->shapes[i], &facts, &selection->parts[i]);
        is_wanted |= selection->parts[i].is_wanted;
    }
    *out = code >= 0 && is_wanted ? selection : NULL;
    if (!*out)
        free(selection);
    return code;
}

void selection_free(struct selection *selection)
{
    if (!selection)
        return;
    for (uint32_t i = 0; i < selection->nparts; i++)
        free(selection->parts[i].deciding);
    pmev_block_free(selection->block);
    free(selection->chosen);
    free(selection);
}

void selection_attach(struct selection *selection, struct pmev_block *block)
{
    selection->block = block;
}

static enum field_use use_of(const struct part *part, uint32_t field)
{
    return part->need ? part->need->uses[field] : FIELD_SENT;
}

static void read_commons(const struct selection *selection, const struct part *part, uint32_t row,
                         struct shaped *record)
{
    static const struct pmev_task nobody = { -1, -1, -1, "" };
    const struct pmev_task *task = part->own->form <= PMEV_FORM_SPAN
                                       ? &selection->contents->tasks[selection->tasks[row]]
                                       : &nobody;
    const int32_t ids[] = {
        [PMEV_CPU] = task->cpu, [PMEV_PID] = task->pid, [PMEV_TID] = task->tid
    };
    const char *probe = part->shape->probe;
    const pmID *pmids = selection->common;

    record->common[PMEV_PROBE] =
        (struct pmev_param){ pmids[PMEV_PROBE], PM_TYPE_STRING, .data = probe,
                             .size = (uint32_t)strlen(probe) };
    record->common[PMEV_TIME] =
        (struct pmev_param){ pmids[PMEV_TIME], PM_TYPE_U64, .atom.ull = record->nsec };
    for (int i = PMEV_CPU; i <= PMEV_TID; i++)
        record->common[i] = (struct pmev_param){ pmids[i], PM_TYPE_32, .atom.l = ids[i] };
    record->common[PMEV_COMM] =
        (struct pmev_param){ pmids[PMEV_COMM], PM_TYPE_STRING, .data = task->comm,
                             .size = (uint32_t)strlen(task->comm) };
}

/* Reads the fields that have at least that use, whose columns have been opened. */
static void read_row(const struct selection *selection, struct chosen row, enum field_use use,
                     struct shaped *record)
{
    const struct part *part = &selection->parts[selection->shapes[row.row]];
    const struct pmev_shape *own = part->own;

    record->head = (struct pmev_record){ .flags = own->flags };
    record->nsec = selection->times ? selection->times[row.row] : selection->contents->last;
    record->shape = part->shape;
    record->native = true;
    record->count = own->count;
    record->leading = own->leading;
    for (uint32_t i = 0; i < own->count; i++) {
        struct pmev_param *field = &record->fields[i];
        uint64_t value = use_of(part, i) >= use
                             ? pmev_block_column(selection->block, own->column + i)[row.index]
                             : 0;

        *field = (struct pmev_param){ .pmid = own->fields[i].pmid, .type = own->fields[i].type };
        if (field->type >= PM_TYPE_STRING) {
            field->data = pmev_block_bytes(selection->block) + (uint32_t)value;
            field->size = (uint32_t)(value >> 32);
        } else if (field->type <= PM_TYPE_U32 || field->type == PM_TYPE_FLOAT) {
            field->atom.ul = (uint32_t)value;
        } else {
            field->atom.ull = value;
        }
    }
    if (part->shape) {
        read_commons(selection, part, row.row, record);
    } else {
        record->head.missed = record->fields[0].atom.ul & INT32_MAX;
        record->nsec -= record->nsec % 1000; /* as a gap's time is in any archive */
    }
}

static bool passes(const struct selection *selection, const struct part *part, struct chosen row,
                   struct chooser *chooser)
{
    struct pmev_event event;

    if (!part->is_filtered)
        return true;
    read_row(selection, row, FIELD_DECIDES, &chooser->record);
    if (!replay_probes_event(&chooser->record, chooser->data, &event))
        return true; /* and becomes a gap */
    for (const struct rule *rule = part->need->rules;; rule++) {
        if (filter_accepts(rule->filter, &event))
            return true;
        if (rule->last)
            return false;
    }
}

static uint64_t hash_row(const struct part *part, const char *bytes, uint32_t index, uint64_t hash)
{
    for (const struct deciding *field = part->deciding; field < part->deciding + part->ndeciding;
         field++) {
        uint64_t value = field->values[index];
        unsigned of_text;

        if (field->is_bytes) {
            HASH_VALUE(bytes + (uint32_t)value, (uint32_t)(value >> 32), of_text);
            value = of_text;
        }
        hash = hash * 0x9e3779b97f4a7c15 + value;
    }
    return hash * 0x9e3779b97f4a7c15 >> (64 - VERDICT_BITS);
}

static bool are_alike(const struct part *part, const char *bytes, uint32_t one, uint32_t other)
{
    for (const struct deciding *field = part->deciding; field < part->deciding + part->ndeciding;
         field++) {
        uint64_t a = field->values[one], b = field->values[other];

        if (field->is_bytes ? a >> 32 != b >> 32 ||
                                  memcmp(bytes + (uint32_t)a, bytes + (uint32_t)b, a >> 32) != 0
                            : a != b)
            return false;
    }
    return true;
}

static void choose_rows(struct selection *selection, struct chooser *chooser)
{
    const char *bytes = pmev_block_bytes(selection->block);
    const bool counts_only = selection->needs->counts_only;

    for (uint32_t row = 0, rows = selection->contents->rows; row < rows; row++) {
        uint32_t shape = (uint32_t)selection->shapes[row], task = (uint32_t)selection->tasks[row];
        struct part *part = &selection->parts[shape];
        struct chosen this = { row, part->next++, 1 };

        if (!part->is_wanted ||
            (selection->straddles && !history_has(selection->window, selection->times[row])))
            continue;
        if (!part->need) {
            selection->chosen[selection->count++] = this;
            continue;
        }
        struct verdict *verdict =
            &chooser->verdicts[hash_row(part, bytes, this.index, (uint64_t)task << 17 | shape)];
        if (verdict->shape != shape + 1 || verdict->task != task ||
            !are_alike(part, bytes, this.index, verdict->index))
            *verdict = (struct verdict){ shape + 1, task, this.index,
                                         passes(selection, part, this, chooser) ? selection->count
                                                                                : REJECTED };
        if (verdict->chosen == REJECTED)
            continue;
        if (counts_only && verdict->chosen < selection->count)
            selection->chosen[verdict->chosen].copies++;
        else
            selection->chosen[selection->count++] = this;
    }
}

static bool open_deciding(struct selection *selection, struct part *part)
{
    if (!(part->deciding = calloc(part->own->count + 1, sizeof(*part->deciding))))
        return false;
    part->is_filtered = true;
    for (const struct rule *rule = part->need->rules; part->is_filtered; rule++) {
        part->is_filtered = rule->filter;
        if (rule->last)
            break;
    }
    for (uint32_t i = 0; i < part->own->count; i++) {
        if (use_of(part, i) != FIELD_DECIDES)
            continue;
        struct deciding *field = &part->deciding[part->ndeciding++];
        field->is_bytes = part->own->fields[i].type >= PM_TYPE_STRING;
        if (!(field->values = pmev_block_column(selection->block, part->own->column + i)))
            return false;
    }
    return true;
}

static bool open_times(struct selection *selection)
{
    return (selection->times = pmev_block_column(selection->block, PMEV_COLUMN_TIME));
}

/* Opens the rest of the columns of the shapes that have a row chosen. */
static bool open_sent(struct selection *selection)
{
    bool needs_times = false;

    for (uint32_t i = 0; i < selection->count; i++) {
        struct part *part = &selection->parts[selection->shapes[selection->chosen[i].row]];

        for (uint32_t j = 0; part->is_wanted && j < part->own->count; j++)
            if (use_of(part, j) == FIELD_SENT &&
                !pmev_block_column(selection->block, part->own->column + j))
                return false;
        part->is_wanted = false;
        needs_times |= !selection->needs->counts_only || !part->need;
    }
    return !needs_times || open_times(selection);
}

static bool try_choosing(struct selection *selection, struct chooser *chooser)
{
    const struct pmev_contents *contents = selection->contents;

    if (!(selection->shapes = pmev_block_column(selection->block, PMEV_COLUMN_SHAPE)) ||
        !(selection->tasks = pmev_block_column(selection->block, PMEV_COLUMN_TASK)) ||
        (selection->straddles && !open_times(selection)))
        return false;
    for (struct part *part = selection->parts; part < selection->parts + selection->nparts; part++)
        if (part->is_wanted && part->need && !open_deciding(selection, part))
            return false;
    selection->latest = selection->straddles ? 0 : contents->last;
    for (uint32_t row = 0; selection->straddles && row < contents->rows; row++)
        if (history_has(selection->window, selection->times[row]) &&
            selection->times[row] > selection->latest)
            selection->latest = selection->times[row];
    choose_rows(selection, chooser);
    return open_sent(selection);
}

void selection_choose(struct selection *selection)
{
    struct chooser *chooser = malloc(sizeof(*chooser));
    char ignored[PMEV_ERROR_SIZE];

    selection->chosen = reallocarray(NULL, selection->contents->rows + 1, sizeof(struct chosen));
    if (chooser)
        memset(chooser->verdicts, 0, sizeof(chooser->verdicts));
    if (!chooser || !selection->chosen || !try_choosing(selection, chooser)) {
        selection->damage = pmev_block_damage(selection->block, ignored) ?: -ENOMEM;
        selection->count = 0;
        selection->lost = selection->contents->events;
    }
    free(chooser);
}

uint32_t selection_next(struct selection *selection, struct shaped *record)
{
    uint32_t lost = selection->lost < INT32_MAX ? (uint32_t)selection->lost : INT32_MAX;

    if (lost > 0) {
        uint64_t first = selection->contents->first;

        selection->lost -= lost;
        record->head = (struct pmev_record){ .flags = PM_EVENT_FLAG_MISSED, .missed = lost };
        record->nsec = first > selection->window.start ? first : selection->window.start;
        record->shape = NULL;
        return 1;
    }
    if (selection->next == selection->count)
        return 0;
    read_row(selection, selection->chosen[selection->next], FIELD_SENT, record);
    return selection->chosen[selection->next++].copies;
}

uint64_t selection_latest(const struct selection *selection)
{
    return selection->latest;
}

int selection_damage(const struct selection *selection, struct why *why)
{
    if (selection->damage == -ENOMEM)
        return why_no_memory(why);
    return pmev_block_damage(selection->block, why_text(why));
}
