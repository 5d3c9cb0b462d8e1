#include "schema/key_names.h"

#include "schema/syscalls/syscalls.h"
#include "schema/value_names.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MINOR_BITS = 20 }; /* as inside the kernel */

static bool copy_name(const char *name, char text[KEY_NAME_SIZE])
{
    return name && snprintf(text, KEY_NAME_SIZE, "%s", name) < KEY_NAME_SIZE;
}

/* For events that have only the call's number.  Those from our own source have its name too. */
static bool name_syscall(const void *context, uint64_t number, char text[KEY_NAME_SIZE])
{
    struct syscall_binding binding;

    (void)context;
    return syscall_by_number(syscall_native_abi(), (int64_t)number, &binding) &&
           copy_name(binding.call->name, text);
}

static bool read_syscall(const char *text, uint64_t *number)
{
    const struct syscall *call = syscall_by_name(text);
    struct syscall_binding binding;

    if (!call || !syscall_bind(syscall_native_abi(), call, &binding))
        return false;
    *number = (uint64_t)binding.nr;
    return true;
}

static bool name_error(const void *context, uint64_t result, char text[KEY_NAME_SIZE])
{
    char name[VALUE_TEXT_MAX];

    (void)context;
    if (!value_is_error((int64_t)result))
        return false;
    *value_set_put(name, value_set_find("error"), SYSCALL_ABIS, -result) = '\0';
    return name[0] && copy_name(name, text);
}

static bool read_error(const char *text, uint64_t *result)
{
    uint64_t error;

    if (!value_set_read(value_set_find("error"), SYSCALL_ABIS, text, &error))
        return false;
    *result = -error;
    return value_is_error((int64_t)*result);
}

static bool name_device(const void *context, uint64_t device, char text[KEY_NAME_SIZE])
{
    char path[PATH_MAX], target[PATH_MAX] = "";
    char number[KEY_NAME_SIZE];

    snprintf(number, sizeof(number), "%" PRIu64 ":%" PRIu64, device >> MINOR_BITS,
             device % (1U << MINOR_BITS));
    if (context) {
        const struct device_names *recorded = context;
        return copy_name(recorded->find(recorded->context, number) ?: number, text);
    }
    snprintf(path, sizeof(path), "/sys/dev/block/%s", number);
    return copy_name(readlink(path, target, sizeof(target) - 1) > 0 ? basename(target) : number,
                     text);
}

static bool read_device(const char *text, uint64_t *device)
{
    char path[PATH_MAX], number[KEY_NAME_SIZE] = "", *end;
    FILE *file = NULL;

    snprintf(path, sizeof(path), "/sys/class/block/%s/dev", text);
    if (!strchr(text, '/') && (file = fopen(path, "re"))) {
        text = fgets(number, sizeof(number), file) ?: "";
        fclose(file);
    }
    *device = strtoull(text, &end, 10) << MINOR_BITS;
    if (end == text || *end != ':')
        return false;
    *device |= strtoull(end + 1, &end, 10);
    return !*end || *end == '\n';
}

const struct key_namer key_names[KEY_NAMERS] = {
    { "device", "a probe with a device's number in dev", name_device, .origins = { { "*", "dev" } },
      .read = read_device },
    { "syscall", "a probe from syscalls or raw_syscalls that has the call's number; try probe",
      name_syscall, .origins = { { "raw_syscalls:*", "id" }, { "syscalls:*", "__syscall_nr" } },
      .read = read_syscall },
    { "error", "a probe with a result in ret or retval", name_error,
      .origins = { { "*retprobe:*", "retval" }, { "*", "ret" } }, .read = read_error },
};

void key_names_recorded(struct key_namer namers[KEY_NAMERS], const struct device_names *devices)
{
    memcpy(namers, key_names, sizeof(key_names));
    namers[0].context = devices;
    namers[0].read = NULL;
}
