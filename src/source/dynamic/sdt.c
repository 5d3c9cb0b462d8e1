#include "source/dynamic/sdt.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"

static const char unknown_form[] = "its form is not understood";
static const char unknown_register[] = "the kernel cannot read that register";
static const char two_registers[] = "the kernel cannot add two registers";

static size_t padded(uint32_t size)
{
    return ((size_t)size + 3) & ~(size_t)3;
}

/* Three addresses, then three strings. */
static bool parse_description(const char *bytes, size_t size, struct sdt_note *note)
{
    const char **strings[] = { &note->provider, &note->name, &note->operands };
    uint64_t addresses[3];

    if (size < sizeof(addresses))
        return false;
    memcpy(addresses, bytes, sizeof(addresses));
    *note = (struct sdt_note){ .address = addresses[0],
                               .base = addresses[1],
                               .semaphore = addresses[2] };
    for (size_t i = 0, at = sizeof(addresses); i < 3; i++) {
        if (!memchr(bytes + at, '\0', size - at))
            return false;
        *strings[i] = bytes + at;
        at += strlen(bytes + at) + 1;
    }
    return true;
}

int sdt_next_note(const void *section, size_t size, size_t *at, struct sdt_note *note)
{
    const char *bytes = section;
    Elf64_Nhdr header;

    while (*at < size) {
        if (size - *at < sizeof(header))
            return -ENOEXEC;
        memcpy(&header, bytes + *at, sizeof(header));
        size_t owner = *at + sizeof(header), description = owner + padded(header.n_namesz);
        if (description + header.n_descsz > size)
            return -ENOEXEC;
        *at = description + padded(header.n_descsz);
        if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
            memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0)
            return parse_description(bytes + description, header.n_descsz, note) ? 1 : -ENOEXEC;
    }
    return 0;
}

/* Negative numbers wrap, as they do in the assembler. */
static bool take_number(const char **text, uint64_t *number)
{
    const char *digits = *text + (**text == '-' || **text == '+');
    char *end;

    if (!isdigit((unsigned char)*digits))
        return false;
    errno = 0;
    *number = strtoull(*text, &end, 0);
    *text = end;
    return errno == 0;
}

static const char *parse_constant(const char *text, struct fetch *fetch)
{
    uint64_t number;

    if (!take_number(&text, &number) || *text)
        return unknown_form;
    snprintf(fetch->base, sizeof(fetch->base), "\\0x%" PRIx64, number);
    return NULL;
}

static const char *parse_register(const struct arch *arch, const char *name, struct fetch *fetch)
{
    return arch->register_named(name, fetch->base) ? NULL : unknown_register;
}

/* A sum of numbers and at most one symbol: "", "-8", "tab+8" or "8+tab". */
static const char *parse_displacement(const char *text, struct sdt_operand *operand)
{
    uint64_t sum = 0, number;

    for (const char *start = text; *text;) {
        if (text != start && *text != '+' && *text != '-')
            return unknown_form;
        if (take_number(&text, &number)) {
            sum += number;
            continue;
        }
        text += *text == '+';
        size_t length = strcspn(text, "+-@:%");
        if (!length || *operand->symbol)
            return unknown_form;
        memcpy(operand->symbol, text, length);
        text += length;
    }
    operand->fetch.in_memory = true;
    operand->fetch.offset = (int64_t)sum;
    return operand->fetch.offset == (int32_t)sum ? NULL : unknown_form;
}

static const char *parse_att(const struct arch *arch, char *text, struct sdt_operand *operand)
{
    if (text[0] == '$')
        return parse_constant(text + 1, &operand->fetch);
    if (text[0] == '%')
        return parse_register(arch, text + 1, &operand->fetch);
    const char *displacement = strsep(&text, "(");
    const char *base = text ? strsep(&text, ")") : "";
    if (strchr(base, ','))
        return two_registers;
    if (base[0] != '%' || !text || *text || parse_displacement(displacement, operand))
        return unknown_form;
    if (*operand->symbol)
        return strcmp(base, "%rip") == 0 ? NULL : "the kernel cannot add a register to a symbol";
    return parse_register(arch, base + 1, &operand->fetch);
}

static const char *parse_bracketed(const struct arch *arch, char *text, struct sdt_operand *operand)
{
    if (text[0] != '[' && isalpha((unsigned char)text[0]))
        return parse_register(arch, text, &operand->fetch);
    if (text[0] != '[')
        return parse_constant(text + (text[0] == '#'), &operand->fetch);
    text++;
    char *inside = strsep(&text, "]");
    const char *base = strsep(&inside, ",");
    const char *displacement = inside ? inside + strspn(inside, " #") : "";
    if (!text || *text)
        return unknown_form;
    if (*displacement == 'x' || *displacement == 'w')
        return two_registers;
    if (parse_displacement(displacement, operand) || *operand->symbol)
        return unknown_form;
    return parse_register(arch, base, &operand->fetch);
}

/* "-4@%eax" is a signed value of 4 bytes.  The oldest notes give no size. */
static const char *parse_operand(const struct arch *arch, char *text, struct sdt_operand *operand)
{
    char *end;
    long size = strtol(text, &end, 10);

    if (end != text && end[0] == 'f' && end[1] == '@')
        return "it is floating point";
    if (end != text && *end == '@')
        text = end + 1;
    else
        size = 8;
    if (size < -8 || size > 8 || __builtin_popcountl(labs(size)) != 1)
        return "it is not 1, 2, 4 or 8 bytes long";
    operand->fetch.type =
        (struct fetch_type){ size < 0 ? FETCH_SIGNED : FETCH_UNSIGNED, labs(size) };
    return arch->att_syntax ? parse_att(arch, text, operand) : parse_bracketed(arch, text, operand);
}

bool sdt_next_operand(const struct arch *arch, const char **operands, struct sdt_operand *operand)
{
    const char *start = *operands + strspn(*operands, " "), *end = start;
    char scratch[SDT_OPERAND_MAX] = "";

    for (bool nested = false; *end && (nested || *end != ' '); end++)
        nested = *end == '[' || *end == '(' || (nested && *end != ']' && *end != ')');
    if (end == start)
        return false;
    *operands = end;
    *operand = (struct sdt_operand){ .unsupported = "it is too long" };
    size_t length = end - start;
    memcpy(operand->text, start, length < SDT_OPERAND_MAX ? length : SDT_OPERAND_MAX - 1);
    memcpy(scratch, operand->text, sizeof(scratch));
    if (length < SDT_OPERAND_MAX)
        operand->unsupported = parse_operand(arch, scratch, operand);
    return true;
}
