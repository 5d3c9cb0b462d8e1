#include "source/objects/collection.h"

#include "base/array.h"
#include "base/nearest.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct collection *const collections[] = {
    &task_collection,
    &irq_collection,
    &inode_collection,
    &page_collection,
};
#define COLLECTIONS ARRAY_COUNT(collections)

const struct collection *collection_at(size_t index)
{
    return index < COLLECTIONS ? collections[index] : NULL;
}

const struct collection *collection_find(const char *name, size_t length)
{
    const struct collection *collection;

    for (size_t i = 0; (collection = collection_at(i)); i++)
        if (strlen(collection->name) == length && memcmp(collection->name, name, length) == 0)
            break;
    return collection;
}

int collection_match(const char *pattern, collection_found_fn *found, void *context,
                     struct why *why)
{
    char names[COLLECTIONS][32];
    struct nearest nearest;
    int code = 0, matches = 0;

    nearest_init(&nearest, pattern);
    for (size_t i = 0; i < COLLECTIONS && code >= 0; i++) {
        snprintf(names[i], sizeof(names[i]), SPEC_OBJECTS_PREFIX "%s", collections[i]->name);
        nearest_offer(&nearest, names[i]);
        if (fnmatch(pattern, names[i], 0) == 0) {
            matches++;
            code = found(context, names[i], collections[i], why);
        }
    }
    if (matches)
        return code;
    why_set(why, 0, "no collection matches \"%.64s\"", pattern);
    nearest_suggest(&nearest, why);
    return PM_ERR_NAME;
}

static void write_print_format(FILE *out, const struct collection *collection)
{
    fputs("\nprint fmt: \"", out);
    for (size_t i = 0; i < collection->nfields; i++)
        if (collection->fields[i].in_hex)
            fprintf(out, " %s=%%llx", collection->fields[i].field.name);
    fputc('"', out);
    for (size_t i = 0; i < collection->nfields; i++)
        if (collection->fields[i].in_hex)
            fprintf(out, ", REC->%s", collection->fields[i].field.name);
    fputc('\n', out);
}

static void write_field(FILE *out, const struct pmev_field *field)
{
    if (field->place == PMEV_DATA_LOC)
        fprintf(out, "\tfield:__data_loc %s[] %s;", field->declared, field->name);
    else if (field->kind == PMEV_STRING)
        fprintf(out, "\tfield:%s %s[%u];", field->declared, field->name, field->size);
    else
        fprintf(out, "\tfield:%s %s;", field->declared, field->name);
    fprintf(out, "\toffset:%u;\tsize:%u;\tsigned:%d;\n", field->offset, field->size,
            field->is_signed);
}

char *collection_format(const struct collection *collection)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    fprintf(out, "name: %s\nID: 0\nformat:\n", collection->name);
    for (size_t i = 0; i < collection->nfields; i++)
        write_field(out, &collection->fields[i].field);
    write_print_format(out, collection);
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}
