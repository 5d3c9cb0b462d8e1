#include "source/source.h"

#include <stdlib.h>
#include <string.h>

void source_describe(FILE *out, const char *name, char *description)
{
    fprintf(out, "probe: %s\n", name);
    if (description)
        fprintf(out, "%s%s", description, description[strlen(description) - 1] == '\n' ? "" : "\n");
    else
        fputs("refused: cannot read its format\n", out);
    free(description);
}
