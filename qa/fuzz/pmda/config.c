/* The configuration file: a stream's name becomes a metric's, and is listed on one line. */
#include "pmdas/trace/config.h"
#include "unit/pmda/scratch.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct scratch file = scratch_new(data, size);
    struct config config;
    struct why why;

    if (config_read(file.path, false, &config, &why) == 0)
        for (const struct config_stream *each = config.streams; each; each = each->next)
            if (!*each->name || strpbrk(each->name, " \r\n./") || !*each->spec)
                abort();
    config_clear(&config);
    close(file.fd);
    return 0;
}
