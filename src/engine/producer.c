#include "engine/producer.h"

#include "engine/pipeline.h"

#include <sys/param.h>
#include <utlist.h>

/* Longer than this, and the thread may have been preempted or have waited for a lock. */
#define SUSPECT_NSEC 20000

/* Returns how long the thread has been off the CPU since the last call. */
static uint64_t measure_off_cpu(struct producer *producer)
{
    uint64_t before = producer->off_cpu;

    producer->off_cpu = clock_now(CLOCK_MONOTONIC) - clock_now(CLOCK_THREAD_CPUTIME_ID);
    return producer->off_cpu - MIN(before, producer->off_cpu);
}

void producer_start_timing(struct producer *producer)
{
    for (struct producer_client *client = producer->clients; client; client = client->next)
        client->spent = client->keeping = 0;
    producer->timing = true;
    measure_off_cpu(producer);
}

uint64_t producer_charge(struct producer *producer, struct producer_client *client, uint64_t start,
                         bool keeping)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC), nsec = now - start;
    uint64_t away = nsec > SUSPECT_NSEC ? measure_off_cpu(producer) : 0;

    if (!client->listed)
        LL_PREPEND(producer->clients, client);
    client->listed = true;
    nsec -= MIN(nsec, away);
    client->spent += nsec;
    client->keeping += keeping ? nsec : 0;
    return now;
}

bool producer_is_busy(const struct producer *producer, uint64_t least_nsec)
{
    uint64_t total = 0, excused = 0;

    for (const struct producer_client *client = producer->clients; client; client = client->next) {
        total += client->spent;
        excused = MAX(excused, client->is_simple ? client->spent : client->keeping);
    }
    return total - excused >= least_nsec;
}

void producer_shed(struct producer *producer)
{
    struct producer_client *client;
    uint64_t most = 0;

    LL_FOREACH (producer->clients, client)
        most = MAX(most, client->spent);
    LL_FOREACH (producer->clients, client)
        client->shed |= client->spent > most / 2;
}

static void mark_gap(struct producer *producer, struct producer_client *client)
{
    if (client->skipped == 0)
        return;
    producer_claim(producer, client);
    pipeline_lose(client->pipeline, RING_SHED, client->skipped_since, client->skipped);
    client->skipped = 0;
}

void producer_mark_gaps(struct producer *producer)
{
    for (struct producer_client *client = producer->clients; client; client = client->next)
        mark_gap(producer, client);
}

void producer_forget(struct producer *producer, struct producer_client *client)
{
    if (!client->listed)
        return;
    mark_gap(producer, client);
    LL_DELETE(producer->clients, client);
    client->listed = client->shed = false;
    client->spent = client->keeping = 0;
}

void producer_forget_all(struct producer *producer)
{
    producer->timing = false;
    while (producer->clients)
        producer_forget(producer, producer->clients);
}
