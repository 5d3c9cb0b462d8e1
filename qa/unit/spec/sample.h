/* sample.h - a made-up probe with every sort of field that a filter can meet. */
#ifndef KTRACE_QA_SAMPLE_H
#define KTRACE_QA_SAMPLE_H

#include "spec/filter.h"

#include <stdlib.h>
#include <string.h>

struct sample {
    uint8_t u8;
    int8_t s8;
    uint16_t u16;
    int16_t s16;
    uint32_t u32;
    int32_t s32;
    uint64_t u64;
    int64_t s64;
    uint64_t dfd, offset, pointer;
    char tag[4], prev_comm[16], label[8];
    uint8_t daddr[4], saddr_v6[16];
    uint32_t file;
    char file_text[32];
};

#define SAMPLE_FIELD(member, type)                                                                 \
    .name = #member, .declared = (type), .offset = offsetof(struct sample, member),                \
    .size = sizeof(((struct sample *)0)->member)
#define SAMPLE_SIGNED .is_signed = true, .source_signed = true

static const struct pmev_field sample_fields[] = {
    { SAMPLE_FIELD(u8, "unsigned char"), .width = 1 },
    { SAMPLE_FIELD(s8, "s8"), .width = 1, SAMPLE_SIGNED },
    { SAMPLE_FIELD(u16, "u16"), .width = 2, .hidden = true },
    { SAMPLE_FIELD(s16, "short"), .width = 2, SAMPLE_SIGNED },
    { SAMPLE_FIELD(u32, "u32"), .width = 4 },
    { SAMPLE_FIELD(s32, "int"), .width = 4, SAMPLE_SIGNED },
    { SAMPLE_FIELD(u64, "u64"), .width = 8 },
    { SAMPLE_FIELD(s64, "s64"), .width = 8, SAMPLE_SIGNED },
    { SAMPLE_FIELD(dfd, "int"), .width = 4, .is_signed = true },
    { SAMPLE_FIELD(offset, "off_t"), .width = 8, .is_signed = true },
    { SAMPLE_FIELD(pointer, "const char *"), .width = 8 },
    { SAMPLE_FIELD(tag, "char[4]"), .kind = PMEV_STRING },
    { SAMPLE_FIELD(prev_comm, "char[16]"), .kind = PMEV_STRING },
    { SAMPLE_FIELD(label, "u8[8]"), .kind = PMEV_STRING },
    { SAMPLE_FIELD(daddr, "__u8[4]"), .kind = PMEV_IPV4, .width = 1 },
    { SAMPLE_FIELD(saddr_v6, "__u8[16]"), .kind = PMEV_IPV6, .width = 1 },
    { SAMPLE_FIELD(file, "__data_loc char[]"), .source_name = "__file_val", .kind = PMEV_STRING,
      .place = PMEV_DATA_LOC },
};

static inline struct pmev_layout *layout_of(const struct pmev_field *fields, size_t count)
{
    static const pmID common[PMEV_COMMONS];
    struct pmev_layout *layout;

    if (pmev_layout_new("qa:sample", common, fields, count, &layout) < 0)
        abort();
    return layout;
}

static inline struct pmev_layout *sample_layout(void)
{
    return layout_of(sample_fields, sizeof(sample_fields) / sizeof(sample_fields[0]));
}

/* The event borrows the sample. */
static inline struct pmev_event sample_event(struct sample *sample)
{
    sample->file =
        (uint32_t)(strlen(sample->file_text) + 1) << 16 | offsetof(struct sample, file_text);
    return (struct pmev_event){ .cpu = 3,
                                .pid = 42,
                                .tid = 43,
                                .comm = "bash",
                                .uid = 1000,
                                .cgroup = "/system.slice/cron.service",
                                .data = sample,
                                .size = sizeof(*sample) };
}

#endif
