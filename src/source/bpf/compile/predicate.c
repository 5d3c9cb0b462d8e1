/* predicate.c - compiles filters.
 *
 * A filter's negations are all in its tests, so taking a test that cannot be made here to have
 * passed can only let more events through. */
#include "schema/syscalls/probes.h"
#include "source/bpf/compile/compiler.h"
#include "spec/program.h"

#include <string.h>
#include <sys/param.h>

struct test {
    struct compiler *compiler;
    struct view view;
    const struct node *node;
    int yes, no; /* where to go if the field has the value, before any negation */
    int passes;
};

static bool write_number(const struct test *test)
{
    const struct node *node = test->node;
    struct code *code = test->compiler->code;
    unsigned width = node->field->width;

    if (!fields_load(test->compiler, test->view, node->field, R1))
        return false;
    if (node->kind == NODE_BITS) {
        code_op(code, R1, BPF_AND, (int64_t)(node->bits & node->mask));
        code_if(code, R1, BPF_JEQ, 0, test->no);
    } else {
        code_op(code, R1, BPF_SUB, (int64_t)node->low);
        code_extend(code, R1, width, false);
        code_if(code, R1, BPF_JGT, (int64_t)node->span, test->no);
    }
    code_goto(code, test->yes);
    return true;
}

static bool write_constant(const struct test *test)
{
    const struct pmev_field *field = test->node->field;
    char text[PMEV_TEXT_MAX];
    size_t length = field->render(field->render_context, NULL, "", 0, text, sizeof(text));

    code_goto(test->compiler->code,
              pattern_matches(&test->node->pattern, text, length) ? test->yes : test->no);
    return true;
}

static void write_undecided(const struct test *test)
{
    test->compiler->compiled->can_be_undecided = true;
    CODE_PUT(test->compiler->code, FRAME, struct frame, undecided, 1);
    code_goto(test->compiler->code, test->passes);
}

static bool is_named(const struct pattern *pattern, size_t call)
{
    char name[SYSCALL_NAME_SIZE];

    syscall_name((uint16_t)call, name);
    return pattern_matches(pattern, name, strlen(name));
}

/* The name of a call is known by its index, so the pattern is tried here on every name. */
static bool write_call_name(const struct test *test, struct spot spot)
{
    struct code *code = test->compiler->code;
    int unknown = code_label(code);

    code_load(code, sizeof(uint16_t), R1, spot.base, spot.offset);
    code_if(code, R1, BPF_JGE, (int64_t)syscall_count(), unknown);
    for (size_t first = 0; first < syscall_count(); first++) {
        size_t past = first;

        while (past < syscall_count() && is_named(&test->node->pattern, past))
            past++;
        if (past > first) {
            code_address(code, R2, R1, -(int32_t)first);
            code_if(code, R2, BPF_JLT, (int64_t)(past - first), test->yes);
        }
        first = past;
    }
    code_goto(code, test->no);
    code_place(code, unknown);
    write_undecided(test);
    return true;
}

static size_t find_cgroup_test(struct compiled *compiled, const struct pattern *pattern)
{
    for (size_t i = 0; i < compiled->ncgroup_tests; i++) {
        const struct pattern *known = compiled->cgroup_tests[i];

        if (known->shape == pattern->shape && known->length == pattern->length &&
            memcmp(known->text, pattern->text, pattern->length) == 0)
            return i;
    }
    if (compiled->ncgroup_tests == CGROUP_TESTS_MAX)
        return CGROUP_TESTS_MAX;
    compiled->cgroup_tests[compiled->ncgroup_tests] = pattern;
    return compiled->ncgroup_tests++;
}

/* A cgroup keeps its path for life, so the agent tests each one once and leaves its verdict. */
static bool write_cgroup(const struct test *test, struct spot spot)
{
    struct code *code = test->compiler->code;
    size_t index = find_cgroup_test(test->compiler->compiled, &test->node->pattern);
    int unknown = code_label(code);

    if (index == CGROUP_TESTS_MAX)
        return false;
    code_load(code, WORD, R1, spot.base, spot.offset);
    code_move(code, R2, R1);
    code_op(code, R2, BPF_AND, CGROUP_VERDICTS - 1);
    code_op(code, R2, BPF_LSH, 3);
    code_map_value(code, R3, MAP_CONTROL, offsetof(struct control, verdicts));
    code_op_reg(code, R3, BPF_ADD, R2);
    code_load(code, WORD, R3, R3, 0);
    code_move(code, R2, R3);
    code_op(code, R2, BPF_RSH, CGROUP_TESTS_MAX);
    code_if_reg(code, R2, BPF_JNE, R1, unknown);
    code_if(code, R3, BPF_JSET, 1 << index, test->yes);
    code_goto(code, test->no);
    code_place(code, unknown);
    write_undecided(test);
    return true;
}

static void write_bytes_equal(struct code *code, struct spot spot, const char *bytes, size_t length,
                              int differs)
{
    for (size_t at = 0, size = WORD; at < length; at += size) {
        union {
            uint8_t u8;
            uint16_t u16;
            uint32_t u32;
            uint64_t u64;
        } chunk;

        while (size > length - at)
            size /= 2;
        memcpy(&chunk, bytes + at, size);
        const uint64_t values[] = {
            [1] = chunk.u8, [2] = chunk.u16, [4] = chunk.u32, [8] = chunk.u64
        };
        code_load(code, (unsigned)size, R1, spot.base, spot.offset + (int32_t)at);
        code_if(code, R1, BPF_JNE, (int64_t)values[size], differs);
    }
}

/* Tries the pattern at each place where it could start, up to the text's NUL. */
static bool write_text(const struct test *test, struct spot spot)
{
    const struct pattern *pattern = &test->node->pattern;
    struct code *code = test->compiler->code;
    bool slides = pattern->shape == PATTERN_SUFFIX || pattern->shape == PATTERN_INSIDE;
    bool ends = pattern->shape == PATTERN_SUFFIX || pattern->shape == PATTERN_WHOLE;
    char bytes[IMAGE_EVENT_BYTES + 1] = "";

    if (pattern->shape == PATTERN_GENERAL)
        return false;
    memcpy(bytes, pattern->text, MIN(pattern->length, IMAGE_EVENT_BYTES));
    for (size_t room = test->node->field->size; room >= pattern->length; room--, spot.offset++) {
        int differs = code_label(code);

        write_bytes_equal(code, spot, bytes, MIN(pattern->length + ends, room), differs);
        code_goto(code, test->yes);
        code_place(code, differs);
        if (!slides || room == 0)
            break;
        code_load(code, 1, R1, spot.base, spot.offset);
        code_if(code, R1, BPF_JEQ, 0, test->no);
    }
    code_goto(code, test->no);
    return true;
}

static bool write_test(const struct test *test)
{
    const struct pmev_field *field = test->node->field;
    struct spot spot;

    if (test->node->kind == NODE_RANGE || test->node->kind == NODE_BITS)
        return write_number(test);
    if (test->node->kind != NODE_TEXT)
        return false;
    if (fields_is_constant(field))
        return write_constant(test);
    if (!fields_locate(test->compiler, test->view, field, &spot))
        return false;
    if (filter_is_task_field(field, offsetof(struct pmev_event, cgroup)))
        return write_cgroup(test, spot);
    if (syscall_field_is_name(field))
        return write_call_name(test, spot);
    return field->kind == PMEV_STRING && write_text(test, spot);
}

static void write_node(struct compiler *compiler, struct view view, const struct node *node,
                       int passes, int fails)
{
    struct code *code = compiler->code;
    struct test test = {
        compiler, view, node, node->negated ? fails : passes, node->negated ? passes : fails, passes
    };

    if (node->kind == NODE_ALL || node->kind == NODE_ANY) {
        bool is_all = node->kind == NODE_ALL;

        for (const struct node *member = node->members; member; member = member->next) {
            int next = code_label(code);

            write_node(compiler, view, member, is_all ? next : passes, is_all ? fails : next);
            code_place(code, next);
        }
        code_goto(code, is_all ? passes : fails);
    } else if (node->kind == NODE_TRUE || node->kind == NODE_FALSE) {
        code_goto(code, node->kind == NODE_TRUE ? passes : fails);
    } else if (!write_test(&test)) {
        if (compiler_is_whole(compiler) && !view.is_early)
            compiler_decline(compiler, "the kernel cannot make this test of %s",
                             node->field ? node->field->name : "a value");
        compiler->has_guessed = true;
        code_goto(code, passes);
    }
}

void predicate_write(struct compiler *compiler, struct view view, const struct filter *filter,
                     int rejected)
{
    if (!filter)
        return;
    int passes = code_label(compiler->code);
    write_node(compiler, view, filter->root, passes, rejected);
    code_place(compiler->code, passes);
}

void predicate_write_reset(struct compiler *compiler)
{
    if (compiler->compiled->can_be_undecided)
        CODE_PUT(compiler->code, FRAME, struct frame, undecided, 0);
}

void predicate_write_if_undecided(struct compiler *compiler, int label)
{
    if (!compiler->compiled->can_be_undecided)
        return;
    CODE_LOAD(compiler->code, R1, FRAME, struct frame, undecided);
    code_if(compiler->code, R1, BPF_JNE, 0, label);
}
