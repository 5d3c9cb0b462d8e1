#include "schema/key_names.h"

#include "base/array.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MINOR_BITS = 20, ERRNO_MAX = 4095 }; /* as inside the kernel */

static bool copy_name(const char *name, char text[KEY_NAME_SIZE])
{
    return name && snprintf(text, KEY_NAME_SIZE, "%s", name) < KEY_NAME_SIZE;
}

static bool name_syscall(const void *context, uint64_t number, char text[KEY_NAME_SIZE])
{
    static const struct {
        uint64_t number;
        const char *name;
    } calls[] = {
#include "syscall_names.h"
    };

    (void)context;
    for (size_t i = 0; i < ARRAY_COUNT(calls); i++)
        if (calls[i].number == number)
            return copy_name(calls[i].name, text);
    return false;
}

static bool name_error(const void *context, uint64_t result, char text[KEY_NAME_SIZE])
{
    (void)context;
    return result && -result <= ERRNO_MAX && copy_name(strerrorname_np((int)-result), text);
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

const struct key_namer key_names[KEY_NAMERS] = {
    { "device", "a probe with a device's number in dev", name_device,
      .origins = { { "*", "dev" } } },
    { "syscall", "a probe from syscalls or raw_syscalls that has the call's number; try probe",
      name_syscall, .origins = { { "raw_syscalls:*", "id" }, { "syscalls:*", "__syscall_nr" } } },
    { "error", "a probe with a result in ret or retval", name_error,
      .origins = { { "*retprobe:*", "retval" }, { "*", "ret" } } },
};

void key_names_recorded(struct key_namer namers[KEY_NAMERS], const struct device_names *devices)
{
    memcpy(namers, key_names, sizeof(key_names));
    namers[0].context = devices;
}
