/* packet.h - a captured packet as an event, with the fields of those headers that it has. */
#ifndef KTRACE_IMPORT_FORMATS_PACKET_H
#define KTRACE_IMPORT_FORMATS_PACKET_H

#include "import/reader.h"

enum packet_kind { PACKET_TCP, PACKET_UDP, PACKET_ICMP, PACKET_IP, PACKET_OTHER, PACKET_KINDS };

struct packets { /* set file, and leave the rest zero */
    struct import_file *file;
    struct import_probe *probes[PACKET_KINDS];
    bool warned;
};

struct packet {
    uint64_t nsec;
    uint32_t link; /* a LINKTYPE_ or DLT_ value */
    uint32_t interface, length;
    struct bytes captured;
};

void packets_add(struct packets *packets, const struct packet *packet);

#endif
