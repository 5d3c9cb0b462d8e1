#include "symbols/library_path.h"

#include "symbols/code/linkage.h"
#include "symbols/confined.h"
#include "symbols/elf_file.h"
#include "symbols/view.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILES_MAX 64
#define DEPTH_MAX 3

struct library_path {
    pid_t pid;
    struct confined *child;
    char *variable; /* LD_LIBRARY_PATH, or NULL */
    size_t files;   /* read so far */
    const char *name;
    void (*found)(void *context, int fd);
    void *context;
};

static void put_text(void *reply, const char *text)
{
    fprintf(reply, "%s:", text);
}

/* This runs in the child, and gives two lists with colons: directories, then libraries. */
static int read_lists(const void *input, size_t size, int fd, FILE *reply, struct why *why)
{
    struct elf_file *file;
    int result = elf_file_new(fd, "a program", 0, &file, why);

    (void)input, (void)size;
    if (result < 0)
        return result;
    linkage_visit(elf_file_elf(file), DT_RPATH, put_text, reply);
    linkage_visit(elf_file_elf(file), DT_RUNPATH, put_text, reply);
    fputc('\n', reply);
    linkage_visit(elf_file_elf(file), DT_NEEDED, put_text, reply);
    elf_file_free(file);
    return 0;
}

struct library_path *library_path_new(pid_t pid)
{
    struct library_path *libraries = calloc(1, sizeof(*libraries));

    if (!libraries || !(libraries->child = confined_new())) {
        free(libraries);
        return NULL;
    }
    libraries->pid = pid;
    libraries->variable = view_variable(pid, "LD_LIBRARY_PATH");
    return libraries;
}

void library_path_free(struct library_path *libraries)
{
    confined_free(libraries->child);
    free(libraries->variable);
    free(libraries);
}

static void expand_origin(const char *directory, const char *file, char out[PATH_MAX])
{
    size_t length = strncmp(directory, "${ORIGIN}", 9) == 0 ? 9 : 0;

    if (strncmp(directory, "$ORIGIN", 7) == 0)
        length = 7;
    snprintf(out, PATH_MAX, "%.*s%s", length ? (int)(basename(file) - file) : 0, file,
             directory + length);
}

static void search_file(struct library_path *libraries, int fd, int depth);

static void search_needed(struct library_path *libraries, const char *directory, const char *needed,
                          int depth)
{
    char path[2 * PATH_MAX];

    for (size_t length; *needed && libraries->files < FILES_MAX;
         needed += length + (needed[length] == ':')) {
        length = strcspn(needed, ":");
        snprintf(path, sizeof(path), "%s/%.*s", directory, (int)length, needed);
        int fd = view_open(libraries->pid, path);
        if (fd >= 0) {
            search_file(libraries, fd, depth + 1);
            close(fd);
        }
    }
}

static void search_directories(struct library_path *libraries, char *directories,
                               const char *needed, const char *file, int depth)
{
    char directory[PATH_MAX];

    for (const char *each; (each = strsep(&directories, ":"));) {
        if (!*each)
            continue;
        expand_origin(each, file, directory);
        libraries->found(libraries->context,
                         view_open_library(libraries->pid, directory, libraries->name));
        if (depth < DEPTH_MAX)
            search_needed(libraries, directory, needed, depth);
    }
}

static void search_file(struct library_path *libraries, int fd, int depth)
{
    struct confined_call call = { .run = read_lists, .fd = fd, .subject = "a program" };
    struct confined_reply reply = { 0 };
    char path[PATH_MAX];
    struct why ignored;

    if (libraries->files++ < FILES_MAX && view_path_of(fd, path) &&
        confined_call(libraries->child, &call, &reply, &ignored) >= 0 && reply.bytes) {
        char *needed = reply.bytes, *directories = strsep(&needed, "\n");
        char *variable = depth == 0 && libraries->variable ? strdup(libraries->variable) : NULL;
        search_directories(libraries, variable, needed ? needed : "", path, depth);
        search_directories(libraries, directories, needed ? needed : "", path, depth);
        free(variable);
    }
    free(reply.bytes);
}

void library_path_search(struct library_path *libraries, int program, const char *name,
                         void (*found)(void *context, int fd), void *context)
{
    libraries->name = name;
    libraries->found = found;
    libraries->context = context;
    search_file(libraries, program, 0);
}
