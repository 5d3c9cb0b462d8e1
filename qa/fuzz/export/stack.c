/* Any bytes, as a stack, can be written in every format, and stay text in HTML. */
#include "export/profile/formats.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct profile profile;
    struct output out = { 0 };

    profile_init(&profile, (struct glossary){ 0 });
    call_tree_weigh(call_tree_stack(&profile.tree, &profile.tree.root, (const char *)data, size),
                    1);
    profile_write_json(&profile, "", &out);
    if (memchr(out.text, '<', out.length))
        abort();
    profile_write_text(&profile, "", &out);
    profile_write_folded(&profile, "", &out);
    profile_write_pprof(&profile, "", &out);
    free(out.text);
    profile_clear(&profile);
    return 0;
}
