# Everything is built under $(BUILD), and runs from there.  SANITIZE=address,undefined
# makes a checked build: give it a BUILD of its own.
BUILD ?= build
.DEFAULT_GOAL := all
.SECONDARY:
.DELETE_ON_ERROR:

ifneq ($(MAKECMDGOALS),clean)
include $(BUILD)/config.mk
endif

$(BUILD)/config.mk: configure.ac config.mk.in
	@mkdir -p $(BUILD)
	cd $(BUILD) && cp $(CURDIR)/configure.ac . && aclocal && autoconf && \
	    ./configure --quiet --srcdir=$(CURDIR) $(CONFIGURE_FLAGS)

# Builds for users empty this, so that a newer compiler's warning does not stop them.
WERROR ?= -Werror
WARNINGS = -Wall -Wextra $(WERROR) -Wmissing-prototypes -Wstrict-prototypes -Wshadow
# PCP's own directory has an ini.h that would hide inih's.
LIBRARY_FLAGS = $(filter-out -I/usr/include,$(patsubst %/pcp,%,$(LIBRARY_CFLAGS)))
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DKTRACE_VERSION='"$(VERSION)"' -Iinclude -Isrc -Iqa \
    -isystem $(BUILD)/bpf -isystem $(BUILD)/generated \
    $(patsubst -I%,-isystem %,$(LIBRARY_FLAGS)) $(CPPFLAGS)
CHECKED = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LINK = $(CC) $(CFLAGS) $(CHECKED) $(LDFLAGS) -pthread -Wl,--as-needed

objects = $(patsubst %.c,$(BUILD)/obj/%.o,\
    $(filter-out %.bpf.c,$(wildcard $(1)/*.c $(1)/*/*.c $(1)/*/*/*.c)))

$(BUILD)/obj/%.o: %.c $(BUILD)/config.mk
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(if $(filter src/%,$<),$(WARNINGS),-Wall) $(CFLAGS) $(CHECKED) \
	    -fPIC -fno-semantic-interposition -MMD -MP -MT '$$(BUILD)/obj/$*.o' -c -o $@ $<

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# The layers, lowest first.  Each may use those before it; docs/design.md says what each is for.
LAYERS = base spec schema engine recorder symbols source service import export client web pmktrace
layer_libpcp_event = $(BUILD)/lib/libpcp_event.so
below := $(layer_libpcp_event)
define layer_rule
below := $(BUILD)/obj/$(1).a $$(below)
layer_$(1) := $$(below)
$(BUILD)/obj/$(1).a: $$(call objects,src/$(1))
endef
$(foreach layer,$(LAYERS),$(eval $(call layer_rule,$(layer))))
layer_importing = $(call objects,src/pmktrace-import) $(layer_client)
layer_pmda = $(BUILD)/obj/pmda.a $(layer_service)
LIBS = -Wl,-rpath,'$$ORIGIN/../lib' $(TRACE_LIBS) $(PROBE_LIBS) $(INIH_LIBS) $(IMPORT_LIBS) $(HTTP_LIBS) \
    -lcap $(PCP_LIBS) -lm

$(BUILD)/obj/pmda.a: $(call objects,src/pmdas/trace)
$(BUILD)/obj/%.a:
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/lib/libpcp_event.so.1: $(call objects,src/libpcp_event) src/libpcp_event/exports
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F) -Wl,--version-script=src/libpcp_event/exports \
	    -o $@ $(filter %.o,$^) $(PCP_LIBS) -lzstd -ldl
$(BUILD)/lib/libpcp_event.so: $(BUILD)/lib/libpcp_event.so.1
	ln -sf $(<F) $@

$(BUILD)/bin/pmktrace: $(layer_pmktrace)
$(BUILD)/bin/pmktrace-import: $(layer_importing)
$(BUILD)/bin/pmdaktrace: $(layer_pmda)
$(BUILD)/bin/%:
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

.PHONY: all clean
all: $(BUILD)/bin/pmktrace $(BUILD)/bin/pmktrace-import $(BUILD)/bin/pmdaktrace

clean:
	rm -rf $(BUILD)

# The rows { "name", "text" } of the files of pmktrace web's page, and of a flame graph.
FLAME_FILES = $(wildcard src/export/profile/page/*)
$(BUILD)/generated/flame_files.h: $(FLAME_FILES)
$(BUILD)/generated/page_files.h: $(wildcard src/web/page/*) src/web/page $(FLAME_FILES)
$(BUILD)/generated/%_files.h:
	@mkdir -p $(@D)
	for file in $(filter-out %/page,$^); do echo "{ \"$${file##*/}\"," && \
	    od -An -v -tx1 $$file | sed 's/ /\\x/g; s/.*/"&"/' && echo '},'; done >$@
$(BUILD)/obj/src/web/server.o source-flags: $(BUILD)/generated/page_files.h
$(BUILD)/obj/src/export/profile/html.o source-flags: $(BUILD)/generated/flame_files.h

include bpf.mk
include install.mk
include qa/rules.mk
