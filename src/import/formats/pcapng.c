/* pcapng.c - packet captures in blocks.  libpcap gives up on a file whose interfaces differ in
 * link type or snapshot length, and tells of neither interfaces nor drops. */
#include "import/formats/packet.h"

#include <inttypes.h>

#define SECTION_BLOCK 0x0a0d0d0aU
#define BYTE_ORDER_MAGIC 0x1a2b3c4dU
#define BLOCK_FRAME 12 /* its type, and its length at both ends */
#define INTERFACES_MAX 1024
#define BINARY_RESOLUTION 0x80

enum { INTERFACE_BLOCK = 1, OLD_PACKET_BLOCK, SIMPLE_BLOCK, STATISTICS_BLOCK = 5, PACKET_BLOCK };
enum { PACKET_DROPS = 4, INTERFACE_DROPS, SYSTEM_DROPS = 7, RESOLUTION = 9, TIME_OFFSET = 14 };

struct interface {
    uint32_t link;
    uint64_t ticks_per_second, offset;
    uint64_t dropped; /* so far */
};

struct pcapng {
    struct packets packets;
    struct interface interfaces[INTERFACES_MAX];
    size_t count;
    uint64_t nsec, untimed;
};

static bool recognises(struct bytes bytes)
{
    uint32_t type = bytes_u32(&bytes);

    bytes_u32(&bytes);
    uint32_t magic = bytes_u32(&bytes);
    return type == SECTION_BLOCK &&
           (magic == BYTE_ORDER_MAGIC || __builtin_bswap32(magic) == BYTE_ORDER_MAGIC);
}

static struct bytes take_padded(struct bytes *bytes, uint32_t size)
{
    struct bytes part = bytes_part(bytes, size);

    bytes_take(bytes, -size % 4);
    return part;
}

/* The value, which has failed if there is no such option. */
static struct bytes find_option(struct bytes options, uint16_t wanted)
{
    for (uint16_t code; (code = bytes_u16(&options));) {
        struct bytes value = take_padded(&options, bytes_u16(&options));
        if (code == wanted)
            return value;
    }
    return (struct bytes){ .at = "", .failed = true };
}

static uint64_t number_option(struct bytes options, uint16_t code)
{
    struct bytes value = find_option(options, code);

    return bytes_u64(&value);
}

static const char *read_interface(struct pcapng *reader, struct bytes *body)
{
    struct interface interface = { .link = bytes_u16(body), .ticks_per_second = 1 };

    bytes_take(body, 6);
    struct bytes option = find_option(*body, RESOLUTION);
    unsigned resolution = option.failed ? 6 : bytes_u8(&option);
    for (unsigned i = 0; i < (resolution & ~BINARY_RESOLUTION); i++)
        if (__builtin_mul_overflow(interface.ticks_per_second,
                                   resolution & BINARY_RESOLUTION ? 2 : 10,
                                   &interface.ticks_per_second))
            return "an interface has an impossible time resolution";
    if (reader->count == INTERFACES_MAX)
        return "a section has more than 1024 interfaces";
    interface.offset = number_option(*body, TIME_OFFSET) * NUMBER_SEC;
    reader->interfaces[reader->count++] = interface;
    return NULL;
}

static uint64_t take_time(const struct interface *interface, struct bytes *body)
{
    uint64_t ticks = (uint64_t)bytes_u32(body) << 32, rate = interface->ticks_per_second;

    ticks |= bytes_u32(body);
    uint64_t whole = interface->offset + ticks / rate * NUMBER_SEC;
    if (rate <= NUMBER_SEC)
        return whole + ticks % rate * NUMBER_SEC / rate;
    return whole + (uint64_t)((long double)(ticks % rate) * NUMBER_SEC / rate);
}

static void add_drops(struct pcapng *reader, struct interface *interface, uint64_t nsec,
                      uint64_t count)
{
    interface->dropped += count;
    if (count > 0)
        import_gap(reader->packets.file, nsec, count);
}

static const char *read_packet(struct pcapng *reader, uint32_t type, struct bytes *body)
{
    struct packet packet = { .nsec = reader->nsec };
    uint64_t drops = 0;

    if (type == OLD_PACKET_BLOCK) {
        packet.interface = bytes_u16(body);
        drops = bytes_u16(body);
    } else if (type == PACKET_BLOCK) {
        packet.interface = bytes_u32(body);
    }
    if (packet.interface >= reader->count)
        return "a packet is from an interface that was not described";
    struct interface *interface = &reader->interfaces[packet.interface];
    if (type == SIMPLE_BLOCK) {
        packet.length = bytes_u32(body);
        packet.captured = bytes_part(body, packet.length < body->left ? packet.length : body->left);
        reader->untimed++;
    } else {
        reader->nsec = packet.nsec = take_time(interface, body);
        uint32_t captured = bytes_u32(body);
        packet.length = bytes_u32(body);
        packet.captured = take_padded(body, captured);
        drops = (drops == UINT16_MAX ? 0 : drops) + number_option(*body, PACKET_DROPS);
    }
    packet.link = interface->link;
    if (!body->failed) {
        add_drops(reader, interface, packet.nsec, drops);
        packets_add(&reader->packets, &packet);
    }
    return NULL;
}

/* These count from the start of the capture. */
static void read_statistics(struct pcapng *reader, struct bytes *body)
{
    uint32_t number = bytes_u32(body);

    if (number >= reader->count)
        return;
    struct interface *interface = &reader->interfaces[number];
    uint64_t nsec = take_time(interface, body);
    uint64_t total = number_option(*body, INTERFACE_DROPS) + number_option(*body, SYSTEM_DROPS);
    if (total > interface->dropped)
        add_drops(reader, interface, nsec, total - interface->dropped);
}

/* Returns NULL, or what is wrong. */
static const char *read_block(struct pcapng *reader, struct bytes *bytes)
{
    const char *fault = NULL;

    if (recognises(*bytes)) {
        struct bytes magic = bytes_after(*bytes, 8);
        bytes->swapped ^= bytes_u32(&magic) != BYTE_ORDER_MAGIC;
        reader->count = 0;
    }
    uint32_t type = bytes_u32(bytes), size = bytes_u32(bytes);
    struct bytes body = bytes_part(bytes, size < BLOCK_FRAME ? 0 : size - BLOCK_FRAME);
    if (bytes_u32(bytes) != size || size < BLOCK_FRAME)
        return bytes->failed ? "the file ends inside a block" : "a block has a wrong length";
    if (type == INTERFACE_BLOCK)
        fault = read_interface(reader, &body);
    else if (type == PACKET_BLOCK || type == SIMPLE_BLOCK || type == OLD_PACKET_BLOCK)
        fault = read_packet(reader, type, &body);
    else if (type == STATISTICS_BLOCK)
        read_statistics(reader, &body);
    return body.failed ? "a block is too short for what it holds" : fault;
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct pcapng reader = { .packets.file = file };

    (void)why;
    while (bytes.left > 0 && import_reached(file, bytes.at)) {
        const char *start = bytes.at, *fault = read_block(&reader, &bytes);
        if (fault) {
            import_stopped(file, start, fault);
            break;
        }
    }
    if (import_newest(file) > 0)
        import_set_origin(file, 0);
    if (reader.untimed)
        import_note(file, "packets without a time take that of the one before: %" PRIu64,
                    reader.untimed);
    return 0;
}

const struct reader pcapng_reader = { "pcapng", recognises, .read = read_file };
