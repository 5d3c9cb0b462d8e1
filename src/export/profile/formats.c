#include "export/profile/formats.h"

#include "base/array.h"

#include <strings.h>

static const struct profile_format formats[] = {
    { "text", { ".txt" }, false, profile_write_text },
    { "folded", { ".folded", ".collapsed" }, false, profile_write_folded },
    { "pprof", { ".pprof", ".pb", ".prof" }, true, profile_write_pprof },
    { "html", { ".html", ".htm" }, false, profile_write_html },
};

const struct profile_format *profile_format_find(const char *name, const char *path)
{
    const char *suffix = path && !name ? strrchr(path, '.') : NULL;

    for (const struct profile_format *each = formats; each < formats + ARRAY_COUNT(formats);
         each++) {
        if (name && strcasecmp(name, each->name) == 0)
            return each;
        for (size_t i = 0; suffix && i < ARRAY_COUNT(each->suffixes) && each->suffixes[i]; i++)
            if (strcasecmp(suffix, each->suffixes[i]) == 0)
                return each;
    }
    return name ? NULL : formats;
}
