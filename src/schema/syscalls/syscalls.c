#include "schema/syscalls/syscalls.h"

#include "base/array.h"
#include "schema/syscalls/tables.h"

#include <assert.h>
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define CALLS_MAX 512
#define ARM_OWN_FIRST 0xf0000 /* arm has a few calls far above the rest */
#define ARM_OWN_COUNT 8
#define SLOTS (SYSCALL_NUMBERS + ARM_OWN_COUNT)

/* These are written once, from the tables. */
static struct syscall calls[CALLS_MAX];
static const struct syscall *in_probe_order[CALLS_MAX];
static pthread_once_t calls_once = PTHREAD_ONCE_INIT;
static struct numbering {
    uint16_t call_in[SLOTS];     /* a call's index plus 1, or 0 */
    uint16_t slot_of[CALLS_MAX]; /* a slot plus 1, or 0 */
} numberings[SYSCALL_ABIS];
static pthread_once_t numberings_once = PTHREAD_ONCE_INIT;

static int compare_probes(const void *left, const void *right)
{
    return strcmp((*(const struct syscall *const *)left)->probe,
                  (*(const struct syscall *const *)right)->probe);
}

static void read_calls(void)
{
    assert(syscall_signature_count <= CALLS_MAX);
    for (size_t i = 0; i < syscall_signature_count; i++) {
        syscall_signature_parse(syscall_signatures[i], &calls[i]);
        calls[i].index = (uint16_t)i;
        in_probe_order[i] = &calls[i];
    }
    qsort((void *)in_probe_order, syscall_signature_count, sizeof(void *), compare_probes);
}

size_t syscall_count(void)
{
    return syscall_signature_count;
}

const struct syscall *syscall_at(size_t index)
{
    pthread_once(&calls_once, read_calls);
    return index < syscall_count() ? &calls[index] : NULL;
}

static bool name_is_before(const void *name, size_t index)
{
    return strcmp(calls[index].name, name) < 0;
}

const struct syscall *syscall_by_name(const char *name)
{
    pthread_once(&calls_once, read_calls);
    const struct syscall *call = syscall_at(bisect(0, syscall_count(), name_is_before, name));

    return call && strcmp(call->name, name) == 0 ? call : NULL;
}

static bool probe_is_before(const void *probe, size_t index)
{
    return strcmp(in_probe_order[index]->probe, probe) < 0;
}

const struct syscall *syscall_by_probe(const char *probe)
{
    pthread_once(&calls_once, read_calls);
    const struct syscall *call = in_probe_order[bisect(0, syscall_count(), probe_is_before, probe)];

    return call && strcmp(call->probe, probe) == 0 ? call : NULL;
}

const struct syscall *syscall_unknown(void)
{
    return syscall_by_name("unknown");
}

/* Returns SLOTS for a number that can have none. */
static size_t slot_of_number(int64_t nr)
{
    if (nr >= ARM_OWN_FIRST && nr < ARM_OWN_FIRST + ARM_OWN_COUNT)
        return (size_t)(SYSCALL_NUMBERS + nr - ARM_OWN_FIRST);
    return nr >= 0 && nr < SYSCALL_NUMBERS ? (size_t)nr : SLOTS;
}

static int number_in_slot(size_t slot)
{
    return (int)(slot < SYSCALL_NUMBERS ? slot : slot - SYSCALL_NUMBERS + ARM_OWN_FIRST);
}

static void read_numbers(struct numbering *numbering, const char *list)
{
    char word[SYSCALL_NAME_SIZE];
    long nr = 0;

    while (*list) {
        size_t length = strcspn(list, " ");

        *(char *)mempcpy(word, list, length) = '\0';
        list += length + (list[length] == ' ');
        if (isdigit((unsigned char)word[0])) {
            nr = strtol(word, NULL, 10);
            continue;
        }
        const struct syscall *call = syscall_by_name(word);
        size_t slot = slot_of_number(nr++);
        assert(call && slot < SLOTS);
        if (numbering->slot_of[call->index])
            numbering->call_in[numbering->slot_of[call->index] - 1] = 0;
        numbering->call_in[slot] = call->index + 1;
        numbering->slot_of[call->index] = (uint16_t)(slot + 1);
    }
}

static void read_numberings(void)
{
    for (size_t abi = 0; abi < SYSCALL_ABIS; abi++)
        for (size_t i = 0; i < ABI_LISTS_MAX && syscall_abi_rows[abi].numbers[i]; i++)
            read_numbers(&numberings[abi], syscall_abi_rows[abi].numbers[i]);
}

static bool has_narrow_registers(enum syscall_abi abi)
{
    return abi == SYSCALL_ABI_I386 || abi == SYSCALL_ABI_ARM;
}

/* Ours is x86-64's order.  s390 has the stack before the flags, and the rest the TLS before the
 * child's id. */
static void reorder_clone(struct syscall_binding *binding)
{
    size_t first = binding->abi == SYSCALL_ABI_S390X ? 0 : 3;

    if (binding->abi == SYSCALL_ABI_X86_64 || binding->abi == SYSCALL_ABI_X32)
        return;
    binding->low[first]++;
    binding->low[first + 1]--;
}

bool syscall_bind(enum syscall_abi abi, const struct syscall *call, struct syscall_binding *binding)
{
    uint8_t next = 0;

    pthread_once(&numberings_once, read_numberings);
    if (abi >= SYSCALL_ABIS || !numberings[abi].slot_of[call->index])
        return false;
    *binding = (struct syscall_binding){
        .call = call, .abi = abi, .nr = number_in_slot(numberings[abi].slot_of[call->index] - 1U)
    };
    memset(binding->high, SYSCALL_NONE, sizeof(binding->high));
    for (size_t i = 0; i < call->nargs; i++) {
        bool split = call->args[i].is_wide && has_narrow_registers(abi);

        if (split && abi == SYSCALL_ABI_ARM)
            next += next % 2; /* a pair starts at an even register */
        binding->low[i] = next++;
        if (split)
            binding->high[i] = next++;
    }
    if (strcmp(call->name, "clone") == 0)
        reorder_clone(binding);
    return true;
}

bool syscall_by_number(enum syscall_abi abi, int64_t nr, struct syscall_binding *binding)
{
    size_t slot = slot_of_number(nr);

    pthread_once(&numberings_once, read_numberings);
    if (abi >= SYSCALL_ABIS || slot == SLOTS || !numberings[abi].call_in[slot])
        return false;
    return syscall_bind(abi, &calls[numberings[abi].call_in[slot] - 1], binding);
}

void syscall_arrange(const struct syscall_binding *binding, const uint64_t registers[SYSCALL_ARGS],
                     uint64_t args[SYSCALL_ARGS])
{
    for (size_t i = 0; i < binding->call->nargs; i++) {
        const struct syscall_arg *arg = &binding->call->args[i];
        uint64_t value = registers[binding->low[i]];
        unsigned unused = 64 - 8 * arg->width;

        if (binding->high[i] != SYSCALL_NONE)
            value = (uint32_t)value | registers[binding->high[i]] << 32;
        else if (has_narrow_registers(binding->abi) && unused < 32)
            unused = 32;
        value <<= unused;
        args[i] = arg->is_signed ? (uint64_t)((int64_t)value >> unused) : value >> unused;
    }
}

void syscall_name(uint16_t call, char name[SYSCALL_NAME_SIZE])
{
    const struct syscall *known = syscall_at(call);

    if (known)
        memcpy(name, known->name, SYSCALL_NAME_SIZE);
    else
        snprintf(name, SYSCALL_NAME_SIZE, "syscall_%d", call & ~SYSCALL_UNKNOWN);
}

enum syscall_abi syscall_native_abi(void)
{
#if defined(__x86_64__)
    return SYSCALL_ABI_X86_64;
#elif defined(__i386__)
    return SYSCALL_ABI_I386;
#elif defined(__aarch64__)
    return SYSCALL_ABI_ARM64;
#elif defined(__arm__)
    return SYSCALL_ABI_ARM;
#elif defined(__riscv) && __riscv_xlen == 64
    return SYSCALL_ABI_GENERIC;
#elif defined(__powerpc64__)
    return SYSCALL_ABI_PPC64;
#elif defined(__s390x__)
    return SYSCALL_ABI_S390X;
#else
    return SYSCALL_ABIS;
#endif
}

enum syscall_abi syscall_compat_abi(enum syscall_abi native)
{
    if (native == SYSCALL_ABI_X86_64)
        return SYSCALL_ABI_I386;
    return native == SYSCALL_ABI_ARM64 ? SYSCALL_ABI_ARM : SYSCALL_ABIS;
}

const char *syscall_abi_name(enum syscall_abi abi)
{
    return abi < SYSCALL_ABIS ? syscall_abi_rows[abi].name : "unknown";
}

enum syscall_abi syscall_abi_by_name(const char *name)
{
    static const struct {
        const char *name;
        enum syscall_abi abi;
    } others[] = {
        { "i586", SYSCALL_ABI_I386 },     { "i686", SYSCALL_ABI_I386 },
        { "arm64", SYSCALL_ABI_ARM64 },   { "armv6l", SYSCALL_ABI_ARM },
        { "armv7l", SYSCALL_ABI_ARM },    { "armv8l", SYSCALL_ABI_ARM },
        { "ppc64le", SYSCALL_ABI_PPC64 },
    };

    for (enum syscall_abi abi = 0; abi < SYSCALL_ABIS; abi++)
        if (strcmp(syscall_abi_rows[abi].name, name) == 0)
            return abi;
    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        if (strcmp(others[i].name, name) == 0)
            return others[i].abi;
    return SYSCALL_ABIS;
}
