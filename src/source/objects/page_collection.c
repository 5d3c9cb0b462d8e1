/* objects:pages - every physical page, once.
 *
 * If anything asks whose a page is, the processes' page tables are walked first, and a page is
 * offered as that of each mapping in turn until it is taken.  The rest follow by frame number. */
#include "base/array.h"
#include "base/procfs.h"
#include "source/objects/frames.h"
#include "source/objects/walk.h"
#include "source/tasks/namespaces.h"
#include "symbols/view.h"

#include <errno.h>
#include <linux/kernel-page-flags.h>
#include <unistd.h>

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_FRAME ((UINT64_C(1) << 55) - 1)

struct row {
    uint64_t frame, bits, address, offset;
    int32_t pid;
    uint32_t mapcount, file, flags;
    char type[8], comm[PMEV_COMM_SIZE];
};

enum { FRAME, TYPE, MAPCOUNT, PID, COMM, ADDRESS, OFFSET, BITS, FLAGS, FILE_NAME, FIELDS };
#define OF_PROCESS (WALK_BIT(PID) | WALK_BIT(COMM) | WALK_OWNER)
#define OF_MAPPING (OF_PROCESS | WALK_BIT(FILE_NAME))
#define OF_PLACE (OF_MAPPING | WALK_BIT(ADDRESS) | WALK_BIT(OFFSET))

/* The first that fits, after "shared". */
static const char *const types[] = { "shared",  "free", "slab",  "anon", "file",
                                     "pgtable", "huge", "other", NULL };
static const uint64_t type_flags[] = {
    FRAMES_FLAG(BUDDY),   FRAMES_FLAG(SLAB),
    FRAMES_FLAG(ANON),    FRAMES_FLAG(LRU) | FRAMES_FLAG(MMAP),
    FRAMES_FLAG(PGTABLE), FRAMES_FLAG(HUGE),
};

/* By bit.  The kernel promises the meaning of no others. */
static const char *const flag_names[] = {
    "locked",        "error",         "referenced", "uptodate",    "dirty",
    "lru",           "active",        "slab",       "writeback",   "reclaim",
    "buddy",         "mmap",          "anon",       "swapcache",   "swapbacked",
    "compound_head", "compound_tail", "huge",       "unevictable", "hwpoison",
    "nopage",        "ksm",           "thp",        "offline",     "zero_page",
    "idle",          "pgtable",       NULL,
};

static const struct collection_field fields[FIELDS] = {
    [FRAME] = { ROW_U64(frame), "its physical number" },
    [TYPE] = { ROW_WORD(type), "its use; shared is mapped more than once", BREAKDOWN_WORDS, types },
    [MAPCOUNT] = { ROW_U32(mapcount), "how many times it is mapped", BREAKDOWN_RANGES, .unit = 2 },
    [PID] = { ROW_S32(pid), "the first process to map it that matches, or 0" },
    [COMM] = { ROW_WORD(comm), "that process's name" },
    [ADDRESS] = { ROW_U64(address), "where that process has it", .in_hex = true },
    [OFFSET] = { ROW_U64(offset), "its place in the file, in bytes" },
    [BITS] = { ROW_U64(bits), "its word in /proc/kpageflags", BREAKDOWN_BITS, flag_names,
               .in_hex = true },
    [FLAGS] = { ROW_TEXT(flags), "the same by name, with commas between" },
    [FILE_NAME] = { ROW_TEXT(file), "the file that is mapped there", .is_path = true },
};

#define SAME_FRAME "pfn == $frame"
static const struct collection_event events[] = {
    { "kmem:mm_page_alloc", SAME_FRAME },
    { "kmem:mm_page_free", SAME_FRAME },
    { "filemap:mm_filemap_add_to_page_cache", SAME_FRAME },
    { "filemap:mm_filemap_delete_from_page_cache", SAME_FRAME },
    { "pagemap:mm_lru_activate", SAME_FRAME },
    { 0 },
};

enum { ALIKE_BITS = 10 };
enum mark { UNSEEN, SEEN_MAPPED, TAKEN, MARK_BITS = 2, MARKS_PER_BYTE = 4 };

/* Pages that differ in nothing that is wanted. */
struct alike {
    uint64_t bits, mapcount, count;
};

struct page_scan {
    struct object_walk *walk;
    struct row *row;
    int code; /* of the walk over processes */
    uint64_t page_size;
    bool sees_all; /* every mapping, so that no mapped page is later offered as nobody's */
    int pagemap;
    uint32_t mapping_size; /* of the object without its flags */
    uint8_t *marks;
    size_t mark_bytes;
    struct frames frames;
    uint64_t entries[FRAMES_RUN];
    struct alike alike[1 << ALIKE_BITS];
    uint64_t named_bits;
    size_t names_length;
    char names[512];
};

static enum mark mark_of(const struct page_scan *scan, uint64_t frame)
{
    size_t at = frame / MARKS_PER_BYTE;

    return at < scan->mark_bytes ? scan->marks[at] >> frame % MARKS_PER_BYTE * MARK_BITS & 3 : 0;
}

static int add_mark(struct page_scan *scan, uint64_t frame, enum mark mark)
{
    size_t at = frame / MARKS_PER_BYTE;

    if (at >= scan->mark_bytes) {
        size_t bytes = at + at / 4 + 1;
        uint8_t *marks = realloc(scan->marks, bytes);
        if (!marks)
            return why_no_memory(&scan->walk->why);
        memset(marks + scan->mark_bytes, 0, bytes - scan->mark_bytes);
        scan->marks = marks;
        scan->mark_bytes = bytes;
    }
    scan->marks[at] |= (uint8_t)(mark << frame % MARKS_PER_BYTE * MARK_BITS);
    return 0;
}

static const char *type_of(uint64_t bits, uint64_t mapcount)
{
    size_t i = 0;

    if (mapcount > 1)
        return types[0];
    while (i < ARRAY_COUNT(type_flags) && !(bits & type_flags[i]))
        i++;
    return types[i + 1];
}

static uint32_t append_flags(struct page_scan *scan, uint64_t bits)
{
    if (bits != scan->named_bits) {
        char *end = scan->names;
        for (size_t bit = 0; flag_names[bit]; bit++)
            if (bits >> bit & 1)
                end = stpcpy(stpcpy(end, end > scan->names ? "," : ""), flag_names[bit]);
        scan->named_bits = bits;
        scan->names_length = (size_t)(end - scan->names);
    }
    return walk_append(scan->walk, scan->names, scan->names_length);
}

static int offer_page(struct page_scan *scan, const struct alike *page)
{
    struct object_walk *walk = scan->walk;
    struct row *row = scan->row;

    row->bits = page->bits;
    row->mapcount = (uint32_t)page->mapcount;
    pmstrncpy(row->type, sizeof(row->type), type_of(page->bits, page->mapcount));
    walk->event.size = scan->mapping_size;
    if (walk->wanted & WALK_BIT(FLAGS))
        row->flags = append_flags(scan, page->bits);
    return walk_offer(walk, page->count);
}

/* Offers count pages that follow each other both in memory and in the current mapping. */
static int offer_mapped_run(struct page_scan *scan, const struct view_mapping *mapping,
                            uint64_t address, uint64_t first, size_t count)
{
    const struct frames *frames = &scan->frames;
    int got = frames_read(&scan->frames, first, count, &scan->walk->why);
    int code = got;

    for (int i = 0; i < got && code >= 0; i++, address += scan->page_size) {
        if (frames->flags[i] & FRAMES_FLAG(NOPAGE) || mark_of(scan, first + i) & TAKEN)
            continue;
        scan->row->frame = first + i;
        scan->row->address = address;
        scan->row->offset = *mapping->path == '/' ? mapping->offset + address - mapping->start : 0;
        code = offer_page(scan, &(struct alike){ frames->flags[i], frames->map_counts[i], 1 });
        if (code >= 0)
            code = add_mark(scan, first + i, code ? TAKEN : SEEN_MAPPED);
    }
    return code;
}

/* The frame of a page table's entry, or 0 if it has none that is still to be offered. */
static uint64_t frame_due(const struct page_scan *scan, uint64_t entry)
{
    uint64_t frame = entry & PAGEMAP_FRAME;

    return entry & PAGEMAP_PRESENT && !(mark_of(scan, frame) & TAKEN) ? frame : 0;
}

static int offer_entries(struct page_scan *scan, const struct view_mapping *mapping,
                         uint64_t address, size_t count)
{
    int code = 0;

    for (size_t at = 0, run; at < count && code >= 0; at += run) {
        uint64_t first = frame_due(scan, scan->entries[at]);

        run = 1;
        if (!first)
            continue;
        while (at + run < count && frame_due(scan, scan->entries[at + run]) == first + run)
            run++;
        code = offer_mapped_run(scan, mapping, address + at * scan->page_size, first, run);
    }
    return code;
}

static void set_file(struct page_scan *scan, const char *path)
{
    scan->walk->event.size = sizeof(struct row);
    scan->row->file = walk_append_text(scan->walk, *path == '/' ? path : "");
    scan->mapping_size = scan->walk->event.size;
}

/* Whether a page that no process maps could match.  It leaves such a page current. */
static bool could_match_unmapped(struct page_scan *scan)
{
    scan->row = walk_begin(scan->walk, sizeof(struct row));
    walk_set_owner(scan->walk, 0, "", 0, "");
    set_file(scan, "");
    return walk_could_match(scan->walk, OF_PLACE);
}

static int offer_mapping(void *context, const struct view_mapping *mapping)
{
    struct page_scan *scan = context;
    uint64_t address = mapping->start;
    int code = 0;

    set_file(scan, mapping->path);
    if (!scan->sees_all && !walk_could_match(scan->walk, OF_MAPPING))
        return 0;
    while (code >= 0 &&
           (address = frames_skip_absent(scan->pagemap, address, mapping->end)) < mapping->end) {
        uint64_t left = (mapping->end - address) / scan->page_size;
        ssize_t size = pread(scan->pagemap, scan->entries,
                             (left < FRAMES_RUN ? left : FRAMES_RUN) * sizeof(uint64_t),
                             (off_t)(address / scan->page_size * sizeof(uint64_t)));
        if (size <= 0) /* the process has gone */
            break;
        size_t count = (size_t)size / sizeof(uint64_t);
        code = scan->walk->cancelled ? -ECANCELED : offer_entries(scan, mapping, address, count);
        address += count * scan->page_size;
    }
    return scan->code = code < 0 ? code : 0;
}

static void offer_process(void *context, int pid)
{
    struct page_scan *scan = context;
    char comm[PMEV_COMM_SIZE], cgroup[PROCFS_CGROUP_SIZE];
    struct procfs_task task;

    if (scan->code < 0 || !procfs_read_task(pid, &task) || !procfs_read_comm(pid, comm) ||
        !procfs_read_cgroup(pid, cgroup))
        return;
    scan->row->pid = pid_to_host(pid);
    walk_set_owner(scan->walk, scan->row->pid, comm, task.uid, cgroup);
    memcpy(scan->row->comm, comm, sizeof(comm));
    FILE *pagemap = scan->sees_all || walk_could_match(scan->walk, OF_PROCESS)
                        ? view_open_proc(pid, "pagemap")
                        : NULL;
    if (pagemap) {
        scan->pagemap = fileno(pagemap);
        view_walk_all_mappings(pid, offer_mapping, scan);
        fclose(pagemap);
    }
    scan->walk->event.cgroup = "";
}

/* Where nothing tells pages apart but their flags and map counts, each kind is offered once. */
static int gather(struct page_scan *scan, const struct alike *page)
{
    uint64_t hash = (page->bits + (page->mapcount << 44)) * UINT64_C(0x9e3779b97f4a7c15);
    struct alike *slot = &scan->alike[hash >> (64 - ALIKE_BITS)];

    if (slot->bits == page->bits && slot->mapcount == page->mapcount) {
        slot->count++;
        return 0;
    }
    int code = slot->count ? offer_page(scan, slot) : 0;
    *slot = *page;
    return code;
}

static int offer_remaining(struct page_scan *scan)
{
    const struct frames *frames = &scan->frames;
    struct object_walk *walk = scan->walk;
    bool one_by_one = walk->wanted & WALK_BIT(FRAME);
    int code = 0;

    for (uint64_t first = 0, got = FRAMES_RUN; got == FRAMES_RUN && code >= 0; first += got) {
        code = walk->cancelled ? -ECANCELED : frames_read(&scan->frames, first, got, &walk->why);
        got = (uint64_t)code;
        for (uint64_t i = 0; code >= 0 && i < got; i++) {
            struct alike page = { frames->flags[i], frames->map_counts[i], 1 };

            if (page.bits & FRAMES_FLAG(NOPAGE) || mark_of(scan, first + i) != UNSEEN)
                continue;
            scan->row->frame = first + i;
            code = one_by_one ? offer_page(scan, &page) : gather(scan, &page);
        }
    }
    for (size_t i = 0; i < 1 << ALIKE_BITS && code >= 0; i++)
        if (scan->alike[i].count)
            code = offer_page(scan, &scan->alike[i]);
    return code;
}

static int scan_pages(struct object_walk *walk)
{
    struct page_scan *scan = calloc(1, sizeof(*scan));

    if (!scan)
        return why_no_memory(&walk->why);
    scan->walk = walk;
    scan->page_size = (uint64_t)getpagesize();
    scan->sees_all = could_match_unmapped(scan);
    int code = frames_open(&scan->frames, walk->wanted & (WALK_BIT(TYPE) | WALK_BIT(MAPCOUNT)),
                           &walk->why);
    if (code >= 0 && walk->wanted & OF_PLACE) {
        procfs_walk_processes(offer_process, scan);
        code = scan->code;
    }
    if (code >= 0 && could_match_unmapped(scan))
        code = offer_remaining(scan);
    frames_close(&scan->frames);
    free(scan->marks);
    free(scan);
    return code;
}

const struct collection page_collection = {
    "pages", "physical pages", fields, FIELDS, events, scan_pages, .owned = true, .slow = true,
};
