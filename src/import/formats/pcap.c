/* pcap.c - packet captures in the classic format, through libpcap. */
#include "import/formats/packet.h"

#include <pcap/pcap.h>

#define FILE_HEAD 24
#define PACKET_HEAD 16

static bool recognises(struct bytes bytes)
{
    static const uint32_t magics[] = { 0xa1b2c3d4, 0xa1b23c4d, 0xa1b2cd34 };
    uint32_t magic = bytes_u32(&bytes);

    for (size_t i = 0; i < ARRAY_COUNT(magics); i++)
        if (magic == magics[i] || magic == __builtin_bswap32(magics[i]))
            return true;
    return false;
}

static void read_packets(struct import_file *file, pcap_t *capture, struct bytes bytes)
{
    struct packets packets = { .file = file };
    struct packet packet = { .link = (uint32_t)pcap_datalink(capture) };
    struct pcap_pkthdr *head;
    const u_char *data;
    int code = 0;

    bytes_take(&bytes, FILE_HEAD);
    while (import_reached(file, bytes.at) && (code = pcap_next_ex(capture, &head, &data)) == 1) {
        /* The file's seconds have no sign, but libpcap gives them one. */
        packet.nsec = (uint32_t)head->ts.tv_sec * NUMBER_SEC + (uint32_t)head->ts.tv_usec;
        packet.length = head->len;
        packet.captured = (struct bytes){ .at = (const char *)data, .left = head->caplen };
        packets_add(&packets, &packet);
        bytes_take(&bytes, PACKET_HEAD + (uint64_t)head->caplen);
    }
    if (code == PCAP_ERROR)
        import_stopped(file, bytes.at, pcap_geterr(capture));
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    char error[PCAP_ERRBUF_SIZE];
    FILE *stream = fmemopen((void *)bytes.at, bytes.left, "r");

    if (!stream)
        return why_no_memory(why);
    pcap_t *capture =
        pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error);
    if (!capture) {
        fclose(stream);
        return why_set(why, -EINVAL, "%s", error);
    }
    import_set_origin(file, 0);
    read_packets(file, capture, bytes);
    pcap_close(capture);
    return 0;
}

const struct reader pcap_reader = { "pcap", recognises, .read = read_file };
