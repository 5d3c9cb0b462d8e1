/* A persistent recorder's notes: the file "recorder", a byte of 0xff, and the file "tasks". */
#include "source/tracefs/boot_notes.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char directory[] = "/tmp/ktrace-fuzz.XXXXXX";

static void remove_directory(void)
{
    boot_notes_remove(directory);
}

static void put_file(const char *name, const uint8_t *data, size_t size)
{
    static bool is_made;
    char path[PATH_MAX];

    if (!is_made && (!mkdtemp(directory) || atexit(remove_directory) != 0))
        abort();
    is_made = true;
    snprintf(path, sizeof(path), "%s/%s", directory, name);
    FILE *file = fopen(path, "we");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
}

static void use(const struct boot_notes *notes, size_t recorder_size)
{
    const char *name = notes->probes;
    struct tasks *tasks = tasks_new(false);

    while (*name)
        name = boot_notes_next(boot_notes_next(name));
    if (name > notes->text + recorder_size)
        abort();
    roster_seed(notes->roster, notes->moment.taken, tasks);
    for (int tid = 0; tid < 4; tid++) {
        struct pmev_event event = { .tid = tid };
        roster_describe(notes->roster, notes->moment.taken, &event);
        if (!memchr(event.comm, '\0', sizeof(event.comm)))
            abort();
    }
    tasks_free(tasks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *mark = memchr(data, 0xff, size);
    struct boot_notes notes;
    struct why why;

    if (!mark)
        return 0;
    size_t recorder_size = (size_t)(mark - data);
    put_file("recorder", data, recorder_size);
    put_file("tasks", mark + 1, size - recorder_size - 1);
    if (boot_notes_read(directory, &notes, &why) == 0)
        use(&notes, recorder_size);
    boot_notes_clear(&notes);
    return 0;
}
