#include "web/jobs.h"

#include "spec/number.h"
#include "web/extract.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static void make_tar(const struct job *job)
{
    execlp("sh", "sh", "-c", "exec tar -cf \"$1\" \"$2\".[0-9]* \"$2\".meta \"$2\".index", "sh",
           job->file, job->stem, NULL);
}

static void make_perfetto(const struct job *job)
{
    execl("/proc/self/exe", "pmktrace", "export", "-a", job->stem, "--format", "perfetto", "-o",
          job->file, NULL);
}

static const struct job_kind {
    const char *name, *suffix;
    void (*convert)(const struct job *job); /* an archive of the range, for a download */
    int (*answer)(struct job_request *request, struct output *out, struct why *why);
} kinds[] = {
    { "archive", "tar", .convert = make_tar }, { "perfetto", "json", .convert = make_perfetto },
    { "order", "ids", .answer = job_order },   { "table", "json", .answer = job_table },
    { "flame", "json", .answer = job_flame },  { "why", "json", .answer = job_why },
};

void job_clear(struct job *job)
{
    if (job->pid) {
        kill(job->pid, SIGKILL);
        waitpid(job->pid, NULL, 0);
        close(job->messages);
    }
    DIR *directory = *job->directory ? opendir(job->directory) : NULL;
    if (directory) {
        for (const struct dirent *entry; (entry = readdir(directory));)
            unlinkat(dirfd(directory), entry->d_name, 0);
        closedir(directory);
        rmdir(job->directory);
    }
    *job = (struct job){ 0 };
}

void jobs_clear(struct jobs *jobs)
{
    for (size_t i = 0; i < JOBS_MAX; i++)
        job_clear(&jobs->list[i]);
}

static int write_answer(const struct job *job, struct job_request *request, struct why *why)
{
    char stem[sizeof(job->directory) + sizeof(job->stem)];
    char path[sizeof(job->directory) + sizeof(job->file)];
    struct output out = { 0 };

    snprintf(stem, sizeof(stem), "%s/%s", job->directory, job->stem);
    snprintf(path, sizeof(path), "%s/%s", job->directory, job->file);
    request->stem = stem;
    FILE *file = request->result = fopen(path, "we");
    int code = file ? job->kind->answer(request, &out, why) : 0;
    bool written =
        file && (out.length == 0 || fwrite(out.text, out.length, 1, file) == 1) && !ferror(file);
    written = file && fclose(file) == 0 && written;
    if (code >= 0 && !written)
        code = why_set(why, -errno, "cannot write in %.400s: %s", job->directory, strerror(errno));
    request->stem = NULL;
    free(out.text);
    return code;
}

static int write_download(const struct job *job, struct job_request *request, struct why *why)
{
    const struct extract extract = { &request->excerpt, .earlier_too = true };

    if (chdir(job->directory) < 0)
        return why_set(why, -errno, "cannot enter %.400s: %s", job->directory, strerror(errno));
    int code = extract_archive(&extract, &request->session->graphs, request->session->host,
                               job->stem, why);
    if (code < 0)
        return code;
    job->kind->convert(job);
    return why_set(why, -errno, "cannot make %s: %s", job->file, strerror(errno));
}

static _Noreturn void work(const struct job *job, struct job_request *request)
{
    struct why why;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(job->messages, STDOUT_FILENO);
    dup2(job->messages, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    if ((job->kind->answer ? write_answer : write_download)(job, request, &why) >= 0)
        _exit(EXIT_SUCCESS);
    dprintf(STDERR_FILENO, "%s", why.text);
    _exit(EXIT_FAILURE);
}

static int prepare(struct job *job, uint64_t nsec, struct why *why)
{
    const char *parent = spill_folder();
    time_t second = (time_t)(nsec / NUMBER_SEC);
    struct tm parts;

    strftime(job->stem, sizeof(job->stem), "ktrace-%Y%m%d-%H%M%S", localtime_r(&second, &parts));
    snprintf(job->file, sizeof(job->file), "%s.%s", job->stem, job->kind->suffix);
    snprintf(job->directory, sizeof(job->directory), "%s/ktrace-save.XXXXXX", parent);
    if (mkdtemp(job->directory))
        return 0;
    *job->directory = '\0';
    return why_set(why, -errno, "cannot make a directory in %s: %s; set TMPDIR to another", parent,
                   strerror(errno));
}

/* An answer gives way before a file does, and a file that is still being made never does. */
static struct job *find_room(struct jobs *jobs)
{
    struct job *answer = NULL, *file = NULL;
    struct why ignored;

    for (struct job *job = jobs->list; job < jobs->list + JOBS_MAX; job++) {
        int ready = job->id ? job_poll(job, &ignored) : 0;

        if (!job->id)
            return job;
        if (job->kind->answer && (!answer || job->id < answer->id))
            answer = job;
        if (ready && (!file || job->id < file->id))
            file = job;
    }
    return answer ?: file;
}

static struct job *find_unused(struct jobs *jobs)
{
    for (struct job *job = jobs->list; job < jobs->list + JOBS_MAX; job++)
        if (!job->id)
            return job;
    return NULL;
}

int jobs_start(struct jobs *jobs, const char *kind, struct job_request *request, struct why *why)
{
    const struct job_kind *chosen = kinds;

    while (chosen < kinds + ARRAY_COUNT(kinds) && strcmp(chosen->name, kind) != 0)
        chosen++;
    if (chosen == kinds + ARRAY_COUNT(kinds))
        return why_set(why, -EINVAL, "kind must be archive, perfetto, order, table, flame or why");
    struct job *job = find_unused(jobs) ?: find_room(jobs);
    if (!job)
        return why_set(why, -EBUSY, "%d ranges are being saved; wait for one", JOBS_MAX);
    job_clear(job);
    job->kind = chosen;
    int code = prepare(job, request->excerpt.period.from, why);
    if (code < 0)
        return code;
    job->messages = memfd_create("messages", MFD_CLOEXEC);
    request->trace->timeline.spill.forks++;
    pid_t pid = job->messages < 0 ? -1 : fork();
    if (pid == 0)
        work(job, request);
    if (pid < 0) {
        code = why_set(why, -errno, "cannot start a process: %s", strerror(errno));
        close(job->messages);
        job_clear(job);
        return code;
    }
    job->pid = pid;
    job->id = ++jobs->last_id;
    return (int)job->id;
}

int jobs_find(struct jobs *jobs, unsigned id, struct job **out, struct why *why)
{
    for (*out = jobs->list; *out < jobs->list + JOBS_MAX; ++*out)
        if ((*out)->id == id)
            return 0;
    return why_set(why, -ENOENT, "that work is no longer held; ask for it again");
}

int job_poll(struct job *job, struct why *why)
{
    char said[sizeof(why->text) - 1] = "";
    int status = 0;

    if (!job->pid)
        return 1;
    if (waitpid(job->pid, &status, WNOHANG) == 0)
        return 0;
    const char *reason = pread(job->messages, said, sizeof(said) - 1, 0) > 0 ? said : "killed";
    close(job->messages);
    job->pid = 0;
    if (status == 0)
        return 1;
    why_set(why, 0, "%s%.*s", job->kind->convert ? "not saved: " : "", (int)strcspn(reason, "\n"),
            reason);
    job_clear(job);
    return -EINVAL;
}

int job_open(struct job *job, struct why *why)
{
    char path[sizeof(job->directory) + sizeof(job->file)];
    int code = job_poll(job, why);

    if (code <= 0)
        return code < 0 ? code : why_set(why, -EBUSY, "the file is not ready");
    snprintf(path, sizeof(path), "%s/%s", job->directory, job->file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? why_set(why, -errno, "cannot read %s: %s", job->file, strerror(errno)) : fd;
}
