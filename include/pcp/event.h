/* event.h - read, write and expand PCP event records.  See pcp_event(3).
 *
 * Calls return a negative errno or PM_ERR_* code on failure, and never print or exit.
 * An object may be used by one thread at a time; a layout, once built, by any number. */
#ifndef PCP_EVENT_H
#define PCP_EVENT_H

#include <pcp/pmapi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The PMID, 0.0.(type + 1), of the anonymous metric (anon.u32, anon.string and so on) of a type
 * from PM_TYPE_32 to PM_TYPE_AGGREGATE. */
#define PMEV_ANON_PMID(type) ((pmID)(type) + 1)

/* Cursor: walks a packed array in place.  Allocates nothing and checks every length.
 * What it lends lives as long as the array. */

struct pmev_record {
    int64_t sec;
    uint32_t nsec;  /* a multiple of 1000 in a PM_TYPE_EVENT array */
    uint32_t flags; /* PM_EVENT_FLAG_* */
    uint32_t nparams;
    uint32_t missed; /* the size of the gap, if flags is PM_EVENT_FLAG_MISSED */
};

struct pmev_param {
    pmID pmid;
    int type;         /* PM_TYPE_* */
    pmAtomValue atom; /* the value of a number */
    const char *data; /* the bytes of a string or aggregate; not always NUL-terminated */
    uint32_t size;    /* of data; for a string, up to its first NUL */
};

struct pmev_cursor { /* private, and here only so that it can live on the stack */
    const char *next, *end;
    uint32_t records_left, params_left;
    int type, error;
    const char *dense, *task, *layout, *field; /* only in the dense form */
    uint64_t nsec;
    uint32_t params, probe_size, comm_size;
    uint32_t reserved[3];
};

/* Starts on a PM_TYPE_EVENT or PM_TYPE_HIGHRES_EVENT value.  Returns the number of records. */
int pmev_cursor_init(struct pmev_cursor *cursor, const pmValueSet *values, int index);
/* Return 1, or 0 at the end.  Parameters left unread are skipped.  An error is final. */
int pmev_cursor_record(struct pmev_cursor *cursor, struct pmev_record *record);
int pmev_cursor_param(struct pmev_cursor *cursor, struct pmev_param *param);

/* Packer: builds a PM_TYPE_EVENT array in the caller's buffer.  A call that does not fit
 * returns PM_ERR_TOOBIG and takes its whole record back, so the array is always valid. */

#define PMEV_ARRAY_MAX 0xfffffcU /* a value's length has 24 bits */

struct pmev_stacks;

struct pmev_packer { /* private, as above */
    char *start, *next, *end, *record;
    uint32_t records;
    int error;
    union {
        struct pmev_stacks *stacks;
        uint64_t reserved[4];
    };
};

/* buffer is aligned as by malloc.  No more than PMEV_ARRAY_MAX bytes of it are used. */
int pmev_packer_init(struct pmev_packer *packer, void *buffer, size_t size);
int pmev_packer_record(struct pmev_packer *packer, uint64_t nsec, uint32_t flags);
int pmev_packer_param(struct pmev_packer *packer, const struct pmev_param *param);
int pmev_packer_missed(struct pmev_packer *packer, uint64_t nsec, int32_t count);
/* Returns the array, which starts at the buffer.  Packing may go on afterwards. */
pmValueBlock *pmev_packer_finish(struct pmev_packer *packer);

/* Adds the cursor's next record, and moves past it.  Returns 1, or 0 at the end.  After
 * PM_ERR_TOOBIG from the packer, as when it is full, the cursor has not moved. */
int pmev_packer_copy(struct pmev_packer *packer, struct pmev_cursor *cursor);

/* Layouts: turn a probe's compact bytes into typed values and parameters. */

#define PMEV_COMM_SIZE 16
#define PMEV_TEXT_MAX 16384 /* room for the text of any field */

struct pmev_event {
    uint64_t nsec;             /* wall-clock time */
    int32_t cpu, pid, tid;     /* of the running task; pid is -1 if it is not known */
    uint32_t size;             /* of data */
    char comm[PMEV_COMM_SIZE]; /* NUL-terminated */
    const void *data;          /* the probe's bytes, in this host's order and at any alignment */
    uint32_t uid;              /* uid and cgroup are for filters, and never packed */
    const char *cgroup;
};

enum pmev_place {
    PMEV_INLINE,   /* size bytes at offset */
    PMEV_DATA_LOC, /* a word at offset holds length << 16 | start */
    PMEV_REL_LOC,  /* the same, with start counted from the end of that word */
    PMEV_TAIL,     /* from offset to the end of the event */
    PMEV_HEADER,   /* size bytes at offset in struct pmev_event; with size 0, a char pointer */
    PMEV_COMPUTED, /* nowhere: render gives the text, or all 8 bytes of an integer */
};

enum pmev_kind {
    PMEV_INTEGER, /* the low width bytes of what is stored; 32 or 64 bits as a parameter */
    PMEV_STRING,  /* up to the first NUL */
    PMEV_BYTES,   /* an aggregate as a parameter, and hexadecimal as text */
    PMEV_ARRAY,   /* integers of width bytes each.  This kind and the rest are text: "[1,2]" */
    PMEV_BITMAP,  /* in words of width bytes: "0-3,8" */
    PMEV_IPV4,
    PMEV_IPV6,
    PMEV_SOCKADDR, /* "10.0.0.1:80", "[::1]:80" */
    PMEV_MAC,
    PMEV_CUSTOM, /* what the field's render function makes of the bytes */
    PMEV_REAL,   /* a float or a double, by its width; that as a parameter too */
};

/* Writes at most size bytes, with no need for a NUL, and returns how many. */
typedef size_t pmev_render_fn(void *context, const struct pmev_event *event, const void *bytes,
                              size_t length, char *text, size_t size);

struct pmev_field {
    const char *name;
    const char *source_name; /* what the probe itself calls it */
    const char *declared;    /* its C type, for people: "char[16]" */
    pmID pmid;
    uint32_t offset, size;
    enum pmev_place place;
    enum pmev_kind kind;
    uint8_t width;
    bool is_signed;
    bool source_signed; /* what the probe claims, which its own filter goes by */
    bool hidden;        /* can be filtered on and selected, but is not packed otherwise */
    pmev_render_fn *render;
    void *render_context;
};

/* The parameters that every record starts with, in this order. */
enum pmev_common { PMEV_PROBE, PMEV_TIME, PMEV_CPU, PMEV_PID, PMEV_TID, PMEV_COMM, PMEV_COMMONS };

struct pmev_layout;

/* Copies probe and the fields with their strings.  common holds the PMIDs of the leading
 * parameters: a string, the time in nanoseconds as a U64, three 32s and a string.
 * On success the caller owns *out. */
int pmev_layout_new(const char *probe, const pmID common[PMEV_COMMONS],
                    const struct pmev_field *fields, size_t count, struct pmev_layout **out);
void pmev_layout_free(struct pmev_layout *layout); /* accepts NULL */
const char *pmev_layout_probe(const struct pmev_layout *layout);
/* Lends the fields, hidden ones too, for the life of the layout. */
const struct pmev_field *pmev_layout_fields(const struct pmev_layout *layout, size_t *count);
/* Adds one whole record or nothing.  PM_ERR_TOOBIG: no room.  PM_ERR_CONV: a field lies
 * outside the event. */
int pmev_layout_pack(const struct pmev_layout *layout, const struct pmev_event *event,
                     uint32_t flags, struct pmev_packer *packer);
/* Adds the same parameters to the packer's current record, or takes that record back. */
int pmev_layout_append(const struct pmev_layout *layout, const struct pmev_event *event,
                       struct pmev_packer *packer);

/* The dense form: the same records in a tenth of the bytes, for a client that has asked for it
 * with "set dense=1".  The cursor and pmUnpackEventRecords() expand it; stock libpcp cannot. */

#define PMEV_DENSE_VERSION 1

struct pmev_dense { /* private, as above */
    char *start, *next, *end;
    uint64_t nsec;
    struct pmev_stacks *stacks;
    uint32_t expanded, records;
    uint32_t tasks[256];
    struct {
        const struct pmev_layout *layout;
        uint32_t at;
    } layouts[128];
};

/* These work as the packer's calls and pmev_layout_pack() do; events are PM_EVENT_FLAG_POINT.
 * An array is full too when its records would not fit in an ordinary one. */
int pmev_dense_init(struct pmev_dense *dense, void *buffer, size_t size);
int pmev_dense_event(struct pmev_dense *dense, const struct pmev_layout *layout,
                     const struct pmev_event *event);
int pmev_dense_missed(struct pmev_dense *dense, uint64_t nsec, int32_t count);
pmValueBlock *pmev_dense_finish(struct pmev_dense *dense);
/* Whether a cursor that has been started is on a dense array. */
bool pmev_cursor_is_dense(const struct pmev_cursor *cursor);

/* Stacks that go once: the first time whole and with a label, and then as the label alone.  A
 * client asks for that with "set dense=2".  Each end of a stream has a struct pmev_stacks of its
 * own. */

#define PMEV_DENSE_STACKS_ONCE 2

int pmev_stacks_new(struct pmev_stacks **out);
void pmev_stacks_free(struct pmev_stacks *stacks); /* accepts NULL */
void pmev_stacks_forget(struct pmev_stacks *stacks);
/* Give it every array of the stream, in order.  Returns 0 if the array can be read as it is, or 1
 * with a set whose ordinary array has the stacks whole, and is lent until the next call. */
int pmev_stacks_restore(struct pmev_stacks *stacks, const pmValueSet *values, pmValueSet *out);
/* The sender calls one of these after starting an array.  Layouts then shorten their stacks. */
void pmev_packer_stacks_once(struct pmev_packer *packer, struct pmev_stacks *stacks);
void pmev_dense_stacks_once(struct pmev_dense *dense, struct pmev_stacks *stacks);
/* It calls this after each event, packed or not.  Returns the bytes that restoring it will add. */
size_t pmev_stacks_settle(struct pmev_stacks *stacks, bool is_packed);

/* The PM_TYPE_* of the field's parameter. */
int pmev_field_type(const struct pmev_field *field);
/* Reads a PMEV_INTEGER, sign-extended if it is signed.  PM_ERR_CONV: outside the event. */
int pmev_field_integer(const struct pmev_field *field, const struct pmev_event *event,
                       uint64_t *value);
/* Lends the text of any other kind, from the event or from scratch, and returns its length.
 * The text is not NUL-terminated.  PM_ERR_CONV: outside the event. */
int pmev_field_text(const struct pmev_field *field, const struct pmev_event *event,
                    char scratch[PMEV_TEXT_MAX], const char **text);

#ifdef __cplusplus
}
#endif

#endif
