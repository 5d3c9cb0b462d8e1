/* objects:irqs - the lines of /proc/interrupts. */
#include "source/objects/interrupts.h"
#include "source/objects/walk.h"

#include <errno.h>

#define INTERRUPTS "/proc/interrupts"

struct row {
    uint64_t total;
    int32_t irq;
    uint32_t label, name, chip, affinity, per_cpu;
};

enum { IRQ, LABEL, NAME, CHIP, AFFINITY, TOTAL, PER_CPU, FIELDS };

static const struct collection_field fields[FIELDS] = {
    [IRQ] = { ROW_S32(irq), "its number, or -1 for one of the processor's own" },
    [LABEL] = { ROW_TEXT(label), "the number, or a word such as LOC" },
    [NAME] = { ROW_TEXT(name), "its handlers, or the kernel's description" },
    [CHIP] = { ROW_TEXT(chip), "its controller" },
    [AFFINITY] = { ROW_TEXT(affinity), "the CPUs that may take it" },
    [TOTAL] = { ROW_U64(total), "how often it has fired", BREAKDOWN_RANGES, .unit = 1000 },
    [PER_CPU] = { ROW_LIST(per_cpu, "u64", 8), "the same on each CPU, from CPU 0" },
};

static const struct collection_event events[] = {
    { "irq:irq_handler_entry", "irq == $irq" },
    { "irq:irq_handler_exit", "irq == $irq" },
    { 0 },
};

/* Appends the line in DIRECTORY/IRQ/FILE, or else the fallback. */
static uint32_t append_fact(struct object_walk *walk, int field, const char *directory,
                            const char *file, const char *fallback)
{
    int irq = ((const struct row *)walk->bytes)->irq;
    char text[4096];

    snprintf(text, sizeof(text), "%s/%d/%s", directory, irq, file);
    FILE *in = irq >= 0 && (walk->wanted & WALK_BIT(field)) ? fopen(text, "re") : NULL;
    if (!in)
        return walk_append_text(walk, fallback);
    size_t length = fgets(text, sizeof(text), in) ? strcspn(text, "\n") : 0;
    fclose(in);
    return walk_append(walk, text, length);
}

static int offer_irq(struct object_walk *walk, const struct interrupts *line)
{
    struct row *row = walk_begin(walk, sizeof(*row));

    row->irq = line->irq;
    row->total = line->total;
    row->per_cpu = walk_append(walk, line->counts, line->ncounts * sizeof(*line->counts));
    row->label = walk_append_text(walk, line->label);
    row->name = append_fact(walk, NAME, "/sys/kernel/irq", "actions", line->description);
    row->chip = append_fact(walk, CHIP, "/sys/kernel/irq", "chip_name", "");
    row->affinity = append_fact(walk, AFFINITY, "/proc/irq", "smp_affinity_list", "");
    return walk_offer(walk, 1);
}

static int scan_irqs(struct object_walk *walk)
{
    FILE *in = fopen(INTERRUPTS, "re");
    struct interrupts table;
    char *line = NULL;
    size_t size = 0;
    int code = 0;

    if (!in)
        return why_set(&walk->why, -errno, "cannot read " INTERRUPTS ": %s", strerror(errno));
    interrupts_read_heading(&table, getline(&line, &size, in) > 0 ? line : "");
    while (code >= 0 && !feof(in) && !ferror(in) && getline(&line, &size, in) > 0)
        if (interrupts_read_line(&table, line))
            code = offer_irq(walk, &table);
    free(line);
    fclose(in);
    return code;
}

const struct collection irq_collection = {
    "irqs", "interrupts", fields, FIELDS, events, .scan = scan_irqs,
};
