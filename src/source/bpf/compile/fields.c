/* fields.c - finds the fields of events and spans in images, and notes which words are needed. */
#include "source/bpf/compile/compiler.h"
#include "spec/computed.h"
#include "spec/program.h"

#define TASK_MEMBER(type, in_type, member)                                                         \
    {                                                                                              \
        offsetof(type, in_type), offsetof(struct image, member), CODE_MEMBER(struct image, member) \
    }
#define HEADER(member) TASK_MEMBER(struct pmev_event, member, member)
#define OF_END(member) TASK_MEMBER(struct span_head, end.member, member)

/* Each list ends with a size of 0. */
static const struct task_member {
    uint32_t offset, in_image, size;
} header_members[] = { HEADER(pid),  HEADER(tid),    HEADER(uid), HEADER(cpu),
                       HEADER(comm), HEADER(cgroup), { 0 } },
  end_members[] = { OF_END(pid), OF_END(tid), OF_END(cpu), OF_END(comm), { 0 } };

bool fields_is_constant(const struct pmev_field *field)
{
    return field->place == PMEV_INLINE && field->kind == PMEV_CUSTOM && field->size == 0;
}

static bool take(struct compiler *compiler, struct view view, bool of_start, uint32_t offset,
                 uint32_t size, struct spot *spot)
{
    if (size == 0 || offset > sizeof(struct image) || size > sizeof(struct image) - offset ||
        (view.is_early && !of_start))
        return false;
    if (of_start && !view.is_early) {
        offset += offsetof(struct held, image);
        *spot = (struct spot){ HELD, (int32_t)offset, offsetof(struct message, held) + offset };
        compiler->compiled->start_needs |= IMAGE_WORDS(offset - offsetof(struct held, image), size);
    } else {
        compiler->site->needs |= IMAGE_WORDS(offset, size);
        offset += offsetof(struct message, now);
        *spot = (struct spot){ FRAME, (int32_t)offset, offset };
    }
    return true;
}

static bool locate_task(struct compiler *compiler, struct view view, const struct pmev_field *field,
                        struct spot *spot)
{
    bool is_header = field->place == PMEV_HEADER;
    const struct task_member *member = is_header ? header_members : end_members;

    while (member->size && member->offset != field->offset)
        member++;
    return take(compiler, view, is_header && view.join, member->in_image, member->size, spot);
}

/* A span that stands for a row starts at time 0, so its duration is the time of its end. */
static bool locate_duration(struct view view, struct spot *spot)
{
    *spot = (struct spot){ FRAME, offsetof(struct frame, duration), FRAME_NOW(nsec) };
    return !view.is_early;
}

bool fields_locate(struct compiler *compiler, struct view view, const struct pmev_field *field,
                   struct spot *spot)
{
    const struct join *join = view.join;
    uint32_t offset = field->offset;

    if (field->place == PMEV_HEADER)
        return locate_task(compiler, view, field, spot);
    if (field->place != PMEV_INLINE)
        return false;
    if (join && offset == offsetof(struct span_head, duration))
        return locate_duration(view, spot);
    if (join && offset < join->end_at)
        return locate_task(compiler, view, field, spot);
    bool of_start = join && offset >= join->start_at;
    if (join)
        offset -= of_start ? join->start_at : join->end_at;
    /* Before the thread's id are the type and the flags, which only tracefs writes. */
    return offset >= sizeof(int32_t) &&
           take(compiler, view, of_start, offsetof(struct image, event) + offset, field->size,
                spot);
}

bool fields_load(struct compiler *compiler, struct view view, const struct pmev_field *field,
                 enum reg to)
{
    struct spot spot;

    if (field->kind == PMEV_INTEGER && computed_of(field))
        return formula_write(compiler, view, computed_of(field), to);
    if (field->kind != PMEV_INTEGER || !fields_locate(compiler, view, field, &spot))
        return false;
    code_load(compiler->code, field->size, to, spot.base, spot.offset);
    if (field->is_signed || field->width < field->size)
        code_extend(compiler->code, to, field->width, field->is_signed);
    return true;
}

/* What FORMULA_OTHER reads is known only to its maker, so it counts as a field in no image. */
void fields_visit_stored(const struct pmev_field *field, computed_visit_fn *visit, void *context)
{
    if (!field || fields_is_constant(field))
        return;
    const struct computed *computed = computed_of(field);
    if (!computed || computed->kind == FORMULA_OTHER)
        visit(context, field);
    for (size_t i = 0; computed && i < FORMULA_OPERANDS_MAX; i++)
        fields_visit_stored(computed->operands[i], visit, context);
}

void fields_visit_output(const struct plan *plan, const struct rule *rule, computed_visit_fn *visit,
                         void *context)
{
    const struct summary_reader *reader = rule->reader;
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(rule->layout, &count);
    bool is_sent = !plan->summary || rule->is_listed || plan->open == SPEC_OPEN_TOO;

    for (size_t i = 0; is_sent && i < count; i++)
        if (!fields[i].hidden)
            fields_visit_stored(&fields[i], visit, context);
    for (size_t i = 0; reader && i < SPEC_TABLE_KEYS_MAX; i++)
        fields_visit_stored(reader->keys[i], visit, context);
    for (size_t i = 0; reader && i < SPEC_TABLE_VALUES_MAX; i++)
        fields_visit_stored(reader->values[i], visit, context);
}

int32_t fields_known_number(const struct compiler *compiler)
{
    const struct site *site = compiler->site;

    if (site->kind == SITE_ENTER || site->kind == SITE_EXIT)
        return -1;
    return (int32_t)(compiler->probe - site->probes);
}

void fields_load_number(struct compiler *compiler, enum reg to)
{
    if (fields_known_number(compiler) < 0)
        CODE_LOAD(compiler->code, to, FRAME, struct frame, number);
    else
        code_set(compiler->code, to, fields_known_number(compiler));
}

void fields_write_clock(struct code *code)
{
    int known = code_label(code);

    code_load(code, WORD, R0, FRAME, FRAME_NOW(nsec));
    code_if(code, R0, BPF_JNE, 0, known);
    code_helper(code, BPF_FUNC_ktime_get_boot_ns);
    code_store(code, WORD, FRAME, FRAME_NOW(nsec), R0);
    code_place(code, known);
}

void fields_write_start(struct compiler *compiler, enum reg to, int32_t to_offset, enum reg from,
                        int32_t from_offset)
{
    for (int32_t at = 0; at < (int32_t)sizeof(struct image); at += WORD)
        if (compiler->compiled->start_needs & IMAGE_WORDS(at, WORD))
            code_copy(compiler->code, to, to_offset + at, from, from_offset + at, WORD);
}
