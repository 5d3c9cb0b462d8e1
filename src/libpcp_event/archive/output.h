/* output.h - the files of an archive that is being written.  They are flushed in the order
 * metadata, data, index, so that nothing on disk refers to what is not. */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_OUTPUT_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_OUTPUT_H

#include "libpcp_event/archive/archive.h"

enum { OUT_META, OUT_DATA, OUT_INDEX, OUT_FILES };

struct out_file {
    int fd, volume;
    uint64_t written;
    struct buffer pending; /* whole records */
};

struct out_files {
    char *name;
    char label[3][ARCHIVE_LABEL_TEXT]; /* host, zone and zoneinfo */
    uint64_t start;                    /* for the labels; set it before the first flush */
    struct out_file files[OUT_FILES];
    int failure; /* final, with its text */
    char error[PMEV_ERROR_SIZE];
};

/* Call out_close() even if this fails. */
int out_create(struct out_files *out, const char *name, const struct pmev_label *label,
               char error[PMEV_ERROR_SIZE]);
/* Removes the files if no result reached them. */
void out_close(struct out_files *out);
int out_flush(struct out_files *out, char error[PMEV_ERROR_SIZE]);
int out_next_volume(struct out_files *out, char error[PMEV_ERROR_SIZE]);
/* Where the next record of one of the files will start. */
uint64_t out_offset(const struct out_files *out, int file);

/* For a reader that copies its metadata: where whole records may be added. */
struct buffer *writer_metadata(struct pmev_writer *writer);

#endif
