/* argus.c - network flows: the delimited text of ra, and argus's own files by way of ra. */
#include "base/hashes.h"
#include "import/formats/delimited.h"
#include "import/lines.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netdb.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define MANAGEMENT_RECORD 0x80
#define SERVICES_MAX 4096

/* ra names ports unless it is given -n, and the C library reads a file for each name. */
struct service {
    char name[32];
    int port; /* or -1 */
    UT_hash_handle hh;
};

static const char *rename_heading(struct text heading)
{
    static const struct {
        const char *theirs, *ours;
    } names[] = {
        { "SrcAddr", "saddr" },      { "DstAddr", "daddr" },       { "TotPkts", "packets" },
        { "TotBytes", "bytes" },     { "SrcPkts", "src_packets" }, { "DstPkts", "dst_packets" },
        { "SrcBytes", "src_bytes" }, { "DstBytes", "dst_bytes" },  { "Flgs", "flags" },
    };

    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (text_equals_any_case(heading, names[i].theirs))
            return names[i].ours;
    return NULL;
}

static int find_port(struct service **services, struct text name)
{
    struct service *service;

    HASH_FIND(hh, *services, name.at, text_size(name), service);
    if (service)
        return service->port;
    if (text_size(name) >= sizeof(service->name) || HASH_COUNT(*services) == SERVICES_MAX ||
        !(service = calloc(1, sizeof(*service))))
        return -1;
    const struct servent *entry =
        getservbyname(text_copy(service->name, sizeof(service->name), name), NULL);
    service->port = entry ? ntohs((uint16_t)entry->s_port) : -1;
    HASH_ADD(hh, *services, name, text_size(name), service);
    return service->port;
}

static bool adjust(void *services, const char *name, struct text *cell, char scratch[32])
{
    int port;

    if (strcmp(name, "proto") == 0) /* argus's reports on itself */
        return !text_equals(*cell, "man") && !text_equals(*cell, "evt");
    if (!text_is_empty(*cell) && text_is_letter(*cell->at) &&
        (strcmp(name, "sport") == 0 || strcmp(name, "dport") == 0) &&
        (port = find_port(services, *cell)) >= 0)
        *cell = (struct text){ scratch, scratch + sprintf(scratch, "%d", port) };
    return true;
}

static bool recognises_text(struct bytes bytes)
{
    struct lines lines = lines_to_sniff(bytes);
    struct text line;
    char copy[1024];

    for (int i = 0; i < 8 && lines_take(&lines, &line); i++)
        if (strcasestr(text_copy(copy, sizeof(copy), line), "StartTime") &&
            strcasestr(copy, "SrcAddr"))
            return true;
    return false;
}

static int read_text(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct service *services = NULL;
    struct table_dialect dialect = { "argus:flow", NUMBER_SEC, rename_heading, adjust,
                                     (void *)&services };
    int code = delimited_read(file, bytes, &dialect, why);

    HASH_RELEASE(services, free);
    if (code < 0)
        why_set(why, code, "%s (ra -u -c , writes what can be read)", why->text);
    return code;
}

/* A file starts with a management record, which has a cookie whose first half no version changes.
 */
static bool recognises_file(struct bytes bytes)
{
    struct bytes cookie = bytes_after(bytes, 8);

    return (bytes_u8(&bytes) & 0xf0) == MANAGEMENT_RECORD && BYTES_SKIP(&cookie, "\xe5\x71");
}

/* ra says nothing of a file that is cut short. */
static void check_records(struct import_file *file, struct bytes bytes)
{
    bytes.swapped = !HOST_IS_BIG_ENDIAN;
    while (bytes.left > 0 && import_reached(file, bytes.at)) {
        struct bytes head = bytes_after(bytes, 2);
        const char *start = bytes.at;
        size_t words = bytes_u16(&head);

        if (words == 0 || !bytes_take(&bytes, words * sizeof(uint32_t))) {
            import_stopped(file, start, "the file ends inside a record, or its size is wrong");
            return;
        }
    }
}

/* -X leaves out the user's settings. */
static int run_ra(struct import_file *file, struct bytes bytes, int to, struct why *why)
{
    static char *const command[] = { "ra",     "-X",     "-n",    "-u",    "-p",    "6",
                                     "-c",     ",",      "-L",    "0",     "-r",    "-",
                                     "-s",     "stime",  "dur",   "proto", "saddr", "sport",
                                     "daddr",  "dport",  "pkts",  "bytes", "spkts", "dpkts",
                                     "sbytes", "dbytes", "state", NULL };
    posix_spawn_file_actions_t actions;
    int status = 0;
    pid_t pid;

    if (lseek(import_fd(file), 0, SEEK_SET) < 0)
        return why_set(why, -errno, "cannot give it to ra: %s", strerror(errno));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, import_fd(file), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, to, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    int error = posix_spawnp(&pid, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return why_set(
            why, -error,
            "this is an argus file, and ra from argus's clients is needed to read it: %s",
            strerror(error));
    if (waitpid(pid, &status, 0) < 0) {
        kill(pid, SIGKILL);
        waitpid(pid, &status, 0);
        return why_set(why, -EINTR, "interrupted");
    }
    if (lseek(to, 0, SEEK_END) == 0)
        return why_set(why, -EINVAL, "ra finds no flows in it");
    if (status != 0)
        import_stopped(file, bytes.at, "ra failed, so flows may be missing");
    check_records(file, bytes);
    return 0;
}

const struct reader argus_reader = { "argus", recognises_file, .unwrap = run_ra };
const struct reader argus_text_reader = { "ra's text", recognises_text, .read = read_text };
