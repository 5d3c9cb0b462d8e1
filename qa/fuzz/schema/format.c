/* Any text as a format file gives a reason or a layout, and the layout packs any event safely.
 * The event is what follows the first NUL, or else the text itself. */
#include "schema/format/format.h"
#include "libpcp_event/versions.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void pack(const struct format *format, const struct pmev_event *event)
{
    static const pmID common[PMEV_COMMONS];
    uint32_t buffer[PMEV_TEXT_MAX];
    struct pmev_layout *layout;
    struct pmev_packer packer;
    pmLowResResult **results;

    if (pmev_layout_new(format->name, common, format->fields, format->count, &layout) < 0)
        abort();
    pmev_packer_init(&packer, buffer, sizeof(buffer));
    int records = pmev_layout_pack(layout, event, 0, &packer) == 0;
    pmValueSet values = { .numval = 1, .valfmt = PM_VAL_SPTR };

    values.vlist[0].value.pval = pmev_packer_finish(&packer);
    if (pmUnpackEventRecords(&values, 0, &results) != records)
        abort();
    pmFreeEventResult(results);
    pmev_layout_free(layout);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t length = strnlen((const char *)data, size), start = length < size ? length + 1 : 0;
    struct format *format;
    struct why why = { "" };

    if (format_parse((const char *)data, length, &format, &why) < 0) {
        if (!why.text[0])
            abort();
        return 0;
    }
    pack(format, &(struct pmev_event){ .data = data + start, .size = size - start });
    format_free(format);
    return 0;
}
