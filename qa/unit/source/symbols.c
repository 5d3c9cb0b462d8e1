#include "symbols/kernel_functions.h"
#include "symbols/kernel_types.h"
#include "symbols/user_functions.h"
#include "symbols/view.h"
#include "unit/unit.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct why why;
static char text[512];

static const char listing[] = "ffffffff81000000 T __do_sys_getpid\n"
                              "ffffffff81000000 T __x64_sys_getpid\n"
                              "ffffffff810000f0 t __pfx_show\n"
                              "ffffffff81000100 t show\n"
                              "ffffffff81000200 t show\n"
                              "ffffffff81000300 T do_int3\n"
                              "ffffffff81000400 T quiet\n"
                              "ffffffff82000000 D jiffies\n"
                              "ffffffff83000000 T _sinittext\n"
                              "ffffffff83000100 T start_kernel\n"
                              "ffffffff83000200 T _einittext\n"
                              "ffffffffc0001000 t nfs_write\t[nfs]\n"
                              "ffffffffc0000000 t show\t[nfs]\n"
                              "ffffffffc0002000 t bpf_prog_1\t[bpf]\n";

static const char *file_holding(const char *content)
{
    static char path[32];
    int fd = memfd_create("kallsyms", 0);

    ck_assert_int_eq(write(fd, content, strlen(content)), strlen(content));
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return path;
}

static const char *kernel_name(const char *content, uint64_t address)
{
    struct kallsyms *table;

    ck_assert_int_eq(kallsyms_new(file_holding(content), &table, &why), 0);
    size_t length = kallsyms_describe(table, address, text, sizeof(text));
    ck_assert_uint_eq(length, strlen(text));
    kallsyms_free(table);
    return text;
}

START_TEST(a_kernel_address_gets_a_name_unless_addresses_are_hidden)
{
    ck_assert_str_eq(kernel_name(listing, 0xffffffff81000004), "__do_sys_getpid+0x4");
    ck_assert_str_eq(kernel_name(listing, 0xffffffffc0000010), "show+0x10 [nfs]");
    ck_assert_str_eq(kernel_name(listing, 0xffffffff82000000), "0xffffffff82000000");
    ck_assert_str_eq(kernel_name(listing, 0x1000), "0x1000");
    ck_assert_str_eq(kernel_name("0000000000000000 T hidden\n", 0x10), "0x10");
}
END_TEST

static void screen(struct kernel_functions *functions, enum kernel_list list, const char *content)
{
    FILE *file = fmemopen((char *)content, strlen(content), "r");

    kernel_functions_screen(functions, list, file);
    fclose(file);
}

/* The names that match, each followed by ! if it cannot be probed; or the reason for a failure. */
static const char *kernel_matches(const char *module, const char *name)
{
    struct kernel_functions found;
    char *end = text;

    if (kernel_functions_find(file_holding(listing), wildcard_of(module), wildcard_of(name), &found,
                              &why) < 0)
        return why.text;
    screen(&found, KERNEL_BLACKLIST, "0xffffffff81000300-0xffffffff81000400\tdo_int3\n");
    screen(&found, KERNEL_TRACEABLE,
           "__do_sys_getpid\nshow\ndo_int3\nshow [nfs]\nnfs_write [nfs]\n");
    for (size_t i = 0; i < found.count; i++)
        end += sprintf(end, "%s%s ", found.items[i].name, found.items[i].refusal ? "!" : "");
    kernel_functions_clear(&found);
    return text;
}

START_TEST(kernel_functions_are_matched_and_screened)
{
    ck_assert_str_eq(kernel_matches("*", "[a-z]*"),
                     "do_int3! nfs_write quiet! show show! show start_kernel! ");
    ck_assert_str_eq(kernel_matches("nfs", "*"), "nfs_write show ");
    ck_assert_str_eq(kernel_matches("*", "__x64_sys_*"), "__x64_sys_getpid ");
    ck_assert_str_eq(kernel_matches("vmlinux", "*getpid"), "__do_sys_getpid ");
    ck_assert_ptr_nonnull(strstr(kernel_matches("*", "nfs_wirte"), "did you mean nfs_write?"));
    ck_assert_ptr_nonnull(strstr(kernel_matches("nsf", "show"), "did you mean nfs?"));
    ck_assert_ptr_nonnull(strstr(kernel_matches("*", "jiffies"), "no kernel function"));
}
END_TEST

START_TEST(btf_gives_a_prototype_or_a_reason)
{
    struct kernel_prototype prototype;
    struct kernel_types *types;

    ck_assert_int_eq(kernel_types_new(KERNEL_TYPES_DIRECTORY, &types, &why), 0);
    ck_assert_pstr_eq(kernel_types_prototype(types, "", "vfs_read", &prototype), NULL);
    ck_assert_int_eq(btf_vlen(prototype.type), 4);
    ck_assert_ptr_nonnull(
        strstr(kernel_types_prototype(types, "", "nosuch", &prototype), "does not describe"));
    ck_assert_ptr_nonnull(
        strstr(kernel_types_prototype(types, "nosuch", "f", &prototype), "module has no BTF"));
    kernel_types_free(types);
    ck_assert_int_eq(kernel_types_new("/nonexistent", &types, &why), 0);
    ck_assert_ptr_nonnull(
        strstr(kernel_types_prototype(types, "", "vfs_read", &prototype), "kernel has no BTF"));
    kernel_types_free(types);
}
END_TEST

static ino_t inode_of(int fd)
{
    struct stat status;

    ck_assert_msg(fd >= 0, "%s", strerror(-fd));
    ck_assert_int_eq(fstat(fd, &status), 0);
    close(fd);
    return status.st_ino;
}

START_TEST(programs_and_libraries_are_found_by_name)
{
    Dl_info libc;

    ck_assert(dladdr(a64l, &libc));
    ino_t inode = inode_of(open(libc.dli_fname, O_RDONLY));
    ck_assert_uint_eq(inode_of(view_locate(0, "libc", &why)), inode);
    ck_assert_uint_eq(inode_of(view_locate(getpid(), "libc.so.6", &why)), inode);
    ck_assert_uint_eq(inode_of(view_locate(0, "c", &why)), inode);
    ck_assert_uint_eq(inode_of(view_locate(0, "bash", &why)),
                      inode_of(open("/bin/bash", O_RDONLY)));
    ck_assert_int_ge(view_locate(0, "libanl", &why), 0); /* part of glibc, and not mapped here */
    ck_assert_int_eq(view_locate(0, "libc.so.60", &why), -ENOENT);
}
END_TEST

static uint64_t only_offset(struct elf_file *file, const char *name)
{
    struct user_functions found;

    ck_assert_msg(user_functions_find(file, wildcard_of(name), false, &found, &why) == 0, "%s",
                  why.text);
    ck_assert_uint_eq(found.count, 1);
    uint64_t offset = found.items[0].offset;
    user_functions_clear(&found);
    return offset;
}

START_TEST(a_name_means_the_version_that_the_linker_would_choose)
{
    void *handle = dlopen("libc.so.6", RTLD_NOW), *current = dlsym(handle, "realpath");
    struct elf_file *file;
    uint64_t address;
    Dl_info libc;

    ck_assert(dladdr(current, &libc));
    ck_assert_int_eq(elf_file_new(view_locate(0, "libc", &why), "libc", 0, &file, &why), 0);
    ck_assert(elf_file_address_of(file, only_offset(file, "realpath"), &address));
    ck_assert_ptr_eq((char *)libc.dli_fbase + address, current);
#ifdef __x86_64__
    ck_assert(elf_file_address_of(file, only_offset(file, "realpath@GLIBC_2.2.5"), &address));
    ck_assert_ptr_eq((char *)libc.dli_fbase + address, dlvsym(handle, "realpath", "GLIBC_2.2.5"));
#endif
    elf_file_free(file);
}
END_TEST

/* The child has changed its root, if one is given, by the time this returns. */
static pid_t start_child(const char *root)
{
    pid_t child = fork();

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (!root || (chroot(root) == 0 && chdir("/lib") == 0))
            raise(SIGSTOP);
        _exit(1);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, WUNTRACED), child);
    ck_assert(WIFSTOPPED(status));
    return child;
}

static void end_child(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

START_TEST(paths_stay_inside_the_viewers_root)
{
    char root[] = "/tmp/ktrace-qa.XXXXXX";

    ck_assert_ptr_nonnull(mkdtemp(root));
    ck_assert(chdir(root) == 0 && mkdir("lib", 0700) == 0 && mkfifo("fifo", 0600) == 0);
    ck_assert(symlink("/lib/real", "link") == 0 && symlink("/etc/passwd", "outside") == 0);
    ino_t inode = inode_of(creat("lib/real", 0600));
    pid_t child = start_child(root);
    int absolute = view_open(child, "/link"), relative = view_open(child, "../../../link");
    int outside = view_open(child, "/outside"), fifo = view_open(child, "/fifo");
    end_child(child);
    const char *made[] = { "lib/real", "lib", "fifo", "link", "outside", root };
    for (size_t i = 0; i < sizeof(made) / sizeof(*made); i++)
        ck_assert_int_eq(remove(made[i]), 0);

    ck_assert_uint_eq(inode_of(absolute), inode);
    ck_assert_uint_eq(inode_of(relative), inode);
    ck_assert_int_eq(outside, -ENOENT);
    ck_assert_int_eq(fifo, -VIEW_NOT_REGULAR);
    ck_assert_int_eq(view_open(child, "/link"), -ESRCH);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_kernel_address_gets_a_name_unless_addresses_are_hidden);
    tcase_add_test(tests, kernel_functions_are_matched_and_screened);
    if (access(KERNEL_TYPES_DIRECTORY "/vmlinux", R_OK) == 0)
        tcase_add_test(tests, btf_gives_a_prototype_or_a_reason);
    else
        unit_skip("btf_gives_a_prototype_or_a_reason", "this kernel has no BTF");
    tcase_add_test(tests, programs_and_libraries_are_found_by_name);
    tcase_add_test(tests, a_name_means_the_version_that_the_linker_would_choose);
    if (geteuid() == 0)
        tcase_add_test(tests, paths_stay_inside_the_viewers_root);
    else
        unit_skip("paths_stay_inside_the_viewers_root", "chroot needs root");
}
