#include "client/probe_list.h"

#include "client/agent.h"
#include "schema/record.h"

#include <fnmatch.h>

#define CATALOG "trace.client.catalog"
#define PROBE "probe: "
#define REFUSED "refused: "

static void read_entry(char *entry, probe_list_visit_fn *visit, void *context)
{
    const char *probe = strsep(&entry, "\n");
    struct format *format = NULL;
    struct why why;

    if (!entry || !*entry) { /* in a listing of very many */
        visit(context, probe, NULL, NULL);
        return;
    }
    if (strncmp(entry, REFUSED, strlen(REFUSED)) == 0)
        why_set(&why, 0, "%s", strsep(&entry, "\n") + strlen(REFUSED));
    else
        format_parse(entry, strlen(entry), &format, &why);
    visit(context, probe, format, format ? NULL : why.text);
}

int probe_list_read_page(char *page, probe_list_visit_fn *visit, void *context)
{
    int count = 0;

    for (char *next; page && strncmp(page, PROBE, strlen(PROBE)) == 0; page = next, count++) {
        if ((next = strstr(page, "\n" PROBE)))
            *next++ = '\0';
        read_entry(page + strlen(PROBE), visit, context);
    }
    return count;
}

int probe_list_walk(const char *glob, probe_list_visit_fn *visit, void *context, struct why *why)
{
    int total = 0, code = agent_store(CATALOG, glob, why);
    char *page;

    while (code >= 0 && (code = agent_fetch_text(CATALOG, &page, why)) >= 0) {
        int count = probe_list_read_page(page, visit, context);
        free(page);
        if (count == 0)
            return total;
        total += count;
    }
    return code;
}

char *probe_list_format_text(const char *probe)
{
    struct why ignored;
    enum record_kind kind = record_kind(0, probe, strlen(probe));
    char *page;

    if (kind == RECORD_ROW || kind == RECORD_NOTE) /* asking would count as a refusal */
        return NULL;
    /* It would have the agent read the program again, and say nothing that its records do not. */
    if (fnmatch("@(uprobe|uretprobe|ucallee|usdt):*", probe, FNM_EXTMATCH) == 0)
        return NULL;
    if (agent_store(CATALOG, probe, &ignored) < 0 || agent_fetch_text(CATALOG, &page, &ignored) < 0)
        return NULL;
    const char *start = strchr(page, '\n');
    char *text = NULL;
    if (start && strncmp(++start, REFUSED, strlen(REFUSED)) != 0) {
        const char *end = strstr(start, "\n" PROBE);
        text = end ? strndup(start, (size_t)(end - start)) : strdup(start);
    }
    free(page);
    return text;
}

static char *format_text(void *context, const char *probe)
{
    (void)context;
    return probe_list_format_text(probe);
}

static char *metric_name(void *context, pmID pmid)
{
    char *name;

    (void)context;
    return pmNameID(pmid, &name) < 0 ? NULL : name;
}

const struct glossary probe_list_glossary = { .metric_name = metric_name,
                                              .format_text = format_text };
