/* import.h - imports one input, and reads every field of every event. */
#include "import/reader.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_note(void *context, const char *name, const char *text)
{
    (void)context, (void)name;
    if (strpbrk(text, "\033\n\r"))
        abort();
}

static bool go_on(void *context, const char *name, size_t done, size_t size)
{
    (void)context, (void)name, (void)done, (void)size;
    return true;
}

static void take_all(struct importer *importer)
{
    static const uint64_t start = 1000000000;
    static uint64_t buffer[1 << 16];
    const struct import_summary *summary = importer_place(importer, &start);
    struct import_item item;
    struct pmev_packer packer;
    struct why why;
    uint64_t events = 0, latest = 0;

    while (importer_next(importer, &item, &why) > 0) {
        if (!item.probe)
            continue;
        if (item.end < latest)
            abort();
        latest = item.end;
        events++;
        pmev_packer_init(&packer, buffer, sizeof(buffer));
        pmev_layout_pack(item.probe->layout, &item.event, PM_EVENT_FLAG_POINT, &packer);
    }
    if (events != summary->events)
        abort();
}

/* An input that is for another target is passed over. */
static int fuzz_import(const uint8_t *data, size_t size, bool is_ours)
{
    struct importer_host host = { .folder = P_tmpdir,
                                  .memory = 16384,
                                  .note = check_note,
                                  .progress = go_on,
                                  .choices = { .clock_rate = size % 2 * 1000,
                                               .time_unit = size % 2,
                                               .duration_unit = size % 2 } };
    struct import_input input = { "input", (const char *)data, size, .fd = -1 };
    struct importer *importer;
    struct why why;

    if (!is_ours || importer_new(&host, &importer, &why) < 0)
        return -1;
    if (importer_read(importer, &input, &why) >= 0)
        take_all(importer);
    importer_free(importer);
    return 0;
}

static inline int fuzz_reader(const uint8_t *data, size_t size, const struct reader *reader)
{
    return fuzz_import(data, size,
                       reader->recognises((struct bytes){ (const char *)data, .left = size }));
}

static inline bool starts_with(const uint8_t *data, size_t size, const char *signature)
{
    return size >= strlen(signature) && memcmp(data, signature, strlen(signature)) == 0;
}
