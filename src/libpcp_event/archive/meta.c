/* meta.c - reads descriptors, help text, instance domains and labels. */
#include "libpcp_event/archive/meta.h"

#include <stdlib.h>

#define INSTANCE_DELETED UINT32_MAX

struct naming {
    struct naming *earlier;
    uint64_t since;
    char name[];
};

struct instance {
    uint64_t key;
    struct naming *latest;
    UT_hash_handle hh;
};

static int add_metric(struct meta *meta, struct scan *scan, uint64_t archive, const char **clash)
{
    uint32_t words[sizeof(pmDesc) / WIRE_WORD];
    pmDesc desc;

    for (size_t i = 0; i < sizeof(words) / WIRE_WORD; i++)
        words[i] = scan_word(scan);
    memcpy(&desc, words, sizeof(desc));
    uint32_t names = scan_word(scan);
    uint32_t length = scan_word(scan);
    const char *name = scan_bytes(scan, length);
    if (!name || names == 0 || !known_is_name(name, length))
        return PM_ERR_LOGREC;

    struct known *known = known_find(meta->metrics, desc.pmid);
    if (!known && !(known = known_add(&meta->metrics, name, length, &desc)))
        return -ENOMEM;
    /* A parameter is shown by its name, so a second one would put values under the wrong name. */
    bool renamed =
        names == 1 && strncmp(known->metric.name, "trace.", strlen("trace.")) == 0 &&
        (strlen(known->metric.name) != length || memcmp(known->metric.name, name, length) != 0);
    *clash = known->metric.name;
    if (renamed || known->metric.desc.type != desc.type || known->metric.desc.indom != desc.indom)
        return PM_ERR_LOGCHANGETYPE;
    known->count += known->stamp != archive;
    known->stamp = archive;
    return 0;
}

/* timed: whether the payload starts with a time, which version 2 writes in another way. */
static int keep_record(struct meta *meta, enum meta_type type, bool timed, struct scan scan)
{
    uint64_t nsec = timed ? scan_time(&scan) : 0;

    if (scan.failed)
        return PM_ERR_LOGREC;
    size_t begun = buffer_begin(&meta->others);
    buffer_word(&meta->others, type);
    if (timed)
        buffer_time(&meta->others, nsec);
    buffer_bytes(&meta->others, scan.at, (size_t)(scan.end - scan.at));
    buffer_end(&meta->others, begun);
    return meta->others.failed ? -ENOMEM : 0;
}

static int add_text(struct meta *meta, struct scan *scan)
{
    struct scan whole = *scan;
    uint32_t kind = scan_word(scan);
    struct known *known = known_find(meta->metrics, scan_word(scan));

    if (scan->failed || !memchr(scan->at, '\0', (size_t)(scan->end - scan->at)))
        return PM_ERR_LOGREC;
    if (kind & PM_TEXT_INDOM)
        return keep_record(meta, META_TEXT, false, whole);
    if (!known)
        return 0;
    const char **text = kind & PM_TEXT_ONELINE ? &known->metric.summary : &known->metric.help;
    return *text || (*text = strdup(scan->at)) ? 0 : -ENOMEM;
}

static struct instance *find_instance(const struct meta *meta, uint64_t key)
{
    struct instance *instance;

    HASH_FIND(hh, meta->instances, &key, sizeof(key), instance);
    return instance;
}

static int name_instance(struct meta *meta, uint64_t key, uint64_t nsec, const char *name)
{
    struct instance *instance = find_instance(meta, key);
    size_t size = strlen(name) + 1;

    if (instance && strcmp(instance->latest->name, name) == 0)
        return 0;
    struct naming *naming = malloc(sizeof(*naming) + size);
    if (naming && !instance && (instance = calloc(1, sizeof(*instance)))) {
        instance->key = key;
        HASH_ADD(hh, meta->instances, key, sizeof(key), instance);
        if (!HASH_WAS_ADDED(hh, instance)) {
            free(instance);
            instance = NULL;
        }
    }
    if (!naming || !instance) {
        free(naming);
        return -ENOMEM;
    }
    naming->earlier = instance->latest;
    naming->since = nsec;
    memcpy(naming->name, name, size);
    instance->latest = naming;
    return 0;
}

static int add_instances(struct meta *meta, enum meta_type type, struct scan *scan)
{
    struct scan whole = *scan;
    uint64_t nsec = scan_time(scan);
    uint64_t indom = scan_word(scan);
    int listed = (int)scan_word(scan);
    size_t count = listed > 0 ? (size_t)listed : 0;
    const char *numbers = scan_bytes(scan, count * WIRE_WORD);
    const char *offsets = scan_bytes(scan, count * WIRE_WORD);
    size_t room = (size_t)(scan->end - scan->at);
    int code = scan->failed ? PM_ERR_LOGREC : 0;

    for (size_t i = 0; i < count && code == 0; i++) {
        uint32_t offset = archive_load(offsets + i * WIRE_WORD);

        if (offset == INSTANCE_DELETED && type == META_INDOM_DELTA)
            continue;
        if (offset >= room || !memchr(scan->at + offset, '\0', room - offset))
            return PM_ERR_LOGREC;
        code = name_instance(meta, indom << 32 | archive_load(numbers + i * WIRE_WORD), nsec,
                             scan->at + offset);
    }
    return code < 0 ? code : keep_record(meta, type, true, whole);
}

int meta_add(struct meta *meta, struct scan *payload, uint64_t archive, const char **clash)
{
    uint32_t type = scan_word(payload);

    payload->version =
        type == META_INDOM_V2 || type == META_LABELS_V2 ? PM_LOG_VERS02 : PM_LOG_VERS03;
    switch (type) {
    case META_DESC:
        return add_metric(meta, payload, archive, clash);
    case META_TEXT:
        return add_text(meta, payload);
    case META_INDOM_V2:
    case META_INDOM:
        return add_instances(meta, META_INDOM, payload);
    case META_INDOM_DELTA:
        return add_instances(meta, META_INDOM_DELTA, payload);
    case META_LABELS_V2:
    case META_LABELS:
        return keep_record(meta, META_LABELS, true, *payload);
    default:
        return PM_ERR_LOGREC;
    }
}

const char *meta_instance(const struct meta *meta, pmInDom indom, int instance, uint64_t nsec)
{
    const struct instance *found = find_instance(meta, (uint64_t)indom << 32 | (uint32_t)instance);
    const struct naming *naming = found ? found->latest : NULL;

    while (naming && naming->since > nsec && naming->earlier)
        naming = naming->earlier;
    return naming ? naming->name : NULL;
}

void meta_clear(struct meta *meta)
{
    struct instance *instance = meta->instances;

    HASH_CLEAR(hh, meta->instances);
    for (struct instance *next; instance; instance = next) {
        next = instance->hh.next;
        for (struct naming *naming = instance->latest, *earlier; naming; naming = earlier) {
            earlier = naming->earlier;
            free(naming);
        }
        free(instance);
    }
    known_free_all(&meta->metrics);
    free(meta->others.data);
}
