/* unpack - times unpacking plus freeing against libpcp's, then the cursor and the packer.
 * Each figure is the best of several runs. */
#include "libpcp_event/versions.h"

#include <dlfcn.h>
#include <pcp/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define OUR_RUNS 30
#define STOCK_RUNS 3
#define STOCK_RECORDS_MAX 20000 /* its free is quadratic */
#define PACKED_RECORDS 1000
#define START_NSEC 1700000000000000000ULL

struct unpacker {
    __typeof__(pmUnpackEventRecords) *unpack;
    __typeof__(pmFreeEventResult) *free;
};

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "unpack: cannot %s\n", what);
        exit(1);
    }
}

static double now_nsec(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double best_since(double best, double start)
{
    double took = now_nsec() - start;

    return best == 0 || took < best ? took : best;
}

static pmValueSet as_values(struct pmev_packer *packer)
{
    return (pmValueSet){ .numval = 1,
                         .valfmt = PM_VAL_SPTR,
                         .vlist[0].value.pval = pmev_packer_finish(packer) };
}

/* Six parameters take 96 bytes a record; only five let 200,000 records fit in one value. */
static pmValueSet make_array(void *buffer, int records, size_t params)
{
    static const int types[] = { PM_TYPE_U64, PM_TYPE_32,     PM_TYPE_32,
                                 PM_TYPE_U32, PM_TYPE_STRING, PM_TYPE_64 };
    struct pmev_packer packer;

    pmev_packer_init(&packer, buffer, PMEV_ARRAY_MAX);
    for (int i = 0; i < records; i++) {
        pmev_packer_record(&packer, START_NSEC + i, PM_EVENT_FLAG_POINT);
        for (size_t k = 0; k < params; k++) {
            struct pmev_param param = {
                PMEV_ANON_PMID(types[k]), types[k], { .ull = i }, "cat", 3
            };
            require(pmev_packer_param(&packer, &param) == 0, "fit the records in one value");
        }
    }
    return as_values(&packer);
}

static double time_unpack(struct unpacker with, pmValueSet *values, int records, int runs)
{
    double best = 0;

    while (runs-- > 0) {
        pmLowResResult **results;
        double start = now_nsec();

        require(with.unpack(values, 0, &results) == records, "unpack");
        with.free(results);
        best = best_since(best, start);
    }
    return best;
}

static void compare_unpack(struct unpacker stock, void *buffer, int records, size_t params)
{
    struct unpacker ours = { pmUnpackEventRecords, pmFreeEventResult };
    pmValueSet values = make_array(buffer, records, params);
    double our_time = time_unpack(ours, &values, records, OUR_RUNS);

    printf("unpack+free %6d records of %zu parameters: %8.3f ms (%5.1f ns a record)", records,
           params, our_time / 1e6, our_time / records);
    if (records <= STOCK_RECORDS_MAX) {
        double stock_time = time_unpack(stock, &values, records, STOCK_RUNS);
        printf("; libpcp %8.3f ms, %.0fx", stock_time / 1e6, stock_time / our_time);
    }
    putchar('\n');
}

static struct pmev_layout *lseek_layout(void)
{
    static const pmID common[PMEV_COMMONS] = { 0 };
    static const struct pmev_field fields[] = {
        { .name = "fd", .offset = 16, .size = 8, .width = 8 },
        { .name = "offset", .offset = 24, .size = 8, .width = 8, .is_signed = true },
        { .name = "whence", .offset = 32, .size = 8, .width = 8 },
    };
    struct pmev_layout *layout;

    require(pmev_layout_new("syscalls:sys_enter_lseek", common, fields, 3, &layout) == 0,
            "make a layout");
    return layout;
}

static int count_params(const pmValueSet *values)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;
    int count = 0;

    pmev_cursor_init(&cursor, values, 0);
    while (pmev_cursor_record(&cursor, &record) > 0)
        while (pmev_cursor_param(&cursor, &param) > 0)
            count++;
    return count;
}

static void time_pack_and_walk(void *buffer)
{
    struct pmev_layout *layout = lseek_layout();
    uint64_t data[5] = { 0 };
    struct pmev_event event = { START_NSEC, .comm = "emit", .data = data, .size = sizeof(data) };
    double pack = 0, walk = 0;

    for (int run = 0; run < OUR_RUNS; run++) {
        struct pmev_packer packer;
        double start = now_nsec();

        pmev_packer_init(&packer, buffer, PMEV_ARRAY_MAX);
        for (int i = 0; i < PACKED_RECORDS; i++, event.nsec++)
            pmev_layout_pack(layout, &event, PM_EVENT_FLAG_POINT, &packer);
        pack = best_since(pack, start);

        pmValueSet values = as_values(&packer);
        start = now_nsec();
        require(count_params(&values) == 9 * PACKED_RECORDS, "read back what was packed");
        walk = best_since(walk, start);
    }
    printf("a record of 9 parameters: pmev_layout_pack %.1f ns, cursor %.1f ns\n",
           pack / PACKED_RECORDS, walk / PACKED_RECORDS);
    pmev_layout_free(layout);
}

int main(void)
{
    void *libpcp = dlopen("libpcp.so.3", RTLD_NOW);
    void *buffer = malloc(PMEV_ARRAY_MAX);

    require(libpcp && buffer, "load libpcp.so.3");
    struct unpacker stock = { dlsym(libpcp, "pmUnpackEventRecords"),
                              dlsym(libpcp, "pmFreeEventResult") };
    compare_unpack(stock, buffer, 1000, 6);
    compare_unpack(stock, buffer, 20000, 6);
    compare_unpack(stock, buffer, 200000, 5);
    time_pack_and_walk(buffer);
    free(buffer);
    return 0;
}
