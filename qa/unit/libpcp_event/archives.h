/* archives.h - PCP's own sample archives of event records, where they are to be had. */
#ifndef KTRACE_QA_ARCHIVES_H
#define KTRACE_QA_ARCHIVES_H

#include "unit/unit.h"

#include <unistd.h>

#define ARCHIVE_DIR "../shared/data/pcp-archives"
#define ARCHIVE ARCHIVE_DIR "/eventrec"

#define add_archive_test(tests, test, loops)                                                       \
    do {                                                                                           \
        if (access(ARCHIVE_DIR, R_OK) == 0)                                                        \
            tcase_add_loop_test(tests, test, 0, loops);                                            \
        else                                                                                       \
            unit_skip(#test, ARCHIVE_DIR " is absent");                                            \
    } while (0)

#endif
