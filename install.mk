# Installs where the machine's PCP keeps such things.  DESTDIR stages the files elsewhere.
PCP_CONF ?= $(PCP_DIR)/etc/pcp.conf
-include $(PCP_CONF)

AGENT_DIR = $(PCP_PMDAS_DIR)/ktrace
AGENT_CONFIG = $(PCP_SYSCONF_DIR)/ktrace/ktrace.conf
SHIPPED_CONFIG = src/pmdas/trace/ktrace.conf
VIEW_DIR = $(PCP_VAR_DIR)/config/pmchart
VIEWS = $(wildcard views/*)
HEADERS = $(wildcard include/pcp/*.h)
EXAMPLE_DIR = $(PCP_DEMOS_DIR)/ktrace
PKG_CONFIG_FILE = $(PCP_LIB_DIR)/pkgconfig/libpcp_event.pc
COMPLETION = $(dir $(PCP_SHARE_DIR))bash-completion/completions/pmktrace
MAN_PAGES = $(wildcard man/*.[1-8])
man_path = $(PCP_MAN_DIR)/man$(subst .,,$(suffix $(1)))/$(notdir $(1))

# Linked again, to find the library where it is installed and not beside the program.
# Distributions forbid a run path that the loader searches anyway.
comma = ,
RUN_PATH = $(addprefix -Wl$(comma)-rpath$(comma),$(filter-out /usr/lib /usr/lib64,$(PCP_LIB_DIR)))
$(BUILD)/install/pmktrace: $(layer_pmktrace)
$(BUILD)/install/pmdaktrace: $(layer_pmda)
$(BUILD)/install/pmktrace-import: $(layer_importing)
$(BUILD)/install/pmktrace $(BUILD)/install/pmktrace-import $(BUILD)/install/pmdaktrace:
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(RUN_PATH) $(filter-out -Wl$(comma)-rpath%,$(LIBS))

# A file for each child of "trace", as the subtree is shared with PCP's own trace agent.
$(BUILD)/install/names/domain.h: $(BUILD)/bin/pmdaktrace
	rm -rf $(@D) && mkdir -p $(@D)
	$< --pmns >$(@D)/list
	cd $(@D) && awk '{ printf "trace {\n    %s %s\n}\n", $$1, $$2 >("pmns.trace." $$1) } \
	    NR == 1 { printf "#define KTRACE %d\n", $$2 >"domain.h" }' list

.PHONY: install uninstall
install: all $(addprefix $(BUILD)/install/,pmktrace pmktrace-import pmdaktrace names/domain.h) $(PCP_CONF)
	install -D -m 755 -t "$(DESTDIR)$(PCP_LIB_DIR)" $(BUILD)/lib/libpcp_event.so.1
	ln -sf libpcp_event.so.1 "$(DESTDIR)$(PCP_LIB_DIR)/libpcp_event.so"
	install -D -m 644 -t "$(DESTDIR)$(PCP_INC_DIR)" $(HEADERS)
	sed 's|@LIB_DIR@|$(PCP_LIB_DIR)|; s|@INCLUDE_DIR@|$(PCP_INC_DIR:/pcp=)|; s|@VERSION@|$(VERSION)|' \
	    packaging/libpcp_event.pc.in >$(BUILD)/install/libpcp_event.pc
	install -D -m 644 $(BUILD)/install/libpcp_event.pc "$(DESTDIR)$(PKG_CONFIG_FILE)"
	install -D -m 644 packaging/pmktrace.bash "$(DESTDIR)$(COMPLETION)"
	install -D -m 644 -t "$(DESTDIR)$(EXAMPLE_DIR)" examples/*.*
	install -D -m 755 -t "$(DESTDIR)$(PCP_BIN_DIR)" $(BUILD)/install/pmktrace
	install -D -m 755 -t "$(DESTDIR)$(PCP_BINADM_DIR)" $(BUILD)/install/pmktrace-import
	install -D -m 755 -t "$(DESTDIR)$(AGENT_DIR)" $(BUILD)/install/pmdaktrace \
	    src/pmdas/trace/Install src/pmdas/trace/Remove
	rm -f "$(DESTDIR)$(AGENT_DIR)"/pmns.trace.*
	install -m 644 -t "$(DESTDIR)$(AGENT_DIR)" $(BUILD)/install/names/domain.h \
	    $(BUILD)/install/names/pmns.trace.* $(addprefix src/pmdas/trace/,snapshot.pmie setup.sh ktrace.cil)
	[ -e "$(DESTDIR)$(AGENT_CONFIG)" ] || install -D -m 644 $(SHIPPED_CONFIG) "$(DESTDIR)$(AGENT_CONFIG)"
	install -m 644 -t "$(DESTDIR)$(AGENT_DIR)" src/pmdas/trace/pmlogger.config
	sed "s|@AGENT_DIR@|$(AGENT_DIR)|" src/pmdas/trace/pmlogger.control >$(BUILD)/install/pmlogger.control
	install -m 644 -t "$(DESTDIR)$(AGENT_DIR)" $(BUILD)/install/pmlogger.control
	install -D -m 644 -t "$(DESTDIR)$(VIEW_DIR)" $(VIEWS)
	$(foreach page,$(MAN_PAGES),install -D -m 644 $(page) "$(DESTDIR)$(call man_path,$(page))" &&) true
	[ -n "$(DESTDIR)" ] || ldconfig

# Keeps an edited configuration file, and the agent's state, which archives depend on.
uninstall: $(PCP_CONF)
	@! grep -qs '^ktrace[[:space:]]' "$(DESTDIR)$(PCP_PMCDCONF_PATH)" || \
	    { echo "pmcd still runs the agent; first: cd $(AGENT_DIR) && ./Remove" >&2; exit 1; }
	rm -f $(foreach file,$(PCP_LIB_DIR)/libpcp_event.so $(PCP_LIB_DIR)/libpcp_event.so.1 \
	    $(HEADERS:include/pcp/%=$(PCP_INC_DIR)/%) $(PCP_BIN_DIR)/pmktrace $(PKG_CONFIG_FILE) $(COMPLETION) \
	    $(PCP_BINADM_DIR)/pmktrace-import $(VIEWS:views/%=$(VIEW_DIR)/%) \
	    $(foreach page,$(MAN_PAGES),$(call man_path,$(page))),"$(DESTDIR)$(file)")
	rm -rf "$(DESTDIR)$(AGENT_DIR)" "$(DESTDIR)$(EXAMPLE_DIR)"
	! cmp -s $(SHIPPED_CONFIG) "$(DESTDIR)$(AGENT_CONFIG)" || rm "$(DESTDIR)$(AGENT_CONFIG)"
	rmdir "$(DESTDIR)$(dir $(AGENT_CONFIG))" 2>/dev/null || true
	[ -n "$(DESTDIR)" ] || ldconfig
