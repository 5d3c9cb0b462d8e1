#include "schema/hosts.h"

#include "base/hashes.h"

struct host {
    unsigned number;
    UT_hash_handle hh;
    char name[];
};

unsigned hosts_number(struct hosts *hosts, const struct pmev_param *name)
{
    unsigned count = HASH_COUNT(hosts->table);
    struct host *host;

    if (!name || name->type != PM_TYPE_STRING)
        return 0;
    HASH_FIND(hh, hosts->table, name->data, name->size, host);
    if (!host && count < HOSTS_MAX && (host = calloc(1, sizeof(*host) + name->size + 1))) {
        memcpy(host->name, name->data, name->size);
        host->number = count + 1;
        hosts->list[count] = host;
        HASH_ADD_KEYPTR(hh, hosts->table, host->name, name->size, host);
    }
    return host ? host->number : 0;
}

const char *hosts_name(const struct hosts *hosts, unsigned number)
{
    return number ? hosts->list[number - 1]->name : "";
}

void hosts_clear(struct hosts *hosts)
{
    HASH_RELEASE(hosts->table, free);
}
