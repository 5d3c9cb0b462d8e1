/* attach - attaches the programs of a BPF object file, and waits to be ended. */
#include <bpf/libbpf.h>
#include <err.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct bpf_object *object = argc == 2 ? bpf_object__open(argv[1]) : NULL;

    if (!object || bpf_object__load(object) < 0)
        errx(1, "usage: attach OBJECT");
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));)
        if (!bpf_program__attach(each))
            err(1, "cannot attach %s", bpf_program__name(each));
    for (;;)
        sleep(1000);
}
