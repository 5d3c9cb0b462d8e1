#include "source/source.h"

#include <stdlib.h>
#include <string.h>

void source_describe(FILE *out, const char *name, char *description)
{
    fprintf(out, "probe: %s\n", name);
    if (description && *description)
        fprintf(out, "%s%s", description, description[strlen(description) - 1] == '\n' ? "" : "\n");
    else if (!description)
        fputs("refused: cannot read its format\n", out);
    free(description);
}
