/* formats.h - the forms in which a profile can be written. */
#ifndef KTRACE_EXPORT_PROFILE_FORMATS_H
#define KTRACE_EXPORT_PROFILE_FORMATS_H

#include "base/output.h"
#include "export/profile/profile.h"

struct profile_format {
    const char *name;
    const char *suffixes[3]; /* of files that are meant to have it */
    bool is_binary;
    /* May sort the tree.  The title says what was profiled. */
    void (*write)(struct profile *profile, const char *title, struct output *out);
};

/* By its name or, if that is NULL, by the path's suffix; text if that too is NULL or has none of
 * theirs.  Returns NULL if there is no format of that name. */
const struct profile_format *profile_format_find(const char *name, const char *path);

void profile_write_text(struct profile *profile, const char *title, struct output *out);
void profile_write_folded(struct profile *profile, const char *title, struct output *out);
void profile_write_pprof(struct profile *profile, const char *title, struct output *out);
void profile_write_html(struct profile *profile, const char *title, struct output *out);
/* What page/flame.js draws.  It is safe inside a script element. */
void profile_write_json(struct profile *profile, const char *title, struct output *out);

#endif
