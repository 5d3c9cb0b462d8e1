/* format_type.c - chooses how to read a field.  Its size is trusted above its declared type. */
#include "schema/format/format_type.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

#define AS_LONG 0 /* the width of a long in the kernel that wrote the file */

struct c_type {
    const char *names; /* each between commas */
    uint8_t width;
    bool is_signed;
};

static const struct c_type c_types[] = {
    { ",char,unsigned char,u8,__u8,uint8_t,u_char,bool,", 1, false },
    { ",signed char,s8,__s8,int8_t,", 1, true },
    { ",unsigned short,u16,__u16,uint16_t,__le16,__be16,", 2, false },
    { ",short,s16,__s16,int16_t,", 2, true },
    { ",unsigned,unsigned int,u32,__u32,uint32_t,__le32,__be32,", 4, false },
    { ",int,s32,__s32,int32_t,pid_t,clockid_t,timer_t,key_t,key_serial_t,mqd_t,rwf_t,", 4, true },
    { ",unsigned long long,u64,__u64,uint64_t,__le64,__be64,", 8, false },
    { ",long long,s64,__s64,int64_t,loff_t,", 8, true },
    { ",unsigned long,size_t,cpumask_t,", AS_LONG, false },
    { ",long,ssize_t,off_t,time_t,", AS_LONG, true },
};

static const struct c_type pointer_type = { "", AS_LONG, false };

/* A declared type, taken apart. */
struct declaration {
    enum pmev_place place;
    const char *element; /* without qualifiers; not NUL-terminated */
    size_t element_length;
    const struct c_type *type; /* of the element, or NULL if it is not a known one */
    bool is_array;
    unsigned long count; /* 0 unless it is written as a plain number */
};

static bool skip(const char **text, const char *prefix)
{
    bool found = strncmp(*text, prefix, strlen(prefix)) == 0;

    if (found)
        *text += strlen(prefix);
    return found;
}

static const struct c_type *find_type(const char *name, size_t length)
{
    if (memchr(name, '*', length))
        return &pointer_type;
    for (size_t i = 0; i < ARRAY_COUNT(c_types); i++)
        for (const char *comma = c_types[i].names; comma[1]; comma = strchr(comma + 1, ','))
            if (strncmp(comma + 1, name, length) == 0 && comma[1 + length] == ',')
                return &c_types[i];
    return NULL;
}

static struct declaration take_apart(const struct pmev_field *field)
{
    struct declaration parts = { .place = field->size > 0 ? PMEV_INLINE : PMEV_TAIL };
    const char *text = field->declared;

    if (skip(&text, "__data_loc "))
        parts.place = PMEV_DATA_LOC;
    else if (skip(&text, "__rel_loc "))
        parts.place = PMEV_REL_LOC;
    while (skip(&text, "const ") || skip(&text, "volatile "))
        continue;

    const char *bracket = strchrnul(text, '[');
    parts.element = text;
    parts.element_length = (size_t)(bracket - text);
    while (parts.element_length > 0 && text[parts.element_length - 1] == ' ')
        parts.element_length--;
    parts.type = find_type(text, parts.element_length);
    parts.is_array = *bracket || parts.place != PMEV_INLINE;
    if (*bracket) {
        char *end;
        parts.count = strtoul(bracket + 1, &end, 0);
        if (strcmp(end, "]") != 0)
            parts.count = 0;
    }
    return parts;
}

static bool element_is(const struct declaration *parts, const char *name)
{
    return parts->element_length == strlen(name) &&
           memcmp(parts->element, name, parts->element_length) == 0;
}

static bool is_width(size_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* A file does not say, but any long or pointer in it shows. */
static uint8_t long_width(const struct format *format)
{
    for (size_t i = 0; i < format->count; i++) {
        struct declaration parts = take_apart(&format->fields[i]);
        uint32_t size = format->fields[i].size;

        if (!parts.is_array && parts.type && parts.type->width == AS_LONG && is_width(size))
            return (uint8_t)size;
    }
    return sizeof(long);
}

/* A system call's arguments are stored as unsigned longs, whatever their types.  The upper half
 * of an int is whatever the caller left in the register. */
static void classify_integer(struct pmev_field *field, const struct c_type *type)
{
    field->kind = PMEV_INTEGER;
    field->width = (uint8_t)field->size;
    if (type && type->is_signed && type->width == sizeof(int32_t) && field->size > type->width)
        field->width = type->width;
}

static size_t element_width(const struct pmev_field *field, const struct declaration *parts,
                            uint8_t long_size)
{
    if (parts->place == PMEV_INLINE && parts->count > 0 && field->size % parts->count == 0)
        return field->size / parts->count;
    if (!parts->type)
        return 0;
    return parts->type->width == AS_LONG ? long_size : parts->type->width;
}

static void classify(struct pmev_field *field, uint8_t long_size)
{
    struct declaration parts = take_apart(field);

    field->place = parts.place;
    field->is_signed = parts.type && parts.type->is_signed;
    if (!parts.is_array && is_width(field->size)) {
        field->is_signed |= field->source_signed;
        classify_integer(field, parts.type);
        return;
    }

    size_t width = parts.is_array ? element_width(field, &parts, long_size) : 1;
    field->width = is_width(width) ? (uint8_t)width : 1;
    field->is_signed |= !parts.type && field->source_signed;
    if (element_is(&parts, "char"))
        field->kind = PMEV_STRING;
    else if (element_is(&parts, "cpumask_t"))
        field->kind = PMEV_BITMAP;
    else
        field->kind = field->width > 1 ? PMEV_ARRAY : PMEV_BYTES;
}

void format_type_classify(struct format *format)
{
    uint8_t long_size = long_width(format);

    for (size_t i = 0; i < format->count; i++)
        classify(&format->fields[i], long_size);
}
