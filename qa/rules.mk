# qa/unit/LAYER/NAME.c is a Check program, built as $(BUILD)/unit/LAYER-NAME.
# qa/tools/NAME.c and qa/bench/NAME.c are programs that tests and benchmarks run.
UNIT_LAYERS = $(notdir $(patsubst %/,%,$(wildcard qa/unit/*/)))

# Asked for now and not by configure, as Check may be installed after the first build.
CHECK_LIBS = $(shell $(PKG_CONFIG) --libs check)

define unit_rule
UNITS += $$(patsubst qa/unit/$(1)/%.c,$(BUILD)/unit/$(1)-%,$$(wildcard qa/unit/$(1)/*.c))
$(BUILD)/unit/$(1)-%: $(BUILD)/obj/qa/unit/$(1)/%.o $(BUILD)/obj/qa/unit/main.o $$(layer_$(1))
	@mkdir -p $$(@D)
	$$(LINK) -o $$@ $$^ $$(LIBS) $$(CHECK_LIBS)
endef
$(foreach layer,$(UNIT_LAYERS),$(eval $(call unit_rule,$(layer))))

# qa/fuzz/LAYER/NAME.c is a libFuzzer target, built as $(BUILD)/fuzzers/LAYER-NAME.
# It needs CC=clang and fuzzer-no-link in SANITIZE.
FUZZ_LAYERS = $(notdir $(patsubst %/,%,$(wildcard qa/fuzz/*/)))

define fuzz_rule
FUZZERS += $$(patsubst qa/fuzz/$(1)/%.c,$(BUILD)/fuzzers/$(1)-%,$$(wildcard qa/fuzz/$(1)/*.c))
$(BUILD)/fuzzers/$(1)-%: $(BUILD)/obj/qa/fuzz/$(1)/%.o $$(layer_$(1))
	@mkdir -p $$(@D)
	$$(LINK) -fsanitize=fuzzer -o $$@ $$^ $$(LIBS)
endef
$(foreach layer,$(FUZZ_LAYERS),$(eval $(call fuzz_rule,$(layer))))

TOOLS = $(patsubst qa/%.c,$(BUILD)/%,$(wildcard qa/tools/*.c qa/bench/*.c))
$(TOOLS): $(BUILD)/%: $(BUILD)/obj/qa/%.o $(layer_libpcp_event)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/unit/source-dynamic_user: | $(BUILD)/tools/marked

# qa/programs/NAME.* is a program to probe, built as users build theirs, and again stripped.
PROGRAMS = $(patsubst qa/%,$(BUILD)/%,$(basename $(wildcard qa/programs/*)))
$(BUILD)/programs/%: qa/programs/%.c | $(BUILD)/programs
	gcc -O2 -fomit-frame-pointer -D_GNU_SOURCE -fexceptions -pthread -rdynamic -Wl,-rpath,'$$ORIGIN/../lib' -o $@ $<
$(BUILD)/programs/%: qa/programs/%.cc | $(BUILD)/programs
	g++ -O2 -rdynamic -o $@ $<
$(BUILD)/programs/%: qa/programs/%.rs | $(BUILD)/programs
	MAKEFLAGS= rustc -O -o $@ $<
$(BUILD)/programs/%: qa/programs/%.go | $(BUILD)/programs
	GOCACHE=$(abspath $(BUILD))/go-cache go build -o $@ $<
# Some are built in other ways too: with DWARF, without optimisation, or by another compiler.
VARIANTS = $(foreach name,c cc rs,$(foreach level,0 2,$(BUILD)/programs/typed_$(name)-g$(level))) \
    $(BUILD)/programs/typed_cc-clang $(BUILD)/programs/callers-g2 $(BUILD)/programs/callers-pointers
$(BUILD)/programs/typed_c-g%: qa/programs/typed_c.c | $(BUILD)/programs
	gcc -g -O$* -o $@ $<
$(BUILD)/programs/callers-g2: qa/programs/callers.c | $(BUILD)/programs
	gcc -g -O2 -pthread -o $@ $<
$(BUILD)/programs/callers-pointers: qa/programs/callers.c | $(BUILD)/programs
	gcc -O0 -fno-omit-frame-pointer -pthread -o $@ $<
$(BUILD)/programs/typed_cc-g%: qa/programs/typed_cc.cc | $(BUILD)/programs
	g++ -g -O$* -o $@ $<
$(BUILD)/programs/typed_cc-clang: qa/programs/typed_cc.cc | $(BUILD)/programs
	clang++ -g -O2 -std=c++17 -fstandalone-debug -o $@ $<
$(BUILD)/programs/typed_rs-g%: qa/programs/typed_rs.rs | $(BUILD)/programs
	MAKEFLAGS= rustc -g -C opt-level=$* -o $@ $<
$(BUILD)/programs/%-stripped: $(BUILD)/programs/%
	strip -o $@ $<
$(BUILD)/programs/own_zlib.so: qa/programs/loads.c | $(BUILD)/programs
	gcc -O2 -DLIBRARY -shared -fPIC -o $@ $<
$(BUILD)/programs:
	mkdir -p $@
programs: $(VARIANTS) $(PROGRAMS) $(PROGRAMS:=-stripped) $(BUILD)/programs/own_zlib.so

.PHONY: programs units fuzzers tools source-flags check bench
units: $(UNITS)
tools: $(TOOLS)
fuzzers: $(FUZZERS)

# For clang-tidy.
source-flags:
	@printf '%s\n' $(SOURCE_FLAGS)

check:
	BUILD=$(BUILD) qa/run

bench: all tools
	BUILD=$(BUILD) qa/bench/run

$(BUILD)/bench/pages: $(layer_source)
