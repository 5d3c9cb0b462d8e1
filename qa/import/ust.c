/* ust.c - makes COUNT of LTTng's user events, with a field of each kind.  Usage: ust COUNT */
#include <stdlib.h>

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "import/ust.h"

int main(int argc, char **argv)
{
    const short list[] = { 1, -2, 3 };

    for (int i = 0; argc > 1 && i < atoi(argv[1]); i++)
        lttng_ust_tracepoint(demo, step, i, list);
    return 0;
}
