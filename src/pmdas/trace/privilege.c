#include "pmdas/trace/privilege.h"

#include "base/array.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>

static const cap_value_t needed[] = {
    CAP_DAC_OVERRIDE, /* other users' programs, and /proc */
    CAP_NET_ADMIN,    /* the kernel's reports of changes of user, and large socket buffers */
    CAP_SYS_PTRACE,   /* other processes' maps and roots, and pmcd's sockets */
    CAP_SYS_ADMIN,    /* uprobes, page flags, and BPF before Linux 5.8 */
    CAP_SYS_RESOURCE, /* locked memory for BPF before Linux 5.11 */
    CAP_IPC_LOCK,     /* the buffers of perf events */
    CAP_SYSLOG,       /* the addresses of kernel symbols */
    CAP_SETUID,       CAP_SETGID, CAP_KILL, /* to run a child as nobody, and to kill it */
    CAP_PERFMON,      CAP_BPF,
};

static bool is_needed(cap_value_t capability)
{
    for (size_t i = 0; i < ARRAY_COUNT(needed); i++)
        if (needed[i] == capability)
            return true;
    return false;
}

int privilege_drop(struct why *why)
{
    cap_t held = cap_get_proc();

    for (cap_value_t each = 0; held && each < cap_max_bits(); each++) {
        if (!is_needed(each)) {
            cap_set_flag(held, CAP_EFFECTIVE, 1, &each, CAP_CLEAR);
            cap_set_flag(held, CAP_PERMITTED, 1, &each, CAP_CLEAR);
        }
    }
    /* Without the last, running any program would give root all of them back. */
    bool dropped = held && cap_clear_flag(held, CAP_INHERITABLE) == 0 && cap_set_proc(held) == 0 &&
                   prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
    int code = dropped ? 0 : why_set(why, -errno, "cannot drop capabilities: %s", strerror(errno));
    cap_free(held);
    return code;
}
