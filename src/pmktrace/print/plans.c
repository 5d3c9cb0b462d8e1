#include "pmktrace/print/plans.h"

#include "base/escape.h"
#include "base/hashes.h"
#include "base/output.h"
#include "schema/names.h"
#include "schema/record.h"

struct metric_name {
    pmID pmid;
    char *name; /* or NULL */
    UT_hash_handle hh;
};

static int make_label(struct label *label, bool json, const char *before, const char *name,
                      const char *after)
{
    size_t length = strlen(name);
    char *end = label->text = malloc(strlen(before) + ESCAPE_ROOM(length) + strlen(after) + 1);

    if (!end)
        return -ENOMEM;
    end = (json ? escape_json : escape_word)(stpcpy(end, before), name, length);
    label->length = (size_t)(stpcpy(end, after) - label->text);
    return 0;
}

static void plan_free(struct line_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        free(plan->columns[i].label.text);
    free(plan->columns);
    naming_free(plan->naming);
    format_free(plan->format);
    free(plan->label.text);
    free(plan->probe);
    free(plan);
}

static void read_format(const struct plans *plans, struct line_plan *plan)
{
    char *text = plans->glossary.format_text(plans->glossary.context, plan->probe);
    struct why ignored;

    if (text)
        format_parse(text, strlen(text), &plan->format, &ignored);
    plan->naming = naming_new(plan->probe, plan->format);
    glossary_name_end(&plans->glossary, plan->probe, plan->naming);
    plan->abi = syscall_format_abi(plan->format);
    free(text);
}

/* All that the notation of a call needs of a format is the ABI, which they share. */
static void describe_probe(struct plans *plans, struct line_plan *plan)
{
    if (plans->as_calls)
        syscall_probe_find(plan->probe, &plan->call);
    if (plan->call.call && plans->first_call) {
        plan->abi = plans->first_call->abi;
        return;
    }
    read_format(plans, plan);
    if (plan->call.call)
        plans->first_call = plan;
}

static void free_name(struct metric_name *known)
{
    free(known->name);
    free(known);
}

/* The caller frees it.  NULL if there is none. */
static char *name_metric(struct plans *plans, pmID pmid)
{
    struct metric_name *known;

    HASH_FIND(hh, plans->names, &pmid, sizeof(pmid), known);
    if (!known && (known = calloc(1, sizeof(*known)))) {
        known->pmid = pmid;
        known->name = plans->glossary.metric_name(plans->glossary.context, pmid);
        HASH_ADD(hh, plans->names, pmid, sizeof(pmid), known);
    }
    return known && known->name ? strdup(known->name) : NULL;
}

static struct line_plan *add_plan(struct plans *plans, const char *probe, size_t length)
{
    struct line_plan *plan = calloc(1, sizeof(*plan));

    if (!plan)
        return NULL;
    if (!(plan->probe = strndup(probe, length)) ||
        make_label(&plan->label, plans->json, "", plan->probe, "") < 0) {
        plan_free(plan);
        return NULL;
    }
    if (!plans->json)
        describe_probe(plans, plan);
    HASH_ADD_KEYPTR(hh, plans->table, plan->probe, length, plan);
    return plan;
}

struct line_plan *plans_find(struct plans *plans, const char *probe, size_t length)
{
    struct line_plan *plan = plans->last;

    if (plan && plan->hh.keylen == length && memcmp(plan->probe, probe, length) == 0)
        return plan;
    HASH_FIND(hh, plans->table, probe, length, plan);
    return plans->last = plan ? plan : add_plan(plans, probe, length);
}

const struct column *plans_add_column(struct plans *plans, struct line_plan *plan, pmID pmid)
{
    struct column *columns = reallocarray(plan->columns, plan->count + 1, sizeof(*columns));
    char number[PUT_NUMBER_MAX];

    if (!columns)
        return NULL;
    plan->columns = columns;
    char *metric = name_metric(plans, pmid);
    bool is_host = metric && strcmp(metric, NAMES_HOST) == 0;
    const char *name = metric ? names_last_part(metric) : pmIDStr_r(pmid, number, sizeof(number));
    struct column *column = &columns[plan->count];
    *column = (struct column){
        .pmid = pmid,
        .style = plan->naming ? naming_find(plan->naming, name) : NULL,
        .is_stack = !plans->json && strcmp(name, "stack") == 0,
        .is_age = !plans->json && strcmp(name, RECORD_AGE) == 0,
        .is_host = is_host,
        .slot = (int8_t)(plan->call.call ? notation_slot(plan->call.call, name) : SLOT_NONE)
    };
    int code = plans->json
                   ? make_label(&column->label, true, "", name, ":")
                   : make_label(&column->label, false, " ", column->is_age ? "age" : name, "=");
    free(metric);
    if (code < 0)
        return NULL;
    plan->count++;
    return column;
}

void plans_clear(struct plans *plans)
{
    HASH_RELEASE(plans->table, plan_free);
    HASH_RELEASE(plans->names, free_name);
    plans->first_call = plans->last = NULL;
}
