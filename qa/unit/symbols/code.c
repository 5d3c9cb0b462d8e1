/* Where functions are probed.  A breakpoint in the middle of an instruction corrupts a program, so
 * the decoding of the system's own libraries is checked against objdump's. */
#include "base/array.h"
#include "symbols/code/sites.h"
#include "symbols/view.h"
#include "unit/unit.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

static struct elf_file *file;
static struct program *program;
static char path[PATH_MAX];

static void load(const char *name)
{
    struct why why;
    int fd = view_locate(0, name, &why);

    ck_assert_msg(fd >= 0, "%s", why.text);
    ck_assert(view_path_of(fd, path));
    ck_assert_int_eq(elf_file_new(fd, name, 0, &file, &why), 0);
    ck_assert_ptr_nonnull(program = program_new(file));
}

static void unload(void)
{
    program_free(program);
    elf_file_free(file);
}

static const char *const libraries[] = { "libc", "libcrypto", "libstdc++" };

START_TEST(instructions_start_where_objdump_says)
{
    struct body body = { 0 };
    size_t agreed = 0, functions = 0, refused = 0;
    char command[2 * PATH_MAX], line[1024], *end;
    bool is_decoded = false;

    load(libraries[_i]);
    snprintf(command, sizeof(command), "objdump -d -j .text --no-show-raw-insn '%s'", path);
    FILE *listing = popen(command, "r"); // NOLINT(cert-env33-c): the path is the system's
    while (fgets(line, sizeof(line), listing)) {
        uint64_t address = strtoull(line, &end, 16);
        struct extent extent;

        if (*end != ':' || end[1] != '\t')
            continue;
        if (address >= body.extent.end && program_extent(program, address, &extent) &&
            extent.start == address) {
            free(body.instructions);
            is_decoded = program_decode(program, extent, SIZE_MAX, &body);
            functions++;
            refused += !is_decoded;
        }
        if (!is_decoded || address >= body.extent.end)
            continue;
        const struct instruction *at = body_find(&body, address);
        bool returns = strstr(end, "\tret") || strstr(end, " ret");
        if (!at || returns != (at->flow == FLOW_RETURN)) /* an assertion costs a write */
            ck_abort_msg("in %s:%s", path, line);
        agreed++;
    }
    ck_assert_int_eq(pclose(listing), 0);
    ck_assert_uint_gt(agreed, 100000);
    ck_assert_msg(refused * 100 < functions, "%zu of %zu are refused", refused, functions);
    free(body.instructions);
    unload();
}
END_TEST

static uint64_t address_of(const char *name)
{
    const struct elf_symbol *symbols;
    struct why why;
    size_t count;

    ck_assert_int_eq(elf_file_symbols(file, &symbols, &count, &why), 0);
    for (size_t i = 0; i < count; i++)
        if (strcmp(symbols[i].name, name) == 0 && !symbols[i].is_superseded)
            return symbols[i].address;
    ck_abort_msg("there is no %s", name);
    return 0;
}

START_TEST(the_return_address_is_left_to_whatever_may_read_it)
{
    static const char *const unsafe[] = { "_setjmp", "getcontext",  "swapcontext", "vfork",
                                          "dlsym",   "backtrace",   "qsort",       "read",
                                          "malloc",  "pthread_once" };

    load("libc");
    for (size_t i = 0; i < ARRAY_COUNT(unsafe); i++)
        ck_assert_msg(!sites_can_replace_return(program, address_of(unsafe[i])), "%s", unsafe[i]);
#ifdef __x86_64__
    ck_assert(sites_can_replace_return(program, address_of("abs")));
#endif
    unload();
}
END_TEST

START_TEST(the_functions_that_people_time_have_all_their_returns)
{
    static const char *const names[] = { "malloc",
                                         "calloc",
                                         "realloc",
                                         "free",
                                         "read",
                                         "fopen",
                                         "getaddrinfo",
                                         "pthread_mutex_lock",
                                         "pthread_cond_wait" };
    struct exits exits;

    load("libc");
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        const char *refusal = sites_exits(program, address_of(names[i]), &exits);
        ck_assert_msg(!refusal && exits.count, "%s: %s", names[i], refusal);
        for (size_t j = 0; j < exits.count; j++)
            ck_assert_msg(exits.items[j].kind != EXIT_UNSEEN, "%s", names[i]);
    }
    unload();
}
END_TEST

START_TEST(arm64_jumps_have_their_targets)
{
    static const struct {
        uint32_t word;
        enum flow flow;
        int64_t distance;
    } cases[] = {
        { 0xd65f03c0, FLOW_RETURN, 0 },        /* ret */
        { 0xd65f0bff, FLOW_RETURN, 0 },        /* retaa */
        { 0x17fffffe, FLOW_JUMP, -8 },         /* b */
        { 0x94000004, FLOW_CALL, 16 },         /* bl */
        { 0x54ffffe1, FLOW_BRANCH, -4 },       /* b.ne */
        { 0xb4000040, FLOW_BRANCH, 8 },        /* cbz x0 */
        { 0x3707ffc0, FLOW_BRANCH, -8 },       /* tbnz w0, #0 */
        { 0xd61f0220, FLOW_INDIRECT_JUMP, 0 }, /* br x17 */
        { 0xd63f0020, FLOW_INDIRECT_CALL, 0 }, /* blr x1 */
        { 0xa9bf7bfd, FLOW_ONWARD, 0 },        /* stp x29, x30, [sp, #-16]! */
    };
    struct decoder *decoder = decoder_new(EM_AARCH64);
    struct instruction out;

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        ck_assert(decoder_next(decoder, (const uint8_t *)&cases[i].word, 4, 0x1000, &out));
        ck_assert_int_eq(out.flow, cases[i].flow);
        ck_assert_uint_eq(out.target, cases[i].distance ? 0x1000 + cases[i].distance : 0);
    }
    decoder_free(decoder);
}
END_TEST

START_TEST(an_arm64_stub_is_one_jump_through_its_pointer)
{
    /* adrp x16, -0x1000; ldr x17, [x16, #24]; add x16, x16, #24; br x17 */
    static const uint32_t stub[] = { 0xf0fffff0, 0xf9400e11, 0x91006210, 0xd61f0220 };
    struct decoder *decoder = decoder_new(EM_AARCH64);
    struct instruction out;

    ck_assert(decoder_next(decoder, (const uint8_t *)stub, sizeof(stub), 0x5670, &out));
    ck_assert_int_eq(out.flow, FLOW_INDIRECT_JUMP);
    ck_assert_uint_eq(out.target, 0x4018);
    ck_assert_uint_eq(out.size, sizeof(stub));
    decoder_free(decoder);
}
END_TEST

START_TEST(arm64_has_instructions_that_cannot_be_probed)
{
    /* ldaxr, ldr of a literal, svc, retaa, autiasp; then paciasp, bti c, ret, ldr, mrs tpidr_el0 */
    static const uint32_t words[] = { 0x885ffc01, 0x58000040, 0xd4000001, 0xd65f0bff, 0xd50323bf,
                                      0xd503233f, 0xd503245f, 0xd65f03c0, 0xf9400000, 0xd53bd040 };
    struct decoder *decoder = decoder_new(EM_AARCH64);
    struct instruction out;

    for (size_t i = 0; i < ARRAY_COUNT(words); i++) {
        ck_assert(decoder_next(decoder, (const uint8_t *)&words[i], 4, 0x1000, &out));
        ck_assert_msg(out.is_unprobeable == (i < 5), "%#x", words[i]);
    }
    decoder_free(decoder);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 120);
#if defined(__x86_64__) || defined(__aarch64__)
    tcase_add_loop_test(tests, instructions_start_where_objdump_says, 0, ARRAY_COUNT(libraries));
    tcase_add_test(tests, the_functions_that_people_time_have_all_their_returns);
#endif
    tcase_add_test(tests, the_return_address_is_left_to_whatever_may_read_it);
    tcase_add_test(tests, arm64_jumps_have_their_targets);
    tcase_add_test(tests, an_arm64_stub_is_one_jump_through_its_pointer);
    tcase_add_test(tests, arm64_has_instructions_that_cannot_be_probed);
}
