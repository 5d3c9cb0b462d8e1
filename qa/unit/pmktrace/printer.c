#include "pmktrace/print/printer.h"
#include "unit/unit.h"

#define TIME 1798859045123456789ULL /* 2027-01-02T03:04:05Z */

enum { OFFSET = 1, MODE, NAME, STACK, NAMELESS };

static const char *const names[] = { [OFFSET] = "trace.field.s64.offset",
                                     [MODE] = "trace.field.u32.mode",
                                     [NAME] = "trace.field.string.a_x2db",
                                     [STACK] = "trace.field.string.stack" };

static char *name_of(void *context, pmID pmid)
{
    return pmid < NAMELESS ? strdup(names[pmid]) : NULL;
}

static char *format_of(void *context, const char *probe)
{
    static const char text[] = "name: b\nID: 1\nformat:\n"
                               "\tfield:u32 mode;\toffset:8;\tsize:4;\tsigned:0;\n\n"
                               "print fmt: \"%o\", REC->mode\n";

    return strcmp(probe, "a:b") == 0 ? strdup(text) : NULL;
}

struct fixture {
    uint64_t buffer[512];
    struct pmev_packer packer;
    struct printer printer;
};

static void start(struct fixture *fixture, bool json)
{
    pmNewZone("UTC");
    pmev_packer_init(&fixture->packer, fixture->buffer, sizeof(fixture->buffer));
    printer_init(&fixture->printer, json, (struct glossary){ NULL, name_of, format_of });
}

static void add_number(struct fixture *fixture, pmID pmid, int type, pmAtomValue atom)
{
    pmev_packer_param(&fixture->packer, &(struct pmev_param){ pmid, type, atom });
}

static void add_bytes(struct fixture *fixture, pmID pmid, int type, const char *text)
{
    pmev_packer_param(&fixture->packer,
                      &(struct pmev_param){ pmid, type, .data = text, .size = strlen(text) });
}

static void add_event(struct fixture *fixture, const char *probe, uint64_t nsec)
{
    pmev_packer_record(&fixture->packer, nsec, PM_EVENT_FLAG_POINT);
    add_bytes(fixture, 0, PM_TYPE_STRING, probe);
    add_number(fixture, 0, PM_TYPE_U64, (pmAtomValue){ .ull = nsec });
    add_number(fixture, 0, PM_TYPE_32, (pmAtomValue){ .l = 1 });
    add_number(fixture, 0, PM_TYPE_32, (pmAtomValue){ .l = 42 });
    add_number(fixture, 0, PM_TYPE_32, (pmAtomValue){ .l = 43 });
    add_bytes(fixture, 0, PM_TYPE_STRING, "cat");
}

static void expect(struct fixture *fixture, int code, const char *text)
{
    pmValueBlock *block = pmev_packer_finish(&fixture->packer);
    pmValueSet values = { 0, 1, PM_VAL_DPTR, { { PM_IN_NULL, { .pval = block } } } };

    ck_assert_int_eq(printer_print(&fixture->printer, &values), code);
    *output_reserve(&fixture->printer.output, 1) = '\0';
    ck_assert_str_eq(fixture->printer.output.text, text);
    printer_clear(&fixture->printer);
}

static void add_sample(struct fixture *fixture)
{
    add_event(fixture, "a:b", TIME);
    add_bytes(fixture, STACK, PM_TYPE_STRING, "inner\nouter\033");
    add_number(fixture, OFFSET, PM_TYPE_64, (pmAtomValue){ .ll = INT64_MIN });
    add_number(fixture, MODE, PM_TYPE_U32, (pmAtomValue){ .ul = 0644 });
    add_bytes(fixture, NAME, PM_TYPE_STRING, "x\ny");
    add_bytes(fixture, NAMELESS, PM_TYPE_AGGREGATE, "\x01\xff");
    pmev_packer_missed(&fixture->packer, TIME, 120);
}

START_TEST(json_has_the_documented_shape)
{
    struct fixture fixture;

    start(&fixture, true);
    add_sample(&fixture);
    expect(&fixture, 0,
           "{\"time\":\"2027-01-02T03:04:05.123456789Z\",\"probe\":\"a:b\",\"cpu\":1,\"pid\":42,"
           "\"tid\":43,\"comm\":\"cat\",\"fields\":{\"stack\":\"inner\\nouter\\u001b\","
           "\"offset\":-9223372036854775808,\"mode\":420,\"a-b\":\"x\\ny\",\"0.0.5\":\"01ff\"}}\n"
           "{\"time\":\"2027-01-02T03:04:05.123456789Z\",\"missed\":120}\n");
}
END_TEST

START_TEST(text_puts_frames_on_lines_and_a_gap_never_goes_back)
{
    struct fixture fixture;

    start(&fixture, false);
    add_sample(&fixture);
    expect(&fixture, 0,
           "03:04:05.123456789 cat             42/43 [001] a:b offset=-9223372036854775808 "
           "mode=0644 a-b=\"x\\ny\" 0.0.5=01ff\n    inner\n    outer\\x1b\n"
           "03:04:05.123456789 --- missed 120 ---\n");
    ck_assert_uint_eq(fixture.printer.events, 1);
    ck_assert_uint_eq(fixture.printer.missed, 120);
}
END_TEST

START_TEST(probes_that_share_a_field_keep_their_own_styles)
{
    static const char *const probes[] = { "a:b", "a:c", "a:b", "a:c" };
    struct fixture fixture;

    start(&fixture, false);
    for (uint64_t i = 0; i < 4; i++) {
        add_event(&fixture, probes[i], TIME + i * 1000000000);
        if (i == 2) /* as after another select */
            add_number(&fixture, OFFSET, PM_TYPE_64, (pmAtomValue){ .ll = 8 });
        add_number(&fixture, MODE, PM_TYPE_U32, (pmAtomValue){ .ul = 8 });
    }
    if (_i)
        fixture.printer.event_limit = 3;
    else
        fixture.printer.time_limit = TIME + 2000000000;
    expect(&fixture, 1,
           "03:04:05.123456789 cat             42/43 [001] a:b mode=010\n"
           "03:04:06.123456789 cat             42/43 [001] a:c mode=8\n"
           "03:04:07.123456789 cat             42/43 [001] a:b offset=8 mode=010\n");
}
END_TEST

START_TEST(a_record_without_the_common_parameters_is_an_error)
{
    struct fixture fixture;

    start(&fixture, true);
    pmev_packer_record(&fixture.packer, TIME, PM_EVENT_FLAG_POINT);
    add_number(&fixture, MODE, PM_TYPE_U32, (pmAtomValue){ .ul = 8 });
    expect(&fixture, PM_ERR_CONV, "");
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, json_has_the_documented_shape);
    tcase_add_test(tests, text_puts_frames_on_lines_and_a_gap_never_goes_back);
    tcase_add_loop_test(tests, probes_that_share_a_field_keep_their_own_styles, 0, 2);
    tcase_add_test(tests, a_record_without_the_common_parameters_is_an_error);
}
