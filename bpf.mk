# src/DIR/NAME.bpf.c is a BPF program.  src/DIR/NAME.c embeds it, as struct NAME_bpf, by including
# "DIR/NAME.skel.h".  src/source/kernel.bpf.h declares the few kernel types that programs read, with
# preserve_access_index, so the build needs no kernel headers and no BTF.
BPF_SOURCES = $(wildcard src/*/*/*.bpf.c src/*/*/*/*.bpf.c)
SKELETONS = $(patsubst src/%.bpf.c,$(BUILD)/bpf/%.skel.h,$(BPF_SOURCES))

# libbpf has the kernel's names for architectures, and the compiler has others.
BPF_TRIPLET := $(shell $(CC) -dumpmachine)
BPF_ARCH := $(shell echo $(BPF_TRIPLET) | sed -E 's/-.*//; s/^(x86_64|i.86)$$/x86/; s/^arm.*/arm/; \
    s/^aarch64.*/arm64/; s/^(powerpc|ppc).*/powerpc/; s/^(s390|riscv|mips|loongarch|sparc).*/\1/')
# Debian keeps asm/ in a directory for each architecture, which the BPF target does not search.
BPF_SYSROOT := $(shell $(CC) -print-sysroot 2>/dev/null)
BPF_INCLUDE := $(BPF_SYSROOT)/usr/include/$(shell $(CC) -print-multiarch 2>/dev/null)
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall $(WERROR) -D__TARGET_ARCH_$(BPF_ARCH) -Isrc \
    $(LIBRARY_FLAGS) $(BPF_SYSROOT:%=--sysroot=%) -idirafter $(BPF_INCLUDE)

$(BUILD)/obj/src/%.bpf.o: src/%.bpf.c $(BUILD)/config.mk
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/bpf/%.skel.h: $(BUILD)/obj/src/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(BUILD)/bpf/$*.o $<
	{ echo "// NOLINTBEGIN" && $(BPFTOOL) gen skeleton $(BUILD)/bpf/$*.o name $(notdir $*)_bpf && \
	    echo "// NOLINTEND"; } >$@

$(patsubst %.bpf.c,$(BUILD)/obj/%.o,$(BPF_SOURCES)): $(BUILD)/obj/src/%.o: $(BUILD)/bpf/%.skel.h

# clang-tidy reads the skeletons too.
source-flags: $(SKELETONS)
