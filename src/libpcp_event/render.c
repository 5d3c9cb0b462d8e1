/* render.c - the text of fields that are neither integers nor strings.
 * Bytes that do not suit their kind are shown in hexadecimal, so that nothing is hidden. */
#include "field.h"

#include <arpa/inet.h>
#include <limits.h>
#include <net/ethernet.h>
#include <netinet/in.h>

#define CUT_MARK "..."
#define DECIMAL_DIGITS_MAX 20

struct text {
    char *next, *end;
    bool cut;
};

/* Returns false, having written nothing, if the bytes do not suit. */
typedef bool render_fn(struct text *text, const struct pmev_field *field, struct bytes bytes);

static void put_char(struct text *text, char c)
{
    if (text->next < text->end)
        *text->next++ = c;
    else
        text->cut = true;
}

static void put_decimal(struct text *text, uint64_t value)
{
    char digits[DECIMAL_DIGITS_MAX];
    size_t count = 0;

    do
        digits[count++] = (char)('0' + value % 10);
    while ((value /= 10) > 0);
    while (count > 0)
        put_char(text, digits[--count]);
}

static void put_hex(struct text *text, struct bytes bytes, char separator)
{
    static const char digits[] = "0123456789abcdef";

    for (size_t i = 0; i < bytes.size && !text->cut; i++) {
        if (separator && i > 0)
            put_char(text, separator);
        put_char(text, digits[(uint8_t)bytes.data[i] >> 4]);
        put_char(text, digits[(uint8_t)bytes.data[i] & 0xf]);
    }
}

static bool holds_words(const struct pmev_field *field, struct bytes bytes)
{
    return field_is_width(field->width) && bytes.size % field->width == 0;
}

static bool render_array(struct text *text, const struct pmev_field *field, struct bytes bytes)
{
    if (!holds_words(field, bytes))
        return false;
    put_char(text, '[');
    for (size_t at = 0; at < bytes.size && !text->cut; at += field->width) {
        uint64_t value = field_load(bytes.data + at, field->width, field->is_signed);
        bool negative = field->is_signed && (int64_t)value < 0;

        if (at > 0)
            put_char(text, ',');
        if (negative)
            put_char(text, '-');
        put_decimal(text, negative ? -value : value);
    }
    put_char(text, ']');
    return true;
}

static bool bit_is_set(struct bytes bytes, size_t width, size_t bit)
{
    size_t word_bits = width * CHAR_BIT;

    return field_load(bytes.data + bit / word_bits * width, width, false) >> bit % word_bits & 1;
}

static bool render_bitmap(struct text *text, const struct pmev_field *field, struct bytes bytes)
{
    const char *start = text->next;
    size_t bits = bytes.size * CHAR_BIT;

    if (!holds_words(field, bytes))
        return false;
    for (size_t bit = 0; bit < bits && !text->cut; bit++) {
        size_t first = bit;

        while (bit < bits && bit_is_set(bytes, field->width, bit))
            bit++;
        if (bit == first)
            continue;
        if (text->next > start)
            put_char(text, ',');
        put_decimal(text, first);
        if (bit - 1 > first) {
            put_char(text, '-');
            put_decimal(text, bit - 1);
        }
    }
    return true;
}

static bool render_ipv4(struct text *text, const struct pmev_field *field, struct bytes bytes)
{
    (void)field;
    if (bytes.size != sizeof(struct in_addr))
        return false;
    for (size_t i = 0; i < bytes.size; i++) { /* inet_ntop() would go through sprintf() */
        if (i > 0)
            put_char(text, '.');
        put_decimal(text, (uint8_t)bytes.data[i]);
    }
    return true;
}

static bool render_ipv6(struct text *text, const struct pmev_field *field, struct bytes bytes)
{
    struct in6_addr address;

    (void)field;
    if (bytes.size != sizeof(address))
        return false;
    memcpy(&address, bytes.data, sizeof(address));
    inet_ntop(AF_INET6, &address, text->next, INET6_ADDRSTRLEN);
    text->next += strlen(text->next);
    return true;
}

static bool render_sockaddr(struct text *text, const struct pmev_field *field, struct bytes bytes)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = { .v6 = { 0 } };

    memcpy(&address, bytes.data, bytes.size < sizeof(address) ? bytes.size : sizeof(address));
    if (address.v4.sin_family == AF_INET && bytes.size >= offsetof(struct sockaddr_in, sin_zero)) {
        render_ipv4(text, field,
                    (struct bytes){ (char *)&address.v4.sin_addr, sizeof(struct in_addr) });
    } else if (address.v6.sin6_family == AF_INET6 &&
               bytes.size >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
        put_char(text, '[');
        render_ipv6(text, field,
                    (struct bytes){ (char *)&address.v6.sin6_addr, sizeof(struct in6_addr) });
        put_char(text, ']');
    } else {
        return false;
    }
    put_char(text, ':');
    put_decimal(text, ntohs(address.v4.sin_port));
    return true;
}

static bool render_mac(struct text *text, const struct pmev_field *field, struct bytes bytes)
{
    (void)field;
    if (bytes.size != ETHER_ADDR_LEN)
        return false;
    put_hex(text, bytes, ':');
    return true;
}

static bool render_real(struct text *text, const struct pmev_field *field, struct bytes bytes)
{
    pmAtomValue atom;

    if (bytes.size != field->width || bytes.size > sizeof(atom))
        return false;
    memcpy(&atom, bytes.data, bytes.size);
    text->next += bytes.size == sizeof(float) ? sprintf(text->next, "%.9g", atom.f)
                                              : sprintf(text->next, "%.17g", atom.d);
    return true;
}

size_t field_render(const struct pmev_field *field, const struct pmev_event *event,
                    struct bytes bytes, char scratch[PMEV_TEXT_MAX])
{
    static render_fn *const renderers[PMEV_REAL + 1] = {
        [PMEV_ARRAY] = render_array, [PMEV_BITMAP] = render_bitmap,     [PMEV_IPV4] = render_ipv4,
        [PMEV_IPV6] = render_ipv6,   [PMEV_SOCKADDR] = render_sockaddr, [PMEV_MAC] = render_mac,
        [PMEV_REAL] = render_real,
    };
    struct text text = { .next = scratch, .end = scratch + PMEV_TEXT_MAX };
    render_fn *render = field->kind <= PMEV_REAL ? renderers[field->kind] : NULL;

    if (field->kind == PMEV_CUSTOM && field->render) {
        size_t length = field->render(field->render_context, event, bytes.data, bytes.size, scratch,
                                      PMEV_TEXT_MAX);
        return length < PMEV_TEXT_MAX ? length : PMEV_TEXT_MAX;
    }
    if (!render || !render(&text, field, bytes))
        put_hex(&text, bytes, 0);
    if (text.cut)
        memcpy(text.end - (sizeof(CUT_MARK) - 1), CUT_MARK, sizeof(CUT_MARK) - 1);
    return (size_t)(text.next - scratch);
}
