#include "source/tracefs/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracefs.h>
#include <unistd.h>

#define SELINUX "/sys/fs/selinux/"
#define LOAD_MODULE "run ./Install in $PCP_PMDAS_DIR/ktrace, which loads the policy module ktrace"

enum { TEXT_SIZE = 256 };

/* Writes the question, if there is one, and gives the answer; that is empty after a failure. */
static char *ask(const char *path, const char *question, char answer[TEXT_SIZE])
{
    int fd = open(path, (question ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    bool asked = fd >= 0 && (!question || write(fd, question, strlen(question)) > 0);
    ssize_t length = asked ? read(fd, answer, TEXT_SIZE - 1) : 0;

    answer[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
    return answer;
}

int policy_check_lockdown(struct why *why)
{
    char modes[TEXT_SIZE];
    int fd = tracefs_instance_file_open(NULL, "tracing_on", O_RDONLY | O_CLOEXEC);

    if (fd >= 0) {
        close(fd);
        return 0;
    }
    /* A file's mode or label gives EACCES.  If lockdown began at boot there are no files. */
    if (errno != EPERM && !strstr(ask("/sys/kernel/security/lockdown", NULL, modes), "[confid"))
        return 0;
    return why_set(why, -EPERM,
                   "kernel lockdown is in confidentiality mode, which forbids tracing even to "
                   "root; boot with lockdown=integrity");
}

int policy_check_selinux(struct why *why)
{
    char question[2 * TEXT_SIZE], answer[TEXT_SIZE];

    if (*ask(SELINUX "enforce", NULL, answer) != '1')
        return 0;
    unsigned long bit = strtoul(ask(SELINUX "class/dir/perms/add_name", NULL, answer), NULL, 10);
    snprintf(question, sizeof(question),
             "system_u:system_r:pcp_pmcd_t:s0 system_u:object_r:tracefs_t:s0 %s",
             ask(SELINUX "class/dir/index", NULL, answer));
    /* With no answer, PCP has no domain of its own.  The first word is what is allowed. */
    if (!bit || !*ask(SELINUX "access", question, answer) ||
        strtoul(answer, NULL, 16) >> (bit - 1) & 1)
        return 0;
    return why_set(why, -EACCES, "SELinux does not let pmcd's agents trace; " LOAD_MODULE);
}

bool policy_explain(struct why *why)
{
    char context[TEXT_SIZE], enforcing[TEXT_SIZE];

    /* A confined process may not be allowed to see that it is being enforced. */
    if (geteuid() != 0 || !strstr(why->text, strerror(EACCES)) ||
        !strstr(ask("/proc/self/attr/current", NULL, context), "_t:") ||
        strstr(context, "unconfined_t") || *ask(SELINUX "enforce", NULL, enforcing) == '0')
        return false;
    why_set_at(why, 0, why->at,
               "%s; SELinux confines this process as %s: " LOAD_MODULE ", and see ausearch -m avc",
               why->text, context);
    return true;
}
