/* Has the kernel's verifier judge the programs for any predicates and stages.  The first byte
 * chooses the probes, and only an idle process of our own is traced. */
#include "base/array.h"
#include "unit/service/live.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const probes[] = {
    "syscalls:sys_enter_lseek", "syscalls:sys_e*_openat",
    "raw_syscalls:sys_exit",    "spans:syscall",
    "spans:runqueue",           "sched:sched_switch",
    "signal:signal_generate",   "kmem:kmalloc -> kmem:kfree by ptr",
};

static struct subscription *subscription;
static struct worker worker;

static void rest(uint64_t seed)
{
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static const struct source_ops *const sources[] = { &bpf_source, &tracefs_source, NULL };
    struct why why;

    if (live_check(&why) < 0) {
        printf("skipped: %s\n", why.text);
        _exit(fflush(stdout) == 0 ? 77 : 1);
    }
    worker = worker_start(rest);
    struct service *service = live_serve(sources, &why);
    assert(service);
    subscription = subscription_open(service, &(struct subscription_options){ 0 });
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct why why;
    char *spec;

    /* Another clause could name any probe. */
    if (size == 0 || memchr(data, ';', size) || memchr(data, '\n', size) || memchr(data, ':', size))
        return 0;
    if (memmem(data, size, "BPF", 3)) /* a message that quoted it would pass for the verifier's */
        return 0;
    if (asprintf(&spec, "%s | %.*s", probes[*data % ARRAY_COUNT(probes)], (int)size - 1, data + 1) <
        0)
        return 0;
    if (live_store(subscription, spec, "bpf", worker.pid, &why) < 0 && strstr(why.text, "BPF")) {
        fprintf(stderr, "%s: %s\n", spec, why.text);
        abort();
    }
    free(spec);
    return 0;
}
