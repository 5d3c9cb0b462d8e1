#include "import/formats/packet.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <pcap/dlt.h>

#define LINKTYPE_RAW 101
#define ETHERTYPE_QINQ 0x88a8
#define BY_VERSION (-1)
#define IPV4_HEAD 20
#define IPV4_OFFSET_MASK 0x1fff
#define IPV6_OFFSET_MASK 0xfff8
#define TCP_FLAGS_MASK 0xfff

struct address {
    uint8_t size, bytes[16];
};

struct headers {
    uint32_t interface, length, seq, ack;
    uint16_t ethertype, sport, dport, flags, window;
    uint8_t protocol, type, code;
    struct address saddr, daddr;
};

static const struct link {
    uint32_t type;
    int size;
    int ethertype_at; /* or BY_VERSION, where an IP header follows */
} links[] = {
    { DLT_EN10MB, 14, 12 },      { DLT_LINUX_SLL, 16, 14 },       { DLT_LINUX_SLL2, 20, 0 },
    { DLT_RAW, 0, BY_VERSION },  { LINKTYPE_RAW, 0, BY_VERSION }, { DLT_IPV4, 0, BY_VERSION },
    { DLT_IPV6, 0, BY_VERSION }, { DLT_NULL, 4, BY_VERSION },     { DLT_LOOP, 4, BY_VERSION },
};

static size_t render_address(void *context, const struct pmev_event *event, const void *bytes,
                             size_t length, char *text, size_t size)
{
    const struct address *address = bytes;
    bool is_short = address->size == sizeof(struct in_addr);

    (void)context, (void)event, (void)length;
    return inet_ntop(is_short ? AF_INET : AF_INET6, address->bytes, text, size) ? strlen(text) : 0;
}

#define NUMBER(member) IMPORT_INTEGER(struct headers, member, false)
#define ADDRESS(member)                                                                            \
    IMPORT_FIELD(struct headers, member, .kind = PMEV_CUSTOM, .render = render_address)
#define NETWORK ADDRESS(saddr), ADDRESS(daddr), NUMBER(protocol)
#define FRAME NUMBER(length), NUMBER(interface)

static const struct {
    const char *probe;
    struct pmev_field fields[12]; /* up to the first that has no name */
} kinds[PACKET_KINDS] = {
    [PACKET_TCP] = { "packet:tcp",
                     { NETWORK, NUMBER(sport), NUMBER(dport), NUMBER(flags), NUMBER(seq),
                       NUMBER(ack), NUMBER(window), FRAME } },
    [PACKET_UDP] = { "packet:udp", { NETWORK, NUMBER(sport), NUMBER(dport), FRAME } },
    [PACKET_ICMP] = { "packet:icmp", { NETWORK, NUMBER(type), NUMBER(code), FRAME } },
    [PACKET_IP] = { "packet:ip", { NETWORK, FRAME } },
    [PACKET_OTHER] = { "packet:other", { NUMBER(ethertype), FRAME } },
};

static void take_address(struct bytes *bytes, uint8_t size, struct address *address)
{
    const char *start = bytes_take(bytes, size);

    address->size = size;
    if (start)
        memcpy(address->bytes, start, size);
}

static enum packet_kind read_transport(struct bytes bytes, struct headers *headers)
{
    enum packet_kind kind = PACKET_IP;

    if (headers->protocol == IPPROTO_ICMP || headers->protocol == IPPROTO_ICMPV6) {
        headers->type = bytes_u8(&bytes);
        headers->code = bytes_u8(&bytes);
        kind = PACKET_ICMP;
    } else if (headers->protocol == IPPROTO_TCP || headers->protocol == IPPROTO_UDP) {
        headers->sport = bytes_u16(&bytes);
        headers->dport = bytes_u16(&bytes);
        kind = PACKET_UDP;
    }
    if (headers->protocol == IPPROTO_TCP) {
        headers->seq = bytes_u32(&bytes);
        headers->ack = bytes_u32(&bytes);
        headers->flags = bytes_u16(&bytes) & TCP_FLAGS_MASK;
        headers->window = bytes_u16(&bytes);
        kind = PACKET_TCP;
    }
    return bytes.failed ? PACKET_IP : kind;
}

static enum packet_kind read_ipv4(struct bytes bytes, struct headers *headers)
{
    size_t size = (size_t)(bytes_u8(&bytes) & 0xf) * 4;

    bytes_take(&bytes, 5);
    bool is_later_fragment = bytes_u16(&bytes) & IPV4_OFFSET_MASK;
    bytes_u8(&bytes);
    headers->protocol = bytes_u8(&bytes);
    bytes_u16(&bytes);
    take_address(&bytes, sizeof(struct in_addr), &headers->saddr);
    take_address(&bytes, sizeof(struct in_addr), &headers->daddr);
    if (bytes.failed || size < IPV4_HEAD)
        return PACKET_OTHER;
    return is_later_fragment ? PACKET_IP
                             : read_transport(bytes_after(bytes, size - IPV4_HEAD), headers);
}

static bool is_extension(uint8_t protocol)
{
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
           protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT;
}

static enum packet_kind read_ipv6(struct bytes bytes, struct headers *headers)
{
    bytes_take(&bytes, 6);
    headers->protocol = bytes_u8(&bytes);
    bytes_u8(&bytes);
    take_address(&bytes, sizeof(struct in6_addr), &headers->saddr);
    take_address(&bytes, sizeof(struct in6_addr), &headers->daddr);
    if (bytes.failed)
        return PACKET_OTHER;
    while (is_extension(headers->protocol) && bytes.left >= 8) {
        bool is_fragment = headers->protocol == IPPROTO_FRAGMENT;

        headers->protocol = bytes_u8(&bytes);
        size_t more = (size_t)bytes_u8(&bytes) * 8;
        if ((bytes_u16(&bytes) & IPV6_OFFSET_MASK) && is_fragment)
            return PACKET_IP;
        bytes_take(&bytes, 4 + more);
    }
    return read_transport(bytes, headers);
}

static enum packet_kind read_link(const struct link *link, struct bytes bytes,
                                  struct headers *headers)
{
    bytes.swapped = !HOST_IS_BIG_ENDIAN;
    struct bytes head = bytes_part(&bytes, (uint64_t)link->size);

    if (link->ethertype_at != BY_VERSION) {
        head = bytes_after(head, (uint64_t)link->ethertype_at);
        headers->ethertype = bytes_u16(&head);
    } else if (bytes.left > 0) {
        unsigned version = (uint8_t)*bytes.at >> 4;
        headers->ethertype = version == 4 ? ETHERTYPE_IP : version == 6 ? ETHERTYPE_IPV6 : 0;
    }
    while (headers->ethertype == ETHERTYPE_VLAN || headers->ethertype == ETHERTYPE_QINQ) {
        bytes_u16(&bytes);
        headers->ethertype = bytes_u16(&bytes);
    }
    if (headers->ethertype == ETHERTYPE_IP)
        return read_ipv4(bytes, headers);
    return headers->ethertype == ETHERTYPE_IPV6 ? read_ipv6(bytes, headers) : PACKET_OTHER;
}

static struct import_probe *probe_for(struct packets *packets, enum packet_kind kind)
{
    size_t count = 0;

    if (packets->probes[kind])
        return packets->probes[kind];
    while (kinds[kind].fields[count].name)
        count++;
    packets->probes[kind] = import_probe(packets->file, kinds[kind].probe);
    import_describe(packets->file, packets->probes[kind], kinds[kind].fields, count);
    return packets->probes[kind];
}

void packets_add(struct packets *packets, const struct packet *packet)
{
    struct headers headers = { .interface = packet->interface, .length = packet->length };
    enum packet_kind kind = PACKET_OTHER;
    const struct link *link = links;

    while (link < links + ARRAY_COUNT(links) && link->type != packet->link)
        link++;
    if (link < links + ARRAY_COUNT(links)) {
        kind = read_link(link, packet->captured, &headers);
    } else if (!packets->warned) {
        packets->warned = true;
        import_note(packets->file, "link type %u is not decoded: its packets have only a length",
                    packet->link);
    }
    import_event(
        packets->file, probe_for(packets, kind),
        &(struct pmev_event){ packet->nsec, -1, -1, -1, sizeof(headers), .data = &headers });
}
