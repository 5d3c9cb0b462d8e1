/* doctor.c - says what this machine's kernel and PCP support, and what to fix. */
#include "base/array.h"
#include "base/escape.h"
#include "client/agent.h"
#include "client/report.h"
#include "pmktrace/commands.h"
#include "source/bpf/features.h"
#include "source/dynamic/dynamic.h"
#include "source/tasks/namespaces.h"
#include "source/tracefs/mount.h"
#include "source/tracefs/policy.h"
#include "source/tracefs/reserved.h"

#include <sys/utsname.h>

enum item {
    NOTHING,
    PROGRAMS,
    PMCD,
    AGENT,
    SELINUX,
    RUNNING,
    NAMES,
    ACCESS,
    TRACEFS,
    CONFIG,
    OTHERS
};
enum verdict { UNCHECKED, FINE, LACKING, BROKEN };

static const char *const verdict_words[] = { "-", "ok", "no", "FAIL" };

/* What came of connecting to this machine's pmcd. */
struct visit {
    struct agent agent;
    struct why why;
    int code;
};

static int check_pmcd(const struct visit *visit, struct why *why)
{
    if (visit->agent.context < 0)
        return why_set(why, visit->code, "cannot be reached (%s); %s it", pmErrStr(visit->code),
                       visit->code == PM_ERR_TIMEOUT ? "restart" : "start");
    return 0;
}

static int check_installed(const struct visit *visit, struct why *why)
{
    if (visit->code == PM_ERR_NAME)
        return why_set(why, visit->code, "run ./Install in %s/ktrace",
                       pmGetConfig("PCP_PMDAS_DIR"));
    return 0;
}

static int check_running(const struct visit *visit, struct why *why)
{
    *why = visit->why;
    return visit->code;
}

static bool has_child(char **children, int count, const char *name)
{
    while (count > 0 && strcmp(children[count - 1], name) != 0)
        count--;
    return count > 0;
}

/* An upgrade may bring names that the last Install did not know. */
static int check_names(struct why *why)
{
    char *names, *rest, **children = NULL;
    int code = private_ask_agent("--pmns", &names, why);
    int count = pmGetChildren("trace", &children);

    for (char *line = names ? strtok_r(names, "\n", &rest) : NULL; line && code == 0;
         line = strtok_r(NULL, "\n", &rest)) {
        line[strcspn(line, " ")] = '\0';
        if (!has_child(children, count, line))
            code =
                why_set(why, PM_ERR_NAME, "pmcd lacks trace.%s; run ./Install in %s/ktrace again",
                        line, pmGetConfig("PCP_PMDAS_DIR"));
    }
    free((void *)children);
    free(names);
    return code;
}

static int check_access(struct why *why)
{
    return agent_store("trace.client.check", "sched:sched_process_exec", why);
}

static int check_config(struct why *why)
{
    char *text;
    int code = private_ask_agent("--check", &text, why);

    free(text);
    return code;
}

static int check_namespaces(struct why *why)
{
    namespaces_prepare();
    return namespaces_check_pids(why) ?: namespaces_check_cgroups(why);
}

static int check_reserved(struct why *why)
{
    return reserved_check(NULL, why);
}

static const struct check {
    const char *name;
    enum item needs;  /* it is made only if this one is fine */
    const char *cost; /* of doing without; NULL if one cannot */
    int (*run)(struct why *why);
    int (*judge)(const struct visit *visit, struct why *why);
    enum item excused_by; /* if this one is fine, then there is a cost; else one cannot */
} checks[] = {
    [PROGRAMS] = { .name = "programs", .run = private_check_programs },
    [PMCD] = { "pmcd", NOTHING, "pmktrace starts a private one", .judge = check_pmcd },
    [AGENT] = { "agent installed", PMCD, "pmktrace starts a private one",
                .judge = check_installed },
    [SELINUX] = { "SELinux", AGENT, .run = policy_check_selinux },
    [RUNNING] = { "agent answers", AGENT, .judge = check_running },
    [NAMES] = { "names", RUNNING, .run = check_names },
    [ACCESS] = { "access", RUNNING, .run = check_access },
    [TRACEFS] = { "privilege, tracefs", NOTHING, "only the installed agent can be used",
                  .run = mount_tracefs, .excused_by = ACCESS },
    [CONFIG] = { "configuration", TRACEFS, .run = check_config },
    [OTHERS] = { "kprobes", TRACEFS, "kprobe: and kretprobe: are refused",
                 .run = dynamic_check_kprobes },
    { "uprobes", TRACEFS, "uprobe:, uretprobe: and usdt: are refused",
      .run = dynamic_check_uprobes },
    { "BTF", TRACEFS, "kprobes have no typed arguments", .run = features_check_btf },
    { "BPF programs", TRACEFS, "system calls have no paths or descriptors, and tables cost more",
      .run = features_check_programs },
    { "fentry", TRACEFS, "statistics of kernel functions need kprobes, and cost more",
      .run = features_check_fentry },
    { "BPF iterators", TRACEFS, "the object collections that use them are refused",
      .run = features_check_iterators },
    { "reserved buffer", TRACEFS, "persist=yes is refused", .run = check_reserved },
    { "namespaces", TRACEFS, "an agent started here cannot follow a command or filter on a task",
      .run = check_namespaces },
};
#define NCHECKS ARRAY_COUNT(checks)

static enum verdict examine(const struct check *check, const struct visit *visit,
                            const enum verdict *earlier, struct why *why)
{
    if (earlier[check->needs] != FINE) {
        why_set(why, 0, "not checked");
        return UNCHECKED;
    }
    if ((check->run ? check->run(why) : check->judge(visit, why)) >= 0)
        return FINE;
    return check->cost && earlier[check->excused_by] == FINE ? LACKING : BROKEN;
}

static void print_verdict(const struct check *check, enum verdict verdict, const struct why *why)
{
    char safe[ESCAPE_ROOM(sizeof(why->text)) + 1];

    if (verdict == FINE) {
        printf("%-5s %s\n", verdict_words[verdict], check->name);
        return;
    }
    *escape_line(safe, why->text, strlen(why->text)) = '\0';
    printf("%-5s %-19s %s\n", verdict_words[verdict], check->name, safe);
    if (verdict == LACKING)
        printf("%-25s so %s\n", "", check->cost);
}

int doctor_main(const struct options *options)
{
    enum verdict verdicts[NCHECKS] = { [NOTHING] = FINE };
    struct visit visit = { 0 };
    struct utsname system;
    int status = EXIT_SUCCESS;

    if (options->nwords > 0)
        return report(EXIT_USAGE, "doctor takes no arguments; it examines this machine");
    uname(&system);
    printf("pmktrace %s, PCP %s, Linux %s\n", KTRACE_VERSION, pmGetConfig("PCP_VERSION"),
           system.release);
    visit.code = agent_open(&visit.agent, "unix:", &visit.why);
    for (size_t i = NOTHING + 1; i < NCHECKS; i++) {
        struct why why;
        verdicts[i] = examine(&checks[i], &visit, verdicts, &why);
        print_verdict(&checks[i], verdicts[i], &why);
        if (verdicts[i] == BROKEN)
            status = EXIT_FAILURE;
    }
    agent_close(&visit.agent);
    return status;
}
