#include "schema/glossary.h"

#include "base/array.h"
#include "spec/named.h"

void glossary_name_end(const struct glossary *glossary, const char *probe, struct naming *naming)
{
    char *end = NULL;

    for (size_t i = 0; i < ARRAY_COUNT(glossary->specs) && naming && !end; i++)
        end = named_end_of(glossary->specs[i], probe);
    if (!end)
        return;
    char *text = glossary->format_text(glossary->context, end);
    naming_add_end(naming, end, text);
    free(text);
    free(end);
}
