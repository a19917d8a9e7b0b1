# A libFuzzer program for each tests/fuzz/fuzz_NAME.c. They and the code under them are built apart,
# with coverage and sanitizers. Seeds are generated: a seeds_*.mk says how to fill $(SEEDS)/NAME.
FUZZED := $(BUILD)/fuzzed
SEEDS := $(FUZZED)/seeds
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
FUZZED_OBJECTS := $(patsubst %.c,$(FUZZED)/%.o,$(SOURCES) $(wildcard tests/fuzz/support/*.c))
FUZZ_FLAGS = -timeout=10 -rss_limit_mb=2048 -artifact_prefix=$(FUZZED)/finding-$*-

.PHONY: fuzz run-fuzz test-properties

fuzz:
	@scripts/install-packages test
	@$(MAKE) $(SUBMAKE_FLAGS) run-fuzz

run-fuzz: $(FUZZERS:%=fuzz-%)

# What earlier runs found is kept, and the next run goes on from there.
fuzz-%: $(FUZZED)/fuzz_% $(SEEDS)/%
	@mkdir -p $(FUZZED)/corpus/$*
	$< $(FUZZ_FLAGS) -max_total_time=$(FUZZ_SECONDS) $(FUZZED)/corpus/$* $(SEEDS)/$* \
		> $(FUZZED)/$*.log 2>&1 || { tail -n 60 $(FUZZED)/$*.log; false; }
	@echo "$*: $$(tail -n 1 $(FUZZED)/$*.log)"

# The same programs as quick property tests: the seeds, then a fixed series of changes to them.
test-properties: $(FUZZERS:%=test-property-%)

test-property-%: $(FUZZED)/fuzz_% $(SEEDS)/%
	@rm -rf $(FUZZED)/scratch/$* && mkdir -p $(FUZZED)/scratch/$*
	@$< $(FUZZ_FLAGS) -seed=1 -runs=$(or $(PROPERTY_RUNS_$*),2000) $(FUZZED)/scratch/$* \
		$(SEEDS)/$* > $(FUZZED)/$*.log 2>&1 || { tail -n 60 $(FUZZED)/$*.log; false; }
	@echo "$*: $$(tail -n 1 $(FUZZED)/$*.log)"

# Unlike GCC, Clang warns of fields left out of an initializer within a designated one.
$(FUZZED)/%.o: %.c | $(SKELETON) $(PUSH_HEADERS)
	@mkdir -p $(@D)
	$(CLANG) $(HOST_FLAGS) -Wno-missing-field-initializers $(SANITIZE) \
		-fsanitize=fuzzer-no-link $(FUZZ_COMPILE_FLAGS) -MMD -MP -c -o $@ $<

$(FUZZED)/libfuzzed.a: $(FUZZED_OBJECTS) $(PROTO_OBJECTS)
	$(RM) $@
	@$(AR) rcs $@ $^

$(FUZZED)/fuzz_%: $(FUZZED)/tests/fuzz/fuzz_%.o $(FUZZED)/libfuzzed.a
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) $(FUZZ_LINK_FLAGS) -pthread -o $@ $^ $(LIBS)

include $(wildcard tests/fuzz/seeds_*.mk)
