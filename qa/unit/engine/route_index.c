/* With or without the index, the same subscriptions get the same events. */
#include "engine/router.h"
#include "unit/unit.h"

#include <stdlib.h>

enum { CLIENTS = 40, EVENTS = 2000 };

struct data {
    int32_t a;
    uint8_t b;
    char name[11];
};

static const pmID commons[PMEV_COMMONS] = { 1, 2, 3, 4, 5, 6 };
static const char *const names[] = { "", "ab", "abc", "abcdefgh", "abcdefghi", "abcdefghj", "x" };

static int resolve(void *source, const char *text, probe_found_fn *found, void *context,
                   struct why *why)
{
    (void)text;
    return found(context, source, why);
}

static void random_test(uint64_t *seed, FILE *out)
{
    static const char *const operators[] = { "==", "==", "==", "!=", "<", ">=", "&" };
    const char *name = names[unit_below(seed, 7)];

    if (unit_below(seed, 3))
        fprintf(out, "%s %s %d", (const char *[]){ "a", "b", "tid" }[unit_below(seed, 3)],
                operators[unit_below(seed, 7)], (int)unit_below(seed, 9) - 2);
    else if (unit_below(seed, 2))
        fprintf(out, "name %s \"%s\"", unit_below(seed, 4) ? "==" : "!=", name);
    else
        fprintf(out, "name ~ \"%s%s*\"", unit_below(seed, 4) ? "" : "*", name);
}

static struct plan *random_plan(uint64_t *seed, const struct probe_source *source)
{
    char text[1024];
    FILE *out = fmemopen(text, sizeof(text), "w");
    struct plan *plan;
    struct why why;

    fputs("t:p", out);
    for (uint64_t i = 0, tests = unit_below(seed, 7); i < tests; i++) {
        fputs(i == 0 ? " if " : unit_below(seed, 8) ? " && " : i % 2 ? " || " : "; t:p if ", out);
        random_test(seed, out);
    }
    fclose(out);
    int code = plan_new(&(struct plan_request){ .text = text }, source, &plan, &why);
    if (code < 0 && strstr(why.text, "never be true"))
        return random_plan(seed, source);
    ck_assert_msg(code == 0, "%s: %s", text, why.text);
    return plan;
}

START_TEST(the_index_changes_no_delivery)
{
    const struct pmev_field fields[] = {
        { "a", .offset = offsetof(struct data, a), .size = 4, .width = 4, .is_signed = true },
        { "b", .offset = offsetof(struct data, b), .size = 1, .width = 1 },
        { "name", .offset = offsetof(struct data, name), .size = 11, .kind = PMEV_STRING },
    };
    uint64_t seed = (uint64_t)_i, expected[CLIENTS] = { 0 };
    struct probe probe = { .id = 5 };
    struct probe_source source = { .context = &probe, .common = commons, .resolve = resolve };
    struct ring_account account = { .budget = 1 << 30 };
    struct pipeline *clients[CLIENTS];
    struct plan *plans[CLIENTS];
    struct router *router = router_new();

    ck_assert_int_eq(pmev_layout_new("t:p", commons, fields, 3, &probe.layout), 0);
    for (int i = 0; i < CLIENTS; i++) {
        clients[i] = pipeline_new(&account, &(struct pipeline_carriers){ 0 });
        plans[i] = random_plan(&seed, &source);
        ck_assert_int_eq(pipeline_set_plan(clients[i], plans[i]), 0);
        if (plans[i]->rules)
            ck_assert_int_eq(router_add(router, clients[i], plans[i]->rules), 0);
    }
    if (plans[0]->rules)
        router_remove(router, clients[0], plans[0]->rules);
    for (int n = 0; n < EVENTS; n++) {
        struct data data = { (int32_t)unit_below(&seed, 9) - 2, (uint8_t)unit_below(&seed, 7) };
        struct pmev_event event = { .tid = (int32_t)unit_below(&seed, 7),
                                    .size = unit_below(&seed, 50) ? sizeof(data) : 4,
                                    .data = &data };

        strncpy(data.name, names[unit_below(&seed, 7)], sizeof(data.name) - 1);
        router_deliver(router, probe.id, &event);
        for (int i = 1; i < CLIENTS; i++) {
            bool accepted = false;
            for (const struct rule *rule = plans[i]->rules;
                 rule && rule < plans[i]->rules + plans[i]->nrules; rule++)
                accepted |= !rule->filter || filter_accepts(rule->filter, &event);
            expected[i] += accepted;
        }
    }
    router_free(router);
    for (int i = 0; i < CLIENTS; i++) {
        ck_assert_uint_eq(pipeline_counts(clients[i]).held, expected[i]);
        pipeline_free(clients[i]);
        plan_release(plans[i]);
    }
    pmev_layout_free(probe.layout);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_index_changes_no_delivery, 0, 20);
}
