/* A page of the catalog, as another host might send it, through to naming its fields' values. */
#include "client/probe_list.h"
#include "schema/format/naming.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void name_values(void *context, const char *probe, struct format *format,
                        const char *refusal)
{
    static const uint64_t values[] = { 0, 1, 0x102, 1ULL << 63, UINT64_MAX };
    struct naming *naming = format ? naming_new(probe, format) : NULL;
    char text[NAMING_TEXT_MAX];

    if (format && refusal)
        abort();
    for (size_t i = 0; naming && i < format->count; i++) {
        const struct naming_style *style = naming_find(naming, format->fields[i].name);
        for (size_t k = 0; style && k < sizeof(values) / sizeof(values[0]); k++)
            if (naming_write(style, values[k], text) > sizeof(text))
                abort();
    }
    naming_free(naming);
    format_free(format);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *page = strndup((const char *)data, size);

    probe_list_read_page(page, name_values, NULL);
    free(page);
    return 0;
}
