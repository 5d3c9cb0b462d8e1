/* The PMID table: one that opens can be added to, and opens again with the addition. */
#include "pmdas/trace/state/pmids.h"
#include "unit/pmda/scratch.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct scratch file = scratch_new(data, size);
    struct pmids *pmids;
    struct why why;
    pmID pmid;

    if (pmids_open(file.path, 229, &pmids, &why) == 0) {
        if (pmids_assign(pmids, "new", &pmid, &why) < 0)
            abort();
        pmids_close(pmids);
        if (pmids_open(file.path, 229, &pmids, &why) < 0 || pmids_find(pmids, "new") != pmid)
            abort();
        pmids_close(pmids);
    }
    close(file.fd);
    return 0;
}
