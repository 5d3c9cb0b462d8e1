#include "import/formats/text_kernel.h"

#include "import/reader.h"

#include <fnmatch.h>

#define MINOR_BITS 20
#define IOPRIO_CLASS_SHIFT 13
#define IOPRIO_HINT_SHIFT 3
#define TASK_PREEMPTED 0x100

/* Names are globs, with @(A|B) for a choice.  In each table the first row that matches wins. */

static const struct {
    const char *events, *subsystem;
} subsystems[] = {
    { "sched_*", "sched" },
    { "sys_@(enter|exit)", "raw_syscalls" },
    { "sys_@(enter|exit)_*", "syscalls" },
    { "@(irq_handler|softirq|tasklet)_*", "irq" },
    { "@(local_timer|reschedule|call_function*|irq_work)_@(entry|exit)", "irq_vectors" },
    { "block_*", "block" },
    { "@(cpu_idle*|cpu_frequency*|clock_@(enable|disable|set_rate)|suspend_resume)", "power" },
    { "@(print|bprint|bputs|function|funcgraph_*|kernel_stack|user_stack)", "ftrace" },
    { "task_@(newtask|rename)", "task" },
    { "signal_*", "signal" },
    { "@(timer|hrtimer|itimer|tick)_*", "timer" },
    { "workqueue_*", "workqueue" },
    { "mm_vmscan_*", "vmscan" },
    { "mm_filemap_*", "filemap" },
    { "mm_compaction_*", "compaction" },
    { "@(kmalloc*|kfree|kmem_cache_*|mm_page_*|rss_stat)", "kmem" },
    { "page_fault_*", "exceptions" },
    { "@(mark_victim|oom_score_adj_update)", "oom" },
    { "@(net_dev_*|netif_*|napi_gro_*)", "net" },
    { "@(kfree_skb|consume_skb)", "skb" },
    { "@(inet_sock_*|sock_*)", "sock" },
    { "tcp_*", "tcp" },
    { "ext4_*", "ext4" },
    { "f2fs_*", "f2fs" },
    { "xfs_*", "xfs" },
    { "btrfs_*", "btrfs" },
    { "jbd2_*", "jbd2" },
    { "writeback_*", "writeback" },
    { "nfs_*", "nfs" },
    { "scsi_*", "scsi" },
    { "nvme_*", "nvme" },
    { "kvm_*", "kvm" },
    { "rcu_*", "rcu" },
    { "ipi_*", "ipi" },
    { "clk_*", "clk" },
    { "cgroup_*", "cgroup" },
    { "binder_*", "binder" },
    { "thermal_power_allocator*", "thermal_power_allocator" },
    { "@(thermal_*|cdev_update)", "thermal" },
};

#define EXTENT "{sector} + {nr_sector} "

/* Where there are several, they are the forms of newer and older kernels, and of trace-cmd. */
static const struct {
    const char *events;
    const char *patterns[4];
} forms[] = {
    { "sched_switch",
      { "prev_comm={$prev_comm} prev_pid={prev_pid} prev_prio={prev_prio} prev_state={prev_state} "
        "==> next_comm={$next_comm} next_pid={next_pid} next_prio={next_prio}",
        "{$prev_comm}:{prev_pid} [{prev_prio}] {prev_state} ==> {$next_comm}:{next_pid} "
        "[{next_prio}]" } },
    { "sched_wak*",
      { "comm={$comm} pid={pid} prio={prio} target_cpu={target_cpu}",
        "{$comm}:{pid} [{prio}] CPU:{target_cpu}",
        "{$comm}:{pid} [{prio}] success={success} CPU:{target_cpu}" } },
    { "sched_process_fork",
      { "comm={$parent_comm} pid={parent_pid} child_comm={$child_comm} child_pid={child_pid}" } },
    { "sched_process_exec", { "filename={$filename} pid={pid} old_pid={old_pid}" } },
    { "signal_generate",
      { "sig={sig} errno={errno} code={code} comm={$comm} pid={pid} grp={group} res={result}" } },
    { "softirq_*", { "vec={vec} [action={}]" } },
    { "sys_enter", { "NR {id} ({$args})" } },
    { "sys_exit", { "NR {id} = {ret}" } },
    { "sys_exit_*", { "{ret}" } },
    { "clock_*", { "{$name} state={state} cpu_id={cpu_id}" } },
    { "block_@(rq_issue|rq_insert|rq_merge|io_start|io_done)",
      { "{dev} {rwbs} {bytes} ({$cmd}) " EXTENT "{ioprio} [{$comm}]",
        "{dev} {rwbs} {bytes} ({$cmd}) " EXTENT "[{$comm}]" } },
    { "block_rq_@(complete|error|requeue)",
      { "{dev} {rwbs} ({$cmd}) " EXTENT "{ioprio} [{error}]",
        "{dev} {rwbs} ({$cmd}) " EXTENT "[{error}]" } },
    { "block_bio_complete", { "{dev} {rwbs} " EXTENT "[{error}]" } },
    { "block_bio_remap", { "{dev} {rwbs} " EXTENT "<- ({old_dev}) {old_sector}" } },
    { "block_@(bio_*|getrq|sleeprq)", { "{dev} {rwbs} " EXTENT "[{$comm}]" } },
    { "block_split", { "{dev} {rwbs} {sector} / {new_sector} [{$comm}]" } },
    { "block_plug", { "[{$comm}]" } },
    { "block_unplug", { "[{$comm}] {nr_rq}" } },
    { "function", { "{$ip} <-- {$parent_ip}", "{$ip} <-{$parent_ip}", "{$ip}" } },
    { "print", { "{ip}: {$buf}", "{$buf}" } },
    { "bprint", { "{$buf}" } },
    { "bputs", { "{ip}: {$str}" } },
};

/* The bits are those of Linux 4.14 and later, as the text does not tell its kernel. */
static bool read_state(struct text text, uint64_t *value)
{
    static const char letters[] = "SDTtXZPI", older[] = "SDTtXZxW";

    for (*value = 0; text.at < text.end; text.at++) {
        const char *now = memchr(letters, *text.at, sizeof(letters) - 1);
        const char *then = memchr(older, *text.at, sizeof(older) - 1);

        if (now || then)
            *value |= 1U << (now ? now - letters : then - older);
        else if (*text.at == '+')
            *value |= TASK_PREEMPTED;
        else if (!strchr("R|KN", *text.at))
            return false;
    }
    return true;
}

/* "8,13", "(8,13)" or "8:13" */
static bool read_device(struct text text, uint64_t *value)
{
    uint64_t major, minor;

    if (text_skip(&text, "("))
        text_cut(&text, ")");
    if (!text_take_number(&text, 10, &major) || !(text_skip(&text, ",") || text_skip(&text, ":")) ||
        !text_take_number(&text, 10, &minor))
        return false;
    *value = major << MINOR_BITS | minor;
    return text.at == text.end;
}

/* "be,0,4": the class, a hint and the level. */
static bool read_priority(struct text text, uint64_t *value)
{
    static const char *const classes[] = { "none,", "rt,", "be,", "idle," };
    uint64_t class = 0, hint, level;

    while (class < ARRAY_COUNT(classes) && !text_skip(&text, classes[class]))
        class ++;
    if (class == ARRAY_COUNT(classes) && /* trace-cmd does not know the names */
        !(text_skip(&text, "0x") && text_take_number(&text, 16, &class) && text_skip(&text, ",")))
        return false;
    if (!text_take_number(&text, 10, &hint) || !text_skip(&text, ",") ||
        !text_take_number(&text, 10, &level))
        return false;
    *value = class << IOPRIO_CLASS_SHIFT | hint << IOPRIO_HINT_SHIFT | level;
    return true;
}

static bool read_handled(struct text text, uint64_t *value)
{
    *value = text_equals(text, "handled");
    return *value || text_equals(text, "unhandled");
}

static bool read_truth(struct text text, uint64_t *value)
{
    *value = text_equals(text, "true");
    return *value || text_equals(text, "false");
}

static bool read_hex(struct text text, uint64_t *value)
{
    text_skip(&text, "0x");
    return text_take_number(&text, 16, value) && text.at == text.end;
}

static bool read_octal(struct text text, uint64_t *value)
{
    bool is_octal = text_skip(&text, "0");

    for (*value = 0; is_octal && text.at < text.end; text.at++) {
        is_octal = *text.at >= '0' && *text.at < '8';
        *value = *value * 8 + (uint8_t)(*text.at - '0');
    }
    return is_octal;
}

static const struct {
    const char *probes, *fields;
    struct text_field field;
} types[] = {
    { "syscalls:*", "@(*dfd|*pid|tgid|sig|upid|which_clock|sockfd|epfd)", { TEXT_S32, NULL } },
    { "syscalls:*", "@(ret|offset|pos|length)", { TEXT_S64, NULL } },
    { "syscalls:*", "mode", { TEXT_U64, read_octal } },
    { "syscalls:*", "*", { TEXT_U64, NULL } },
    { "raw_syscalls:*", "@(id|ret)", { TEXT_S64, NULL } },
    { "*", "@(*comm|filename|name|rwbs|cmd|buf|str|text|args)", { TEXT_STRING, NULL } },
    { "ftrace:*", "*ip", { TEXT_STRING, NULL } },
    { "*", "@(dev|old_dev)", { TEXT_U32, read_device } },
    { "sched:*", "prev_state", { TEXT_S64, read_state } },
    { "sched:*", "group_dead", { TEXT_U32, read_truth } },
    { "sched:*", "@(*pid|*prio|*cpu|success)", { TEXT_S32, NULL } },
    { "sched:*", "@(*runtime|delay)", { TEXT_U64, NULL } },
    { "task:*", "clone_flags", { TEXT_U64, read_hex } },
    { "signal:*", "sa_*", { TEXT_U64, read_hex } },
    { "@(task|signal):*", "*", { TEXT_S32, NULL } },
    { "irq:*", "ret", { TEXT_S32, read_handled } },
    { "irq*:*", "@(irq|vector)", { TEXT_S32, NULL } },
    { "irq:*", "vec", { TEXT_U32, NULL } },
    { "block:*", "ioprio", { TEXT_U32, read_priority } },
    { "block:*", "@(nr_sector|bytes)", { TEXT_U32, NULL } },
    { "block:*", "*sector", { TEXT_U64, NULL } },
    { "block:*", "@(error|nr_rq)", { TEXT_S32, NULL } },
    { "power:cpu_*", "*", { TEXT_U32, NULL } },
    { "power:clock_*", "*", { TEXT_U64, NULL } },
};

static bool matches(const char *glob, const char *name)
{
    return fnmatch(glob, name, FNM_EXTMATCH) == 0;
}

const char *text_kernel_subsystem(const char *event)
{
    for (size_t i = 0; i < ARRAY_COUNT(subsystems); i++)
        if (matches(subsystems[i].events, event))
            return subsystems[i].subsystem;
    return "text";
}

const char *const *text_kernel_patterns(const char *event)
{
    static const char *const none[] = { NULL };

    for (size_t i = 0; i < ARRAY_COUNT(forms); i++)
        if (matches(forms[i].events, event))
            return forms[i].patterns;
    return none;
}

struct text_field text_kernel_field(const char *probe, const char *field)
{
    for (size_t i = 0; i < ARRAY_COUNT(types); i++)
        if (matches(types[i].probes, probe) && matches(types[i].fields, field))
            return types[i].field;
    return (struct text_field){ TEXT_INFERRED, NULL };
}
