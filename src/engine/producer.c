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
        client->spent = 0;
    producer->timing = true;
    measure_off_cpu(producer);
}

void producer_charge(struct producer *producer, struct producer_client *client, uint64_t nsec)
{
    if (!client->listed)
        LL_PREPEND(producer->clients, client);
    client->listed = true;
    uint64_t away = nsec > SUSPECT_NSEC ? measure_off_cpu(producer) : 0;
    client->spent += nsec - MIN(nsec, away);
}

size_t producer_shed(struct producer *producer, uint64_t least_nsec)
{
    struct producer_client *client;
    uint64_t total = 0, most = 0;
    size_t count = 0;

    producer->timing = false;
    LL_FOREACH (producer->clients, client) {
        total += client->spent;
        most = MAX(most, client->spent);
    }
    LL_FOREACH (producer->clients, client) {
        if (total >= least_nsec && client->spent > most / 2) {
            client->shed = true;
            count++;
        }
    }
    return count;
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
    client->spent = 0;
}

void producer_forget_all(struct producer *producer)
{
    producer->timing = false;
    while (producer->clients)
        producer_forget(producer, producer->clients);
}
