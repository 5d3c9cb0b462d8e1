/* pages - times the work on a tracefs instance's raw pages, in CPU nanoseconds an event.
 *
 *   pages floor INSTANCE SYSTEM/EVENT        reading them, and packing each event
 *   pages merge INSTANCE SYSTEM/EVENT CPUS   merging and packing, as if from that many CPUs */
#include "base/clock.h"
#include "schema/format/format.h"
#include "source/capture/merge.h"

#include <err.h>
#include <fcntl.h>
#include <kbuffer.h>
#include <limits.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 4096, MERGED_PAGES = 65536, BATCH = 120 << 10 };

struct bench {
    struct pmev_layout *layout;
    struct pmev_packer packer;
    void *batch;
    char (*pages)[PAGE];
    size_t npages, events;
};

struct cpu {
    const struct bench *bench;
    size_t left;
    uint64_t time, seed;
};

static int open_in(const char *instance, const char *format, const char *part)
{
    char file[NAME_MAX], path[PATH_MAX];

    snprintf(file, sizeof(file), format, part);
    snprintf(path, sizeof(path), "%s/%s", instance, file);
    return open(path, O_RDONLY | O_NONBLOCK);
}

static void lay_out(struct bench *bench, const char *instance, const char *event)
{
    static const pmID common[PMEV_COMMONS] = { 1, 2, 3, 4, 5, 6 };
    static char text[65536];
    ssize_t length = read(open_in(instance, "events/%s/format", event), text, sizeof(text));
    struct format *format;
    struct why why;

    if (length <= 0 || format_parse(text, (size_t)length, &format, &why) < 0 ||
        pmev_layout_new(event, common, format->fields, format->count, &bench->layout) < 0)
        errx(1, "no layout for %s", event);
    format_free(format);
}

static void pack(struct bench *bench, uint64_t nsec, const void *data, uint32_t size)
{
    struct pmev_event event = { .nsec = nsec, .size = size, .comm = "load", .data = data };

    while (pmev_layout_pack(bench->layout, &event, PM_EVENT_FLAG_POINT, &bench->packer) ==
           PM_ERR_TOOBIG)
        pmev_packer_init(&bench->packer, bench->batch, BATCH);
    bench->events++;
}

/* With keep, only collects the pages. */
static void drain(struct bench *bench, const char *instance, bool keep)
{
    struct kbuffer *parser = kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST);
    unsigned long long nsec;
    char number[24];

    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        snprintf(number, sizeof(number), "%ld", cpu);
        int fd = open_in(instance, "per_cpu/cpu%s/trace_pipe_raw", number);
        while (bench->npages < PAGES && read(fd, bench->pages[bench->npages], PAGE) > 0) {
            kbuffer_load_subbuffer(parser, bench->pages[bench->npages]);
            bench->npages += keep;
            for (void *data = keep ? NULL : kbuffer_read_event(parser, &nsec); data;
                 data = kbuffer_next_event(parser, &nsec))
                pack(bench, nsec, data, (uint32_t)kbuffer_event_size(parser));
        }
        close(fd);
    }
    kbuffer_free(parser);
}

/* Gives a recorded page a time that overlaps those of all the other CPUs' pages. */
static bool read_recorded(void *context, int number, void *page)
{
    struct cpu *cpu = context;

    (void)number;
    if (cpu->left == 0)
        return false;
    cpu->left--;
    cpu->seed = cpu->seed * 6364136223846793005 + 1442695040888963407;
    memcpy(page, cpu->bench->pages[(cpu->seed >> 33) % cpu->bench->npages], PAGE);
    cpu->time += 10 * CLOCK_SEC;
    uint64_t start = cpu->time + (cpu->seed >> 20) % 1000;
    memcpy(page, &start, sizeof(start));
    return true;
}

static uint64_t no_overruns(void *context, int cpu)
{
    (void)context, (void)cpu;
    return 0;
}

static void merge_recorded(struct bench *bench, int count)
{
    struct cpu *cpus = calloc((size_t)count, sizeof(*cpus));
    struct merge *merge = merge_new();

    for (int i = 0; i < count; i++) {
        struct merge_source source = { &cpus[i], read_recorded, no_overruns, PAGE };

        cpus[i] = (struct cpu){ bench, MERGED_PAGES / (size_t)count, .seed = (uint64_t)i };
        merge_add(merge, &source, i, bench);
    }
    merge_begin(merge, INT64_MAX, INT64_MAX);
    for (const struct merge_record *record; (record = merge_next(merge));)
        pack(bench, record->nsec, record->data, record->size);
    merge_free(merge);
    free(cpus);
}

int main(int argc, char **argv)
{
    static char pages[PAGES][PAGE];
    static uint64_t batch[BATCH / sizeof(uint64_t)];
    struct bench bench = { .batch = batch, .pages = pages };
    bool merging = argc == 5 && strcmp(argv[1], "merge") == 0;

    if (!merging && (argc != 4 || strcmp(argv[1], "floor") != 0))
        errx(2, "usage: pages floor|merge INSTANCE SYSTEM/EVENT [CPUS]");
    lay_out(&bench, argv[2], argv[3]);
    pmev_packer_init(&bench.packer, batch, BATCH);
    if (merging)
        drain(&bench, argv[2], true);
    uint64_t start = clock_now(CLOCK_PROCESS_CPUTIME_ID);
    if (merging && bench.npages)
        merge_recorded(&bench, (int)strtol(argv[4], NULL, 10));
    else
        drain(&bench, argv[2], false);
    if (bench.events == 0)
        errx(1, "%s holds no events", argv[2]);
    printf("%.1f\n", (double)(clock_now(CLOCK_PROCESS_CPUTIME_ID) - start) / (double)bench.events);
    pmev_layout_free(bench.layout);
    return 0;
}
