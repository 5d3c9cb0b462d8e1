#include "symbols/code/program.h"

#include "base/array.h"
#include "symbols/code/linkage.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#define PLT_ENTRY_MAX 24

struct program {
    struct elf_file *file;
    int machine;
    struct decoder *decoder;
    struct linkage *linkage; /* NULL until it is needed */
};

struct program *program_new(struct elf_file *file)
{
    struct program *program = calloc(1, sizeof(*program));
    GElf_Ehdr header;

    if (!program || !gelf_getehdr(elf_file_elf(file), &header) ||
        !(program->decoder = decoder_new(header.e_machine))) {
        free(program);
        return NULL;
    }
    program->file = file;
    program->machine = header.e_machine;
    return program;
}

void program_free(struct program *program)
{
    if (!program)
        return;
    linkage_free(program->linkage);
    decoder_free(program->decoder);
    free(program);
}

/* Not through the file's mapping, in which the kernel puts the breakpoints of other probes. */
static bool read_bytes(const struct program *program, uint64_t address, void *out, size_t size)
{
    uint64_t offset;

    return elf_file_offset_of(program->file, address, &offset) &&
           pread(elf_file_fd(program->file), out, size, (off_t)offset) == (ssize_t)size;
}

/* On x86-64 a jump ends in its distance, of one byte or of four. */
bool program_may_restart(const struct program *program, struct extent extent)
{
    size_t size = extent.end - extent.start;

    if (program->machine != EM_X86_64)
        return true;
    uint8_t *bytes = size <= PROGRAM_FUNCTION_MAX ? malloc(size) : NULL;
    bool is_read = bytes && read_bytes(program, extent.start, bytes, size), found = false;
    for (size_t end = 1; is_read && end <= size && !found; end++) {
        int32_t distance = -(int32_t)end;

        found = (int8_t)bytes[end - 1] == distance ||
                (end > sizeof(distance) &&
                 memcmp(bytes + end - sizeof(distance), &distance, sizeof(distance)) == 0);
    }
    free(bytes);
    return found;
}

bool program_read_pointer(const struct program *program, uint64_t address, uint64_t *pointer)
{
    return read_bytes(program, address, pointer, sizeof(*pointer));
}

bool program_extent(struct program *program, uint64_t address, struct extent *out)
{
    const struct elf_symbol *symbol = elf_file_function_at(program->file, address);
    uint64_t size;

    if (symbol && address - symbol->address < symbol->size) {
        out->start = symbol->address;
        size = symbol->size;
    } else if (!elf_file_extent_at(program->file, address, &out->start, &size)) {
        return false;
    }
    out->end = out->start + size;
    return true;
}

const char *program_name_at(const struct program *program, uint64_t address)
{
    const struct elf_symbol *symbol = elf_file_function_at(program->file, address);

    return symbol ? symbol->name : "";
}

bool program_is_go(struct program *program, uint64_t address)
{
    return elf_file_is_go(program->file, address);
}

static int by_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key, its = ((const struct instruction *)item)->address;

    return (address > its) - (address < its);
}

const struct instruction *body_find(const struct body *body, uint64_t address)
{
    if (!body->count)
        return NULL;
    return bsearch(&address, body->instructions, body->count, sizeof(struct instruction),
                   by_address);
}

/* glibc jumps over a lock prefix when a program has one thread. */
static bool jumps_land_well(const struct body *body)
{
    for (size_t i = 0; i < body->count; i++) {
        const struct instruction *jump = &body->instructions[i];
        if ((jump->flow != FLOW_JUMP && jump->flow != FLOW_BRANCH) ||
            jump->target < body->extent.start || jump->target >= body->extent.end ||
            body_find(body, jump->target))
            continue;
        const struct instruction *prefixed = body_find(body, jump->target - 1);
        if (!prefixed || !prefixed->is_unprobeable)
            return false;
    }
    return true;
}

bool program_decode(struct program *program, struct extent extent, size_t most, struct body *out)
{
    size_t size = extent.end - extent.start, at = 0;
    uint8_t *bytes = size && size <= PROGRAM_FUNCTION_MAX ? malloc(size) : NULL;
    bool sound = bytes && read_bytes(program, extent.start, bytes, size);

    *out = (struct body){ .extent = extent };
    while (sound && at < size && out->count < most) {
        struct instruction *more = grow(out->instructions, out->count, sizeof(*more));
        if (more)
            out->instructions = more;
        sound = more && decoder_next(program->decoder, bytes + at, size - at, extent.start + at,
                                     &more[out->count]);
        if (sound)
            at += more[out->count++].size;
    }
    free(bytes);
    return sound && (at < size || jumps_land_well(out));
}

bool program_frame_rule(struct program *program, uint64_t address, struct frame_rule *out)
{
    bool is_x86 = program->machine == EM_X86_64;
    unsigned sp = is_x86 ? 7 : 31, fp = is_x86 ? 6 : 29; /* DWARF's numbers */
    Dwarf_CFI *frames = elf_file_cfi(program->file);
    Dwarf_Frame *frame;
    Dwarf_Op *rule;
    size_t count;

    if (!frames || dwarf_cfi_addrframe(frames, address, &frame) != 0)
        return false;
    bool simple = dwarf_frame_cfa(frame, &rule, &count) == 0 && count == 1 &&
                  rule->atom == DW_OP_bregx && (rule->number == sp || rule->number == fp);
    if (simple)
        *out = (struct frame_rule){ rule->number == sp ? STACK_BASE_SP : STACK_BASE_FP,
                                    (int64_t)rule->number2 };
    free(frame);
    return simple;
}

bool program_has_frame(struct program *program, uint64_t address)
{
    struct frame_rule rule;

    return program_frame_rule(program, address, &rule) &&
           (rule.base == STACK_BASE_FP || rule.offset > (program->machine == EM_X86_64 ? 8 : 0));
}

static const struct linkage *linkage_of(struct program *program)
{
    if (!program->linkage)
        program->linkage = linkage_new(elf_file_elf(program->file));
    return program->linkage;
}

/* The pointer that a stub in the procedure linkage table jumps through, or 0. */
static uint64_t stub_pointer(struct program *program, uint64_t address)
{
    struct body stub;
    uint64_t pointer = 0;

    program_decode(program, (struct extent){ address, address + PLT_ENTRY_MAX }, 2, &stub);
    size_t first = stub.count && stub.instructions->flow == FLOW_PADDING;
    if (first < stub.count && stub.instructions[first].flow == FLOW_INDIRECT_JUMP)
        pointer = stub.instructions[first].target;
    free(stub.instructions);
    return pointer;
}

bool program_import(struct program *program, const struct instruction *instruction,
                    struct import *out)
{
    uint64_t pointer = instruction->flow >= FLOW_INDIRECT_JUMP
                           ? instruction->target
                           : stub_pointer(program, instruction->target);

    return pointer && linkage_of(program) &&
           linkage_find(program->linkage, pointer, &out->name, &out->address);
}

bool program_is_harmless(struct program *program, const struct import *import)
{
    static const char *const names[] = {
        "memcpy",
        "memmove",
        "memset",
        "memcmp",
        "memchr",
        "strlen",
        "strnlen",
        "strcmp",
        "strncmp",
        "strchr",
        "strrchr",
        "strcpy",
        "strdup",
        "malloc",
        "calloc",
        "realloc",
        "free",
        "_ZdlPv",
        "_ZdlPvm",
        "_ZdaPv",
        "pthread_mutex_unlock",
        "abort",
        "__assert_fail",
        "__stack_chk_fail",
        "__errno_location",
    };

    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (strcmp(import->name, names[i]) == 0)
            return true;
    /* The C library's own indirect functions are string routines. */
    return !*import->name && linkage_is_c_library(linkage_of(program));
}

/* All that ends, copies, walks or swaps a stack, or loads code that might. */
static bool is_unruly_import(const char *name)
{
    static const char *const parts[] = {
        "jmp",          "context",   "_Unwind", "__cxa_throw", "pthread_cancel",
        "pthread_exit", "thrd_exit", "clone",   "vfork",       "dlopen",
        "dlmopen",      "dlsym",     "dlvsym",  "backtrace",   "sigaltstack",
    };

    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

bool program_is_plain(struct program *program)
{
    return linkage_of(program) && linkage_is_c_program(program->linkage) &&
           !linkage_imports(program->linkage, is_unruly_import);
}
