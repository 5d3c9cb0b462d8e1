/* dynamic_probe.h - how a resolved probe is put together.  All its sites have the same fields. */
#ifndef KTRACE_SOURCE_DYNAMIC_DYNAMIC_PROBE_H
#define KTRACE_SOURCE_DYNAMIC_DYNAMIC_PROBE_H

#include "source/dynamic/dynamic.h"
#include "source/dynamic/probe_text.h"
#include "symbols/elf_file.h"

#include <stdatomic.h>

/* One descriptor for all the probes that a glob finds.  It keeps the file's identity fixed. */
struct probe_file {
    int fd;
    atomic_uint references;
    dev_t device;
    ino_t inode;
};

struct dynamic_probe {
    const struct probe_kind *kind;
    struct probe_file *file; /* NULL for a kernel probe */
    char *name;
    char *function; /* the end of name, without quotes */
    char *key;      /* a line that says what is probed, then a line for each site */
    char *fields;   /* lines of a format file; NULL until there is a site */
    char *notes;
    char *names; /* if it stands for all of a long listing, a line for each; it then has no site */
    char *jumps; /* the sites of DYNAMIC_JUMP, or NULL */
    char *left_out; /* on one of a glob's probes: a line on the functions that it cannot have */
    struct {
        size_t sites_at;   /* in key.  A site is what follows the path in a tracefs definition. */
        bool probes_exits; /* rather than having the kernel replace the return address */
        bool jumps_out;    /* so some of its exits are not its own returns */
        bool is_go;
    } facts; /* plain data, which dynamic_remote.c copies as it is */
    atomic_uint other_holders;
    /* For fentry.  The id is 0 if BTF does not describe the function. */
    uint32_t btf_id;
    char module[PROBE_IDENTIFIER_MAX];
};

/* One call of dynamic_resolve(). */
struct resolution {
    const struct arch *arch;
    const struct probe_text *text;
    struct probe_file *file; /* NULL for kernel probes */
    struct elf_file *elf;    /* only in a confined child */
    bool listing;
    bool skips_dwarf; /* as it has cost one child already */
    dynamic_found_fn *found;
    void *context;
};

int kprobe_resolve(const struct resolution *resolution, struct why *why);
/* Runs one of the next two in a confined child.  Debug files are sought as viewer sees them. */
int remote_resolve(const struct resolution *resolution, pid_t viewer, struct why *why);
int uprobe_resolve(const struct resolution *resolution, struct why *why);
int usdt_resolve(const struct resolution *resolution, struct why *why);
/* A kretprobe on the same sites as a kprobe, for the caller to free, whose values mean nothing.
 * NULL if there is no memory. */
struct dynamic_probe *kprobe_return_of(const struct dynamic_probe *entry);
/* Replaces the reason if the kernel's lists tell why it refused the probe. */
void kprobe_explain(const struct dynamic_probe *probe, struct why *why);

/* Refuses a glob that matches too much. */
int resolution_check_count(const struct resolution *resolution, size_t count, struct why *why);
/* Passes the probe on if result is not an error, and otherwise frees it, if there is one. */
int resolution_deliver(const struct resolution *resolution, struct dynamic_probe *probe, int result,
                       struct why *why);
/* The values of a function of which only the calling convention is known.  lack is the reason. */
int resolution_untyped_value(const struct resolution *resolution,
                             const struct probe_request *request, const char *lack,
                             struct fetch *out, struct why *why);
int resolution_untyped_values(const struct resolution *resolution, const char *lack,
                              struct fetch_list *out, struct why *why);

/* Takes over fd, whatever it returns.  On success the caller holds a reference to *out. */
int probe_file_new(int fd, struct probe_file **out, struct why *why);
void probe_file_release(struct probe_file *file); /* accepts NULL */

/* One that has only its kind and its file, or NULL if there is no memory. */
struct dynamic_probe *dynamic_probe_blank(const struct resolution *resolution);
/* scope is the module or provider to show in the name, or "".  On success the caller owns *out. */
int dynamic_probe_new(const struct resolution *resolution, const char *scope, const char *name,
                      struct dynamic_probe **out, struct why *why);
int dynamic_probe_add_site(struct dynamic_probe *probe, const char *place,
                           const struct fetch_list *values, struct why *why);
/* Appends a site to its key or its jumps. */
int dynamic_probe_add_line(char **sites, const char *place, const struct fetch_list *values,
                           struct why *why);
__attribute__((format(printf, 3, 4))) int dynamic_probe_note(struct dynamic_probe *probe,
                                                             struct why *why, const char *fmt, ...);

#endif
