/* stock.h - libpcp's own versions of the calls that this library stands in front of. */
#ifndef PCP_EVENT_STOCK_H
#define PCP_EVENT_STOCK_H

#include "versions.h"

#define STOCK_CALLS(CALL)                                                                          \
    CALL(pmFetchLowRes)                                                                            \
    CALL(pmFetchHighRes)                                                                           \
    CALL(pmFreeHighResResult)                                                                      \
    CALL(pmFreeLowResResult)                                                                       \
    CALL(pmLookupDesc)                                                                             \
    CALL(pmLookupDescs)                                                                            \
    CALL(pmLookupName)                                                                             \
    CALL(pmLookupText)                                                                             \
    CALL(pmNameAll)                                                                                \
    CALL(pmNameID)                                                                                 \
    CALL(pmTraversePMNS)                                                                           \
    CALL(pmTraversePMNS_r)

struct stock {
#define STOCK_MEMBER(name) __typeof__(name) *(name);
    STOCK_CALLS(STOCK_MEMBER)
#undef STOCK_MEMBER
};

const struct stock *stock(void);

#endif
