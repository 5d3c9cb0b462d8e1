/* The parser reads text as people type it, and points at each mistake. */
#include "base/nearest.h"
#include "spec/spec.h"
#include "unit/unit.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static void describe_clause(FILE *out, const struct spec_clause *clause)
{
    static const char *const stacks[] = { "", " kernel", " user" };

    fprintf(out, "{%s%s", clause->probe.text ? clause->probe.text : "",
            clause->predicate ? " if" : "");
    for (size_t i = 0; i < clause->nselect; i++)
        fprintf(out, " +%s", clause->select[i].text);
    if (clause->limit)
        fprintf(out, " %" PRIu64 "/%" PRIu64, clause->limit, clause->limit_nsec);
    fprintf(out, "%s}", stacks[clause->stack]);
}

/* Each clause in braces, the bare one last, and then the settings.  The caller frees it. */
static char *describe(const char *text)
{
    static const char *const options[SPEC_OPTIONS] = { "buffer",
                                                       "overflow",
                                                       "batch",
                                                       "bytes",
                                                       "tree",
                                                       "idle",
                                                       "self",
                                                       [SPEC_READERS] = "readers",
                                                       [SPEC_ALWAYS] = "always" };
    struct spec *spec;
    struct why why;
    char *description;
    size_t size;

    ck_assert_msg(spec_parse(text, strlen(text), &spec, &why) == 0, "%s: %s", text, why.text);
    FILE *out = open_memstream(&description, &size);
    for (size_t i = 0; i < spec->nclauses; i++)
        describe_clause(out, &spec->clauses[i]);
    describe_clause(out, &spec->bare);
    for (int i = 0; i < SPEC_OPTIONS; i++)
        if (spec->settings[i].given)
            fprintf(out, " %s=%" PRIu64, options[i], spec->settings[i].value);
    fclose(out);
    spec_free(spec);
    return description;
}

static const struct {
    const char *text, *parsed;
} readings[] = {
    { "", "{}" },
    { "\ufeff # note\r\n\r\n ;; \t\r\n", "{}" },
    { "\ufeffa:b\r\n\r\nc:d # e:f; g:h\r\n", "{a:b}{c:d}{}" },
    { "xhci-hcd:*;9p:*; *:* ; s:[!a]?*", "{xhci-hcd:*}{9p:*}{*:*}{s:[!a]?*}{}" },
    { "sched_switch; sys_enter_open* if a==1; x|stack",
      "{sched_switch}{sys_enter_open* if}{x kernel}{}" },
    { "kprobe:vfs_read(name=file->f_path.dentry->d_name.name, n=count) if n > 1",
      "{kprobe:vfs_read(name=file->f_path.dentry->d_name.name, n=count) if}{}" },
    { "kprobe:f(a=+0(%di),\n b=c)", "{kprobe:f(a=+0(%di),  b=c)}{}" },
    { "uprobe:\"/opt/a b;c\":f@V_1+0x10|stack user", "{uprobe:\"/opt/a b;c\":f@V_1+0x10 user}{}" },
    { "set:x; if:y; set == 1; if != 2", "{set:x}{if:y}{ if}" },
    { "saddr_v6==::1", "{ if}" },
    { "IF(a == 1)", "{ if}" },
    { "!(a == '#;') # b", "{ if}" },
    { "a:b\u00a0If x\u00a0== 1 | SELECT p, q, p | Limit 10/S | STACK Kernel",
      "{a:b if +p +q 10/1000000000 kernel}{}" },
    { "a:b\n  if x == 1\n\n # why\n  && y == 2\n  || z ==\n 3\n  | select p,\n q\nc:d",
      "{a:b if +p +q}{c:d}{}" },
    { "a:b if (x\n==\n1\n) &&\n y == 2 |\n limit 5 / ms", "{a:b if 5/1000000}{}" },
    { "a:b\nx == 1", "{a:b}{ if}" },
    { "a:b | if x == 1 | if y == 2", "{a:b if}{}" },
    { "a:b; | select x; | limit 60/min", "{a:b}{ +x 60/60000000000}" },
    { "x == 1 | limit 3/10s", "{ if 3/10000000000}" },
    { "set buffer=1KiB\nif x == 1", "{ if} buffer=1024" },
    { "SET Buffer = 1gib, overflow=DROP-NEW,\n tree=7; set self=yes, readers=pcp, always=no",
      "{} buffer=1073741824 overflow=1 tree=7 self=1 readers=1 always=0" },
    { "set batch=5, batch=1000000, batch=1.5KiB, idle=30d",
      "{} batch=1000000 bytes=1536 idle=2592000000000000" },
};

START_TEST(specs_are_read_as_written)
{
    char *parsed = describe(readings[_i].text);

    ck_assert_str_eq(parsed, readings[_i].parsed);
    free(parsed);
}
END_TEST

/* A ^ in the text marks the place of the mistake. */
static const struct {
    const char *text, *says;
} mistakes[] = {
    { "pid ^= 1", "write == in place of \"=\"" },
    { "a:b if x^=~y", "write ~" },
    { "a == 1 ^AND b == 2", "write &&" },
    { "(a == 1 ^or b == 2)", "write ||" },
    { "a == 1 ^& b == 2", "write &&" },
    { "a == 1 | ^b == 2", "write ||" },
    { "^not a == 1", "write !" },
    { "a == ^\"b\nc == \"d\"", "never closed" },
    { "a:b if ^(x == 1 && (y == 2)", "never closed" },
    { "kprobe:f^(a=b; c:d", "never closed" },
    { "a == 1^)", "closes nothing" },
    { "a == ^\u201cb\u201d", "curly" },
    { "uprobe:^\u2018/a b\u2019:f", "curly" },
    { "a ==^", "expected a value" },
    { "a == 1 &&^;", "a field's name" },
    { "a:b if x ^&& y == 1", "one of ==" },
    { "a == b ^c", "needs quotes" },
    { "a:b ^x == 1", "\"if\"" },
    { "a:b ^select x", "| before a stage" },
    { "^select x", "| before a stage" },
    { "a:b^, c:d", ";" },
    { "a:b ^|| c:d", ";" },
    { "pid ^1", "an operator" },
    { "a:b ^\x1b[0m", "control character 0x1b" },
    { "a:b->c:d^", "\"by\"" },
    { "a:b ->^", "the probe that ends" },
    { "a:b -> c:d by^", "a field's name" },
    { "a:b -> c:d by k ^j", "a comma between keys" },
    { "a:b -> c:d by k ^== j", "a single =" },
    { "a:b -> c:d by a, b, c, d, ^e", "at most 4 keys" },
    { "a:b -> c:d by a, b parent ^c", "one field for each key" },
    { "a:b -> c:d by k -> e:f^", "\"by\" and the fields" },
    { "a:b | select x ^-> c:d by k", "before any stage" },
    { "set lanes=^0", "1 to 256, or cpu" },
    { "a:b | ^average ret by comm", "unknown stage \"average\"; expected if" },
    { "a:b | ^slect x", "did you mean select" },
    { "a:b |^", "if, let, select, limit, stack, open, trigger, count" },
    { "a:b | select x ^y", "comma" },
    { "a:b | select x | ^select y", "twice" },
    { "a:b | limit 10^", "/s" },
    { "a:b | limit ^0/s", "at least 1" },
    { "a:b | limit 1/^week", "1000/s" },
    { "a:b | stack ^all", "kernel, user or both" },
    { "set ^bufer=1MiB", "did you mean buffer?" },
    { "set buffer=^1023", "1KiB to 1GiB" },
    { "set buffer=^10ms", "1KiB to 1GiB" },
    { "set buffer=4096 ^KiB", "no space before a unit" },
    { "set batch=^1000001", "1 to 1000000 records" },
    { "set batch=^16MiB", "15MiB" },
    { "set idle=^600", "duration" },
    { "set idle=^99ms", "100ms" },
    { "set tree=^-1", "process id" },
    { "set self=^maybe", "yes or no" },
    { "set self^", "= after" },
};

START_TEST(mistakes_are_explained_on_the_spot)
{
    const char *marked = mistakes[_i].text;
    int at = (int)strcspn(marked, "^");
    struct spec *spec = NULL;
    struct why why;
    char text[128];

    snprintf(text, sizeof(text), "%.*s%s", at, marked, marked + at + 1);
    ck_assert_msg(spec_parse(text, strlen(text), &spec, &why) == -EINVAL, "%s", text);
    ck_assert_msg(why.at == at && strstr(why.text, mistakes[_i].says), "%s: at %d: %s", marked,
                  why.at, why.text);
    ck_assert_ptr_null(spec);
}
END_TEST

static int parse_status(const char *text, size_t length)
{
    struct spec *spec = NULL;
    struct why why;
    int status = spec_parse(text, length, &spec, &why);

    spec_free(spec);
    return status;
}

static int parse_nested(char *text, size_t depth)
{
    memset(text, '(', depth);
    memset(stpcpy(text + depth, "a==1"), ')', depth);
    return parse_status(text, 2 * depth + 4);
}

START_TEST(limits_are_exact)
{
    static char text[SPEC_TEXT_MAX + 1];

    ck_assert_int_eq(parse_nested(text, SPEC_DEPTH_MAX), 0);
    ck_assert_int_eq(parse_nested(text, SPEC_DEPTH_MAX + 1), -E2BIG);
    memset(text, '!', sizeof(text));
    sprintf(text + SPEC_TEXT_MAX - 4, "a==1");
    ck_assert_int_eq(parse_status(text, SPEC_TEXT_MAX), 0);
    ck_assert_int_eq(parse_status(text, SPEC_TEXT_MAX + 1), -E2BIG);
    ck_assert_int_eq(parse_status("a\0:\0b\0", 6), -EINVAL);
}
END_TEST

START_TEST(sizes_and_durations_are_read_alone)
{
    struct why why;
    uint64_t value;

    ck_assert(spec_parse_size("8M", &value, &why) == 0 && value == 8 << 20);
    ck_assert(spec_parse_size("4096", &value, &why) == 0 && value == 4096);
    ck_assert(spec_parse_duration("1.5m", &value, &why) == 0 && value == 90000000000);
    ck_assert_int_eq(spec_parse_size("-1KiB", &value, &why), -EINVAL);
    ck_assert_int_eq(spec_parse_size("", &value, &why), -EINVAL);
    ck_assert_int_eq(spec_parse_duration("10", &value, &why), -EINVAL);
    ck_assert_int_eq(spec_parse_duration("0.5ns", &value, &why), -EINVAL);
}
END_TEST

START_TEST(the_nearest_names_are_offered_once_and_in_order)
{
    static const char *const names[] = { "sched_waking", "sched:sched_wakup_new", "irq_entry",
                                         "sched_wakeup", "sched_wakeup",          "SCHED_WAKUP" };
    struct nearest nearest;
    struct why why;

    nearest_init(&nearest, "sched_wakup");
    why_set_at(&why, 0, 7, "no");
    nearest_suggest(&nearest, &why);
    ck_assert_str_eq(why.text, "no");
    for (size_t i = 0; i < COUNT(names); i++)
        nearest_offer(&nearest, names[i]);
    nearest_suggest(&nearest, &why);
    ck_assert_str_eq(why.text, "no; did you mean SCHED_WAKUP, sched_wakeup or sched_waking?");
    ck_assert_int_eq(why.at, 7);
}
END_TEST

/* Straight from the definition. */
static unsigned edits(const char *a, const char *b)
{
    if (!*a || !*b)
        return (unsigned)(strlen(a) + strlen(b));

    unsigned dropped = edits(a + 1, b), added = edits(a, b + 1);
    unsigned changed = edits(a + 1, b + 1) + (*a != *b);
    unsigned swapped = a[0] == b[1] && a[1] == b[0] ? edits(a + 2, b + 2) + 1 : changed;
    return MIN(MIN(dropped, added) + 1, MIN(changed, swapped));
}

START_TEST(a_name_is_near_if_few_edits_lead_to_it)
{
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        char words[2][9] = { "", "" };
        struct nearest nearest;

        for (size_t w = 0; w < 2; w++)
            for (size_t i = unit_below(&seed, 9); i > 0; i--)
                words[w][i - 1] = "abc"[unit_below(&seed, 3)];
        nearest_init(&nearest, words[0]);
        nearest_offer(&nearest, words[1]);

        unsigned distance = edits(words[0], words[1]);
        if (distance <= (strlen(words[0]) + 1) / 3)
            ck_assert(nearest.count == 1 && nearest.best[0].distance == distance);
        else
            ck_assert(nearest.count == 0 || strstr(words[1], words[0]));
    }
}
END_TEST

static void remove_all(char *text, const char *escape, size_t kept)
{
    while ((text = strstr(text, escape)))
        memmove(text, text + strlen(escape) - kept, strlen(text + strlen(escape) - kept) + 1);
}

START_TEST(every_example_in_the_manual_parses)
{
    FILE *page = fopen("man/ktrace-spec.7", "r");
    char *text = NULL;
    size_t size, examples = 0;

    ck_assert_ptr_nonnull(page);
    ck_assert_int_gt(getdelim(&text, &size, '\0', page), 0);
    fclose(page);
    remove_all(text, "\\-", 1);
    for (char *start = text, *end; (start = strstr(start, "\n.EX\n")); start = end + 1) {
        end = strstr(start, "\n.EE\n");
        ck_assert_ptr_nonnull(end);
        *end = '\0';
        free(describe(start + strlen("\n.EX\n")));
        examples++;
    }
    ck_assert_uint_gt(examples, 5);
    free(text);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, specs_are_read_as_written, 0, COUNT(readings));
    tcase_add_loop_test(tests, mistakes_are_explained_on_the_spot, 0, COUNT(mistakes));
    tcase_add_test(tests, limits_are_exact);
    tcase_add_test(tests, sizes_and_durations_are_read_alone);
    tcase_add_test(tests, the_nearest_names_are_offered_once_and_in_order);
    tcase_add_test(tests, a_name_is_near_if_few_edits_lead_to_it);
    tcase_add_test(tests, every_example_in_the_manual_parses);
}
