#include "web/saving.h"

#include "spec/number.h"
#include "web/extract.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

static void make_tar(const struct saving *saving)
{
    execlp("sh", "sh", "-c", "exec tar -cf \"$1\" \"$2\".[0-9]* \"$2\".meta \"$2\".index", "sh",
           saving->file, saving->stem, NULL);
}

static void make_perfetto(const struct saving *saving)
{
    execl("/proc/self/exe", "pmktrace", "export", "-a", saving->stem, "--format", "perfetto", "-o",
          saving->file, NULL);
}

static const struct saving_format {
    const char *name, *suffix;
    void (*execute)(const struct saving *saving);
} formats[] = {
    { "archive", "tar", make_tar },
    { "perfetto", "json", make_perfetto },
};

void saving_clear(struct saving *saving)
{
    if (saving->pid) {
        kill(saving->pid, SIGKILL);
        waitpid(saving->pid, NULL, 0);
        close(saving->messages);
    }
    DIR *directory = *saving->directory ? opendir(saving->directory) : NULL;
    if (directory) {
        for (const struct dirent *entry; (entry = readdir(directory));)
            unlinkat(dirfd(directory), entry->d_name, 0);
        closedir(directory);
        rmdir(saving->directory);
    }
    saving->pid = 0;
    *saving->directory = *saving->failure.text = '\0';
}

static _Noreturn void work(const struct saving *saving, struct session *session,
                           struct period period)
{
    struct why why;

    dup2(saving->messages, STDOUT_FILENO);
    dup2(saving->messages, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (chdir(saving->directory) < 0) {
        why_set(&why, 0, "cannot enter %.400s: %s", saving->directory, strerror(errno));
    } else if (extract_archive(&session->timeline, period, session->host, saving->stem, &why) >=
               0) {
        saving->format->execute(saving);
        why_set(&why, 0, "cannot make %s: %s", saving->file, strerror(errno));
    }
    dprintf(STDERR_FILENO, "%s", why.text);
    _exit(EXIT_FAILURE);
}

static int prepare(struct saving *saving, uint64_t nsec, struct why *why)
{
    const char *parent = getenv("TMPDIR") ?: "/tmp";
    time_t second = (time_t)(nsec / NUMBER_SEC);
    struct tm parts;

    strftime(saving->stem, sizeof(saving->stem), "ktrace-%Y%m%d-%H%M%S",
             localtime_r(&second, &parts));
    snprintf(saving->file, sizeof(saving->file), "%s.%s", saving->stem, saving->format->suffix);
    snprintf(saving->directory, sizeof(saving->directory), "%s/ktrace-save.XXXXXX", parent);
    if (mkdtemp(saving->directory))
        return 0;
    *saving->directory = '\0';
    return why_set(why, -errno, "cannot make a directory in %s: %s; set TMPDIR to another", parent,
                   strerror(errno));
}

int saving_start(struct saving *saving, struct session *session, const char *format,
                 struct period period, struct why *why)
{
    const struct saving_format *chosen = formats;

    while (chosen < formats + ARRAY_COUNT(formats) && strcmp(chosen->name, format) != 0)
        chosen++;
    if (chosen == formats + ARRAY_COUNT(formats))
        return why_set(why, -EINVAL, "format must be archive or perfetto");
    if (saving_poll(saving, why) == 0)
        return why_set(why, -EBUSY, "another range is being saved");
    saving_clear(saving);
    saving->format = chosen;
    int code = prepare(saving, period.from, why);
    if (code < 0)
        return code;
    saving->messages = memfd_create("messages", MFD_CLOEXEC);
    pid_t pid = saving->messages < 0 ? -1 : fork();
    if (pid == 0)
        work(saving, session, period);
    if (pid < 0) {
        code = why_set(why, -errno, "cannot start saving: %s", strerror(errno));
        close(saving->messages);
        saving_clear(saving);
        return code;
    }
    saving->pid = pid;
    return 0;
}

int saving_poll(struct saving *saving, struct why *why)
{
    char said[sizeof(why->text) / 2] = "";
    int status = 0;

    if (saving->pid) {
        if (waitpid(saving->pid, &status, WNOHANG) == 0)
            return 0;
        bool spoke = pread(saving->messages, said, sizeof(said) - 1, 0) > 0;
        close(saving->messages);
        saving->pid = 0;
        if (status != 0) {
            saving_clear(saving);
            why_set(&saving->failure, 0, "not saved: %.*s",
                    (int)strcspn(spoke ? said : "killed", "\n"), spoke ? said : "killed");
        }
    }
    if (*saving->directory)
        return 1;
    return why_set(why, -ENOENT, "%s",
                   *saving->failure.text ? saving->failure.text : "nothing has been saved");
}

int saving_take(struct saving *saving, struct why *why)
{
    char path[sizeof(saving->directory) + sizeof(saving->file)];
    int code = saving_poll(saving, why);

    if (code <= 0)
        return code < 0 ? code : why_set(why, -EBUSY, "the file is not ready");
    snprintf(path, sizeof(path), "%s/%s", saving->directory, saving->file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        fd = why_set(why, -errno, "cannot read %s: %s", saving->file, strerror(errno));
    saving_clear(saving);
    return fd;
}
