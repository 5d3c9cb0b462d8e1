#include "client/process/private.h"

#include "base/array.h"
#include "client/process/pmns.h"
#include "client/process/process.h"
#include "schema/names.h"

#include <fcntl.h>
#include <libgen.h>
#include <pcp/pmapi.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/stat.h>

#define PMCD_LOG "pmcd.log" /* pmcd opens it once it is listening */
#define AGENT_PREFIX "pmdaktrace: "

static const struct stock_agent {
    const char *name;
    int domain;
    const char *link, *file;
    bool sampled;
} stock_agents[] = {
    { "pmcd", 2, "dso pmcd_init", "pmda_pmcd.so", false },
    { "linux", 60, "pipe binary", "pmdalinux", true },
    { "proc", 3, "pipe binary", "pmdaproc", true },
};

__attribute__((format(printf, 2, 3))) static bool exists(char path[PATH_MAX], const char *fmt, ...)
{
    va_list ap;

    va_start(ap, fmt);
    int length = vsnprintf(path, PATH_MAX, fmt, ap);
    va_end(ap);
    return length < PATH_MAX && access(path, F_OK) == 0;
}

static const char *setting(const char *name)
{
    const char *value = pmGetOptionalConfig(name);
    return value ? value : "";
}

static bool find_agent(char path[PATH_MAX], const char *name, const char *file)
{
    return exists(path, "%s/%s/%s", setting("PCP_PMDASADM_DIR"), name, file) ||
           exists(path, "%s/%s/%s", setting("PCP_PMDAS_DIR"), name, file);
}

static int check_quotable(const char *path, struct why *why)
{
    if (strpbrk(path, "\"\\\n"))
        return why_set(why, -EINVAL,
                       "pmcd cannot use %s: move it to a path with no quote, "
                       "backslash or newline",
                       path);
    return 0;
}

static int find_files(struct private_pmcd *pmcd, const char *config, struct why *why)
{
    /* In a chroot the link goes wrong once we have a mount namespace of our own. */
    static char self[PATH_MAX];
    static const char *bin;

    if (!bin)
        bin = realpath("/proc/self/exe", self) ? dirname(self) : setting("PCP_BIN_DIR");
    snprintf(pmcd->bin, sizeof(pmcd->bin), "%s", bin);
    if (!exists(pmcd->agent, "%s/pmdaktrace", pmcd->bin) &&
        !find_agent(pmcd->agent, "ktrace", "pmdaktrace"))
        return why_set(why, -ENOENT, "pmdaktrace is not in %s or %s/ktrace; build or install it",
                       pmcd->bin, setting("PCP_PMDAS_DIR"));
    if (!realpath(config, pmcd->config))
        return why_set(why, -errno, "cannot read the configuration file %s: %s", config,
                       strerror(errno));
    int code = check_quotable(pmcd->agent, why);
    return code < 0 ? code : check_quotable(pmcd->config, why);
}

static int find_pmcd(char program[PATH_MAX], struct why *why)
{
    if (!exists(program, "%s/pmcd", setting("PCP_BINADM_DIR")))
        return why_set(why, -ENOENT, "there is no %s; install the pcp package", program);
    return 0;
}

int private_check_programs(struct why *why)
{
    struct private_pmcd pmcd;
    char program[PATH_MAX];
    int code = find_pmcd(program, why);

    return code < 0 ? code : find_files(&pmcd, "/dev/null", why);
}

static int make_directory(struct private_pmcd *pmcd, struct why *why)
{
    static const char name[] = "/ktrace.XXXXXX";
    const char *parent = getenv("TMPDIR");
    char *directory = pmcd->directory;

    if (!parent || *parent != '/' || check_quotable(parent, why) < 0 ||
        strlen(parent) + sizeof(name) > sizeof(pmcd->directory))
        parent = "/tmp";
    stpcpy(stpcpy(directory, parent), name);
    if (!mkdtemp(directory))
        return why_set(why, -errno, "cannot make a directory in %s: %s; set TMPDIR to another",
                       parent, strerror(errno));
    snprintf(pmcd->host, PRIVATE_PATH_MAX, "unix:%s/pmcd.socket", directory);
    snprintf(pmcd->socket_setting, PRIVATE_PATH_MAX, "PMCD_SOCKET=%s/pmcd.socket", directory);
    snprintf(pmcd->run_setting, PRIVATE_PATH_MAX, "PCP_RUN_DIR=%s", directory);
    snprintf(pmcd->tmp_setting, PRIVATE_PATH_MAX, "PCP_TMP_DIR=%s", directory);
    return 0;
}

/* Returns what is left in fd, as a string that the caller frees, and closes fd. */
static char *read_all(int fd)
{
    FILE *file = fdopen(fd, "r");
    char *text = NULL;
    size_t size = 0;

    if (!file)
        return NULL;
    if (getdelim(&text, &size, '\0', file) < 0) {
        free(text);
        text = NULL;
    }
    fclose(file);
    return text;
}

/* A run of the agent that prints something and exits. */
struct query {
    pid_t pid;
    int output, error;
};

static struct query query_start(char **command)
{
    struct query query = { .output = -1 };
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return (struct query){ .output = -1, .error = errno };
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    query.error = posix_spawn(&query.pid, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    query.output = ends[0];
    return query;
}

static bool is_from_agent(const char *line)
{
    return strncmp(line, AGENT_PREFIX, strlen(AGENT_PREFIX)) == 0;
}

/* The caller frees *text, which may be NULL. */
static int query_finish(const struct query *query, char **text, struct why *why)
{
    *text = read_all(query->output);
    if (query->error)
        return why_set(why, -query->error, "cannot run pmdaktrace: %s", strerror(query->error));
    int status = process_wait(query->pid);
    if (status == 0)
        return 0;
    const char *line = *text ? *text + strspn(*text, "\n") : "";
    if (!*line)
        return why_set(why, -ECHILD, "pmdaktrace failed with status %d", status);
    line += is_from_agent(line) ? strlen(AGENT_PREFIX) : 0;
    return why_set(why, -ECHILD, "%.*s", (int)strcspn(line, "\n"), line);
}

int private_ask_agent(char *option, char **text, struct why *why)
{
    struct private_pmcd pmcd;
    int code = find_files(&pmcd, "/dev/null", why);

    *text = NULL;
    if (code < 0)
        return code;
    struct query query = query_start((char *[]){ pmcd.agent, option, NULL });
    return query_finish(&query, text, why);
}

static void add_stock_agent(const struct stock_agent *agent, FILE *conf, FILE *roots, FILE *rest)
{
    char program[PATH_MAX], path[PATH_MAX];

    if (!find_agent(program, agent->name, agent->file) ||
        !exists(path, "%s/pmns/root_%s", setting("PCP_VAR_DIR"), agent->name))
        return;
    char *names = read_all(open(path, O_RDONLY | O_CLOEXEC));
    if (!names)
        return;
    pmns_split(names, agent->domain, roots, rest);
    free(names);
    fprintf(conf, "%s %d %s \"%s\"\n", agent->name, agent->domain, agent->link, program);
}

static FILE *create(const struct private_pmcd *pmcd, const char *name)
{
    char path[PRIVATE_PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", pmcd->directory, name);
    return fopen(path, "wxe");
}

static bool close_file(FILE *file)
{
    bool written = file && !ferror(file);
    return file && fclose(file) == 0 && written;
}

static int write_files(const struct private_pmcd *pmcd, const char *names, bool sampled,
                       struct why *why)
{
    char *blocks = NULL, path[PRIVATE_PATH_MAX];
    size_t size;
    FILE *conf = create(pmcd, "pmcd.conf"), *pmns = create(pmcd, "pmns");
    FILE *rest = open_memstream(&blocks, &size);

    if (conf && pmns && rest) {
        fprintf(conf,
                "ktrace %d pipe binary \"%s\" -d %d -c \"%s\" -l \"%s/ktrace.log\" "
                "-S \"%s/state\"%s\n",
                NAMES_DOMAIN, pmcd->agent, NAMES_DOMAIN, pmcd->config, pmcd->directory,
                pmcd->directory, sampled ? "" : " --lazy");
        fputs("root {\ntrace\n", pmns);
        for (size_t i = 0; i < ARRAY_COUNT(stock_agents); i++)
            if (sampled || !stock_agents[i].sampled)
                add_stock_agent(&stock_agents[i], conf, pmns, rest);
        fflush(rest);
        fprintf(pmns, "}\n%strace {\n%s}\n", blocks, names);
        fputs("[access]\ndisallow \".*\" : all;\ndisallow \":*\" : all;\n"
              "allow \"unix:\" : all;\n",
              conf);
    }
    int closed = close_file(conf) + close_file(pmns) + close_file(rest);
    free(blocks);
    snprintf(path, sizeof(path), "%s/pmlogger", pmcd->directory);
    if (closed < 3 || mkdir(path, 0700) < 0)
        return why_set(why, -EIO, "cannot write in %s: %s; set TMPDIR to another directory",
                       pmcd->directory, strerror(errno));
    return 0;
}

/* The check runs while the rest is done, and its verdict counts for more than theirs. */
static int launch(struct private_pmcd *pmcd, bool sampled, struct why *why)
{
    struct query check =
        query_start((char *[]){ pmcd->agent, "--check", "-c", pmcd->config, NULL });
    struct query pmns = query_start((char *[]){ pmcd->agent, "--pmns", NULL });
    char *names, *verdict;

    int code = query_finish(&pmns, &names, why);
    if (code == 0)
        code = write_files(pmcd, names ? names : "", sampled, why);
    if (code == 0)
        code = keeper_run(&pmcd->keeper, pmcd->directory, PMCD_LOG, why);
    int checked = query_finish(&check, &verdict, why);
    free(names);
    free(verdict);
    return checked < 0 ? checked : code;
}

int private_start(struct private_pmcd *pmcd, const char *config, bool sampled, struct why *why)
{
    char program[PATH_MAX];

    *pmcd = (struct private_pmcd){ 0 };
    int code = find_pmcd(program, why);
    if (code == 0)
        code = find_files(pmcd, config ? config : "/dev/null", why);
    if (code < 0 || (code = make_directory(pmcd, why)) < 0)
        return code;

    /* On a machine in trouble, an agent may need more than the usual three seconds to start. */
    char *command[] = { program, "-fA",    "-cpmcd.conf", "-i127.0.0.1", "-p0",
                        "-l",    PMCD_LOG, "-x/dev/null", "-q20",        NULL };
    /* pmcd runs pmcpp on a namespace named by -n, but not on the default one.  With malloc's own
     * thresholds it would fault in every large batch afresh. */
    char *settings[] = { pmcd->socket_setting,
                         pmcd->run_setting,
                         pmcd->tmp_setting,
                         "PMNS_DEFAULT=pmns",
                         "PMCD_ROOT_AGENT=0",
                         "MALLOC_MMAP_THRESHOLD_=33554432",
                         "MALLOC_TRIM_THRESHOLD_=67108864",
                         NULL };
    code = keeper_start(&pmcd->keeper, pmcd->directory, command, settings, why);
    return code < 0 ? code : launch(pmcd, sampled, why);
}

int private_explain_failure(const struct private_pmcd *pmcd, int code, struct why *why)
{
    char path[PRIVATE_PATH_MAX], line[sizeof(why->text)], error[sizeof(line)] = "";
    bool told = false;

    snprintf(path, sizeof(path), "%s/" PMCD_LOG, pmcd->directory);
    FILE *log = fopen(path, "re");
    while (log && !told && fgets(line, sizeof(line), log)) {
        line[strcspn(line, "\n")] = '\0';
        told = is_from_agent(line);
        if (!*error && strcasestr(line, "error"))
            snprintf(error, sizeof(error), ": %.500s", line);
    }
    if (log)
        fclose(log);
    if (told)
        return why_set_at(why, code, WHY_NOWHERE, "%s", line + strlen(AGENT_PREFIX));
    return why_set(why, code, "the private pmcd and agent did not start (%s)%s", pmErrStr(code),
                   error);
}

void private_stop(struct private_pmcd *pmcd)
{
    keeper_stop(&pmcd->keeper);
}
