/* packer.h - how a record, written at packer->next, is accepted or refused. */
#ifndef PCP_EVENT_PACKER_H
#define PCP_EVENT_PACKER_H

#include "wire.h"

#include <errno.h>

HOT size_t packer_room(const struct pmev_packer *packer)
{
    return (size_t)(packer->end - packer->next);
}

HOT int packer_accept(struct pmev_packer *packer, char *end)
{
    packer->record = packer->next;
    packer->next = end;
    packer->records++;
    return 0;
}

/* Parameters meant for the refused record get its error, and never join the record before. */
HOT int packer_refuse(struct pmev_packer *packer, int error)
{
    packer->record = NULL;
    packer->error = error;
    return error;
}

#endif
