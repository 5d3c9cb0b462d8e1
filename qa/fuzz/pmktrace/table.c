/* A table's records, as another host or an archive might hold them, through to drawing.
 * Each line is a record: a probe, then fields, all cut at tabs.  A field is text unless it starts
 * with + (unsigned) or ~ (signed). */
#include "pmktrace/print/printer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *no_name(void *context, pmID pmid)
{
    return NULL;
}

static char *no_format(void *context, const char *probe)
{
    return NULL;
}

static void add_field(struct pmev_packer *packer, const char *text)
{
    struct pmev_param param = { .type = PM_TYPE_STRING, .data = text, .size = strlen(text) };

    if (*text == '+' || *text == '~')
        param = (struct pmev_param){ .type = *text == '+' ? PM_TYPE_U64 : PM_TYPE_64,
                                     .atom.ull = strtoull(text + 1, NULL, 10) };
    pmev_packer_param(packer, &param);
}

static void add_record(struct pmev_packer *packer, char *line)
{
    pmev_packer_record(packer, 0, PM_EVENT_FLAG_POINT);
    add_field(packer, strsep(&line, "\t"));
    add_field(packer, "+0");
    for (int i = PMEV_CPU; i <= PMEV_TID; i++)
        pmev_packer_param(packer, &(struct pmev_param){ .type = PM_TYPE_32 });
    add_field(packer, "");
    while (line)
        add_field(packer, strsep(&line, "\t"));
}

static void draw(const pmValueSet *values, bool json)
{
    struct printer printer;

    printer_init(&printer, json, (struct glossary){ NULL, no_name, no_format });
    printer_print(&printer, values);
    printer_finish(&printer);
    for (size_t i = 0; i < printer.output.length; i++)
        if ((uint8_t)printer.output.text[i] < ' ' && printer.output.text[i] != '\n')
            abort();
    printer_clear(&printer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint64_t buffer[8192];
    struct pmev_packer packer;
    char *text = strndup((const char *)data, size);

    pmev_packer_init(&packer, buffer, sizeof(buffer));
    for (char *rest = text; rest;)
        add_record(&packer, strsep(&rest, "\n"));
    pmValueSet values = {
        0, 1, PM_VAL_DPTR, { { PM_IN_NULL, { .pval = pmev_packer_finish(&packer) } } }
    };
    draw(&values, false);
    draw(&values, true);
    free(text);
    return 0;
}
