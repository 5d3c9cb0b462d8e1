/* Lets, lists, units and comparisons of two fields give what arithmetic and the manual say. */
#include "unit/spec/model.h"
#include "unit/spec/sample.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>

struct bound {
    struct pmev_layout *layout;
    struct spec *spec;
    struct computed *pool;
    struct let lets[SPEC_LETS_MAX];
    struct vocabulary vocabulary;
    struct why why;
};

/* The sample's u32 is also wait_ms, and its u64 is also wait_ns. */
static int bind_clause(struct bound *bound, const char *text)
{
    struct pmev_field fields[COUNT(sample_fields) + 3] = {
        { SAMPLE_FIELD(u32, "u32"), .width = 4 },
        { SAMPLE_FIELD(u64, "u64"), .width = 8 },
        { SAMPLE_FIELD(pointer, "void *"), .kind = PMEV_CUSTOM, .render = (pmev_render_fn *)abort },
    };

    fields[0].name = "wait_ms";
    fields[1].name = "wait_ns";
    fields[2].name = "address";
    memcpy(fields + 3, sample_fields, sizeof(sample_fields));
    *bound = (struct bound){ layout_of(fields, COUNT(fields)) };
    bound->vocabulary.layout = bound->layout;
    int code = spec_parse(text, strlen(text), &bound->spec, &bound->why);
    if (code < 0)
        return code;
    const struct spec_clause *clause = &bound->spec->bare;
    code = filter_check(clause->predicate, &bound->vocabulary, 1, &bound->why);
    for (size_t i = 0; i < clause->nlets && code == 0; i++) {
        bound->lets[i].earlier = bound->vocabulary.lets;
        if ((code = vocabulary_check_let(&clause->lets[i], &bound->vocabulary, 1, &bound->why)) ==
            0)
            code = vocabulary_compute(&bound->vocabulary, &clause->lets[i], &bound->pool,
                                      &bound->lets[i].field, &bound->why);
        bound->vocabulary.lets = &bound->lets[i];
    }
    return code;
}

static void release(struct bound *bound)
{
    computed_free_pool(bound->pool);
    spec_free(bound->spec);
    pmev_layout_free(bound->layout);
}

/* Gives the last let's value, or else whether the predicate holds. */
static void evaluate(const char *text, struct sample sample, char *result, size_t size)
{
    struct pmev_event event = sample_event(&sample);
    char scratch[PMEV_TEXT_MAX];
    struct filter *filter;
    struct bound bound;
    const char *value;
    uint64_t number;

    if (bind_clause(&bound, text) != 0)
        ck_abort_msg("%s: %s", text, bound.why.text);
    const struct pmev_field *field = bound.vocabulary.lets ? bound.vocabulary.lets->field : NULL;
    if (!field) {
        filter_bind(&(struct filter_part){ bound.spec->bare.predicate, bound.vocabulary }, 1,
                    &filter, &bound.why);
        snprintf(result, size, "%s", !filter || filter_accepts(filter, &event) ? "yes" : "no");
        filter_free(filter);
    } else if (pmev_field_integer(field, &event, &number) == 0) {
        snprintf(result, size, field->is_signed ? "%" PRId64 : "%" PRIu64, number);
    } else {
        int length = pmev_field_text(field, &event, scratch, &value);
        snprintf(result, size, "%.*s", length, value);
    }
    release(&bound);
}

static const char *const answers[][2] = {
    { "| let x = 1 + 2 * 3 - 8 / 2 % 3", "6" },
    { "| let x = (1 + 2) * 3 << 1 & 0x1e", "18" },
    { "| let a = u32 * 2, x = a + a", "800" },
    { "| let u32 = u32 + 1, u32 = u32 + 1", "202" },
    { "| let x = u8 - u32", "-200" },
    { "| let x = s32 / 2", "-3" },
    { "| let x = u32 / u8 + u32 % u8", "0" },
    { "| let x = s64 / -1", "-9223372036854775808" },
    { "| let x = 0xffffffffffffffff + 2", "1" },
    { "| let x = (1 << 64) + (s32 >> 70) + (1 << s32)", "-1" },
    { "| let x = bucket(s32, 5)", "-10" },
    { "| let x = min(s32, u32) + max(s32, u32) + abs(s32)", "200" },
    { "| let x = wait_ms + 1s", "1200" },
    { "| let x = wait_ms + 500us", "200500000" },
    { "| let x = wait_ms - wait_ns", "50000000" },
    { "| let x = bucket(wait_ms, 150ms)", "150" },
    { "| let x = wait_ms / 1us", "200000" },
    { "| let x = address & 0xfff", "564" },
    { "| let x = ancestor(file, 2)", "/usr/lib" },
    { "| let x = ancestor(file, 9)", "/usr/lib/a b.so" },
    { "| let x = word(file, 2)", "b.so" },
    { "| let x = word(file, 3)", "" },
    { "| let x = substr(file, -2, 9)", "so" },
    { "| let x = substr(file, 5, 3)", "lib" },
    { "| let x = length(basename(file))", "6" },
    { "| let x = 'a b'", "a b" },
    { "| let x = comm", "bash" },
    { "wait_ms >= 100ms && wait_ms == 0.2s && wait_ms < 200001us && wait_ms > 199999us", "yes" },
    { "wait_ms > 200000us || wait_ms <= 199999us || wait_ms >= 200001us", "no" },
    { "wait_ms > wait_ns && s32 < u8 && s64 < u64 && u32 == $wait_ms", "yes" },
    { "u8 in (3, 0) && !(u32 in (1,2)) && tag in (x, 'a,b', abc)", "yes" },
    { "tag == $label && tag != $prev_comm && tag != label", "yes" },
    { "prev_comm == systemd-journald-x && prev_comm ~ systemd-journald*", "yes" },
    { "saddr_v6 == 0:0:0:0:0:0:0:1", "yes" },
    { "address > 4096 && address == 0x1234 && address & 4", "yes" },
};

START_TEST(each_example_has_its_answer)
{
    struct sample sample = { .u32 = 200,
                             .s32 = -7,
                             .u64 = 150000000,
                             .s64 = INT64_MIN,
                             .pointer = 0x1234,
                             .tag = "abc",
                             .label = "abc",
                             .prev_comm = "systemd-journal",
                             .saddr_v6 = { [15] = 1 },
                             .file_text = "/usr/lib/a b.so" };
    char result[64];

    evaluate(answers[_i][0], sample, result, sizeof(result));
    ck_assert_msg(strcmp(result, answers[_i][1]) == 0, "%s gives %s", answers[_i][0], result);
}
END_TEST

/* The text, the part of it that is at fault, and a part of the reason. */
static const char *const mistakes[][3] = {
    { "| let x = u8 / 0", "0", "divides by zero" },
    { "| let x = u8 + tag", "tag", "is text, and + needs a number" },
    { "| let x = basename(u8 + 1)", "+ 1)", "gives a number, and basename needs text" },
    { "| let x = bucket(u8, u32)", "u32)", "a constant above zero" },
    { "| let x = wait_ms + 1KiB", "+ 1KiB", "the other is a size" },
    { "| let x = u8+1", "+1", "a space on each side" },
    { "| let x = basenam(file)", "basenam(file)", "did you mean basename" },
    { "| let x = min(1)", ")", "takes 2 arguments" },
    { "| let x = 99999999999999999999", "99999999999999999999", "too large" },
    { "| let x = y, y = 1", "y, y = 1", "unknown field" },
    { "| let a=u8 * u8, b=a * a, c=b * b, d=c * c, e=d * d, f=e * e, g=f * f, h=g * g, i=h + h",
      "+ h", "steps" },
    { "u8 == 256", "256",
      "never be true: the field holds a whole number of its own unit, from 0 to 255" },
    { "u32 < 0", "0", "never be true" },
    { "u8 & 0", "0", "never be true" },
    { "u8 in (1, 300)", "300)", "never be true" },
    { "wait_ms == 1500us", "1500us", "never be true" },
    { "tag == abcde", "abcde", "at most 4 bytes" },
    { "daddr == 10.0.0", "10.0.0", "IPv4" },
    { "wait_ms > 1KiB", "1KiB", "is a duration" },
    { "u8 == $tag", "tag", "is text" },
    { "tag ~ $label", "~ $label", "needs a constant" },
    { "u8 == u33", "u33", "did you mean u32" },
    { "u8 in (1 2)", "2)", "a comma" },
    { "if u8 not in (1)", "not in (1)", "!(FIELD in" },
    { "u8 & O_A|O_B", "O_B", "in parentheses" },
};

START_TEST(each_mistake_is_refused_on_the_spot)
{
    const char *const *row = mistakes[_i];
    struct bound bound;

    ck_assert_msg(bind_clause(&bound, row[0]) < 0, "%s", row[0]);
    ck_assert_msg(strstr(bound.why.text, row[2]), "%s: %s", row[0], bound.why.text);
    ck_assert_str_eq(row[0] + bound.why.at, row[1]);
    release(&bound);
}
END_TEST

START_TEST(a_spec_may_have_only_so_many_terms)
{
    static char text[SPEC_TEXT_MAX];
    char *end = stpcpy(text, "u32 in (0");
    struct bound bound;

    for (int i = 1; i < SPEC_TERMS_MAX; i++)
        end += sprintf(end, ",%d", i);
    stpcpy(end, ")");
    ck_assert_int_eq(bind_clause(&bound, text), 0);
    release(&bound);
    stpcpy(end, ",7)");
    ck_assert_int_eq(bind_clause(&bound, text), -E2BIG);
    release(&bound);
}
END_TEST

/* Writes a formula of small values, which C can work out without overflow, and returns that. */
static int64_t make_formula(uint64_t *seed, const struct sample *sample, int depth, FILE *out)
{
    static const char *const names[] = { "u8", "s8", "-3", "7" };
    const int64_t values[] = { sample->u8, sample->s8, -3, 7 };
    size_t choice = unit_below(seed, depth ? 9 : 4);

    if (choice < 4) {
        fputs(names[choice], out);
        return values[choice];
    }
    fputc('(', out);
    int64_t a = make_formula(seed, sample, depth - 1, out);
    fprintf(out, " %c ", "+-*/%"[choice - 4]);
    int64_t b = make_formula(seed, sample, depth - 1, out);
    fputc(')', out);
    const int64_t results[] = { a + b, a - b, a * b, b ? a / b : 0, b ? a % b : 0 };
    return results[choice - 4];
}

START_TEST(random_formulas_agree_with_c)
{
    for (uint64_t round = 0, seed = 0; round < 3000; round++) {
        struct sample sample = { .u8 = unit_below(&seed, 100), .s8 = (int8_t)unit_random(&seed) };
        char text[512] = "| let x = ", result[32];
        FILE *out = fmemopen(text, sizeof(text), "a");
        int64_t expected = make_formula(&seed, &sample, 3, out);

        fclose(out);
        evaluate(text, sample, result, sizeof(result));
        if (strtoll(result, NULL, 10) != expected)
            ck_abort_msg("%s is %s, with u8=%d s8=%d", text, result, sample.u8, sample.s8);
    }
}
END_TEST

START_TEST(paths_are_cut_as_libc_cuts_them)
{
    for (uint64_t round = 0, seed = 0; round < 1000; round++) {
        struct sample sample = { 0 };
        char result[32], copy[32];

        for (size_t i = 0, length = 1 + unit_below(&seed, 7); i < length; i++)
            sample.file_text[i] = "/ab."[unit_below(&seed, 4)];
        if (strncmp(sample.file_text, "//", 2) == 0) /* which POSIX leaves open */
            continue;
        evaluate(round % 2 ? "| let x = dirname(file)" : "| let x = basename(file)", sample, result,
                 sizeof(result));
        memcpy(copy, sample.file_text, sizeof(copy));
        if (strcmp(result, round % 2 ? dirname(copy) : basename(copy)) != 0)
            ck_abort_msg("%s gives %s", sample.file_text, result);
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_example_has_its_answer, 0, COUNT(answers));
    tcase_add_loop_test(tests, each_mistake_is_refused_on_the_spot, 0, COUNT(mistakes));
    tcase_add_test(tests, a_spec_may_have_only_so_many_terms);
    tcase_add_test(tests, random_formulas_agree_with_c);
    tcase_add_test(tests, paths_are_cut_as_libc_cuts_them);
}
