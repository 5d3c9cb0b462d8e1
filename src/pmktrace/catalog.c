#include "pmktrace/catalog.h"

#include "pmktrace/agent.h"

#define CATALOG "trace.client.catalog"
#define PROBE "probe: "
#define REFUSED "refused: "

static void read_entry(char *entry, catalog_visit_fn *visit, void *context)
{
    const char *probe = strsep(&entry, "\n");
    struct format *format = NULL;
    struct why why;

    if (!entry)
        why_set(&why, 0, "the agent does not describe it");
    else if (strncmp(entry, REFUSED, strlen(REFUSED)) == 0)
        why_set(&why, 0, "%s", strsep(&entry, "\n") + strlen(REFUSED));
    else
        format_parse(entry, strlen(entry), &format, &why);
    visit(context, probe, format, format ? NULL : why.text);
}

int catalog_read_page(char *page, catalog_visit_fn *visit, void *context)
{
    int count = 0;

    for (char *next; page && strncmp(page, PROBE, strlen(PROBE)) == 0; page = next, count++) {
        if ((next = strstr(page, "\n" PROBE)))
            *next++ = '\0';
        read_entry(page + strlen(PROBE), visit, context);
    }
    return count;
}

int catalog_walk(const char *glob, catalog_visit_fn *visit, void *context, struct why *why)
{
    int total = 0, code = agent_store(CATALOG, glob, why);
    char *page;

    while (code >= 0 && (code = agent_fetch_text(CATALOG, &page, why)) >= 0) {
        int count = catalog_read_page(page, visit, context);
        free(page);
        if (count == 0)
            return total;
        total += count;
    }
    return code;
}

static void keep_first(void *context, const char *probe, struct format *format, const char *refusal)
{
    struct format **kept = context;

    (void)probe, (void)refusal;
    if (*kept)
        format_free(format);
    else
        *kept = format;
}

struct format *catalog_format(const char *probe)
{
    struct format *format = NULL;
    struct why why;

    catalog_walk(probe, keep_first, &format, &why);
    return format;
}
