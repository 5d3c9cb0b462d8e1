/* kernel_names.bpf.c - has the kernel name one of its own addresses.  It is run, never attached. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

__u64 address;
char text[512];

SEC("raw_tp")
int ktrace_name(void *context)
{
    static const char format[] = "%pS";
    __u64 argument = address;

    return bpf_snprintf(text, sizeof(text), format, &argument, sizeof(argument)) > 0;
}
