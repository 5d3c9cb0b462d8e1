# qa/unit/LAYER/NAME.c is a Check program, built as $(BUILD)/unit/LAYER-NAME.
# qa/tools/NAME.c and qa/bench/NAME.c are programs that tests and benchmarks run.
UNIT_LAYERS = $(notdir $(patsubst %/,%,$(wildcard qa/unit/*/)))

define unit_rule
UNITS += $$(patsubst qa/unit/$(1)/%.c,$(BUILD)/unit/$(1)-%,$$(wildcard qa/unit/$(1)/*.c))
$(BUILD)/unit/$(1)-%: $(BUILD)/obj/qa/unit/$(1)/%.o $(BUILD)/obj/qa/unit/main.o $$(layer_$(1))
	@mkdir -p $$(@D)
	$$(LINK) -o $$@ $$^ $$(LIBS) $$(CHECK_LIBS)
endef
$(foreach layer,$(UNIT_LAYERS),$(eval $(call unit_rule,$(layer))))

TOOLS = $(patsubst qa/%.c,$(BUILD)/%,$(wildcard qa/tools/*.c qa/bench/*.c))
$(TOOLS): $(BUILD)/%: $(BUILD)/obj/qa/%.o $(layer_libpcp_event)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

.PHONY: units tools
units: $(UNITS)
tools: $(TOOLS)
