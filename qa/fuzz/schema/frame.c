/* The input is read as the text of a stack. */
#include "schema/frame.h"

#include <assert.h>
#include <stdint.h>

static bool is_within(struct frame_text text, const char *start, const char *end)
{
    return !text.length || (text.start >= start && text.length <= (size_t)(end - text.start));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *at = (const char *)data, *end = at + size;
    struct frame frame;

    for (const char *line = at; frame_next(&at, end, &frame); line = at)
        assert(is_within(frame.function, line, at) && is_within(frame.object, line, at) &&
               is_within(frame.file, line, at));
    return 0;
}
