# Native programs as they are found in the field. Only the end-to-end tests need their toolchains.
NATIVE := $(WORKLOADS)/native
NATIVE_COMMON := tests/workloads/c/commands.c $(WORKLOAD_HEADERS)

# NAME-WAY is NAME.c built with WAY_FLAGS_WAY, by musl's compiler if WAY says so.
WAY_FLAGS_bfd := -fuse-ld=bfd -Wl,-z,lazy
WAY_FLAGS_gold := -fuse-ld=gold -Wl,-z,lazy
WAY_FLAGS_lld := -fuse-ld=lld -Wl,-z,lazy
WAY_FLAGS_mold := -fuse-ld=mold -Wl,-z,lazy
WAY_FLAGS_bfd-ibt := $(WAY_FLAGS_bfd) -fcf-protection -Wl,-z,ibtplt
# lld warns of each start-up file that was built without branch tracking, which does no harm.
WAY_FLAGS_lld-ibt := $(WAY_FLAGS_lld) -fcf-protection -Wl,-z,force-ibt
WAY_FLAGS_now := -Wl,-z,now
WAY_FLAGS_no-pie := -fno-pie -no-pie
WAY_FLAGS_static := -static
WAY_FLAGS_static-pie := -static-pie
WAY_FLAGS_musl-static := -static
WAY_FLAGS_no-tables := -fno-asynchronous-unwind-tables
WAY_FLAGS_no-tables-no-pie := $(WAY_FLAGS_no-tables) $(WAY_FLAGS_no-pie)
WAY_FLAGS_no-build-id := -Wl,--build-id=none
WAY_CC = $(if $(findstring musl,$*),musl-gcc,$(CC)) $(WORKLOAD_FLAGS) $(WAY_FLAGS_$*)

LINKERS := bfd gold lld mold
NATIVE_PROGRAMS := \
	$(addprefix burner-,$(LINKERS) no-pie static static-pie musl musl-static no-tables \
		no-tables-no-pie no-build-id) \
	$(addprefix importer-,$(LINKERS) bfd-ibt lld-ibt now no-pie static) \
	$(addprefix shaper-,bfd static musl musl-static no-tables) \
	$(addprefix occupant-,bfd musl) \
	digester loader libalpha.so libomega.so states templates spin32 spin-go self_profile-go

.PHONY: native-workloads
native-workloads: $(addprefix $(NATIVE)/,$(NATIVE_PROGRAMS))
test-e2e: native-workloads

$(addprefix $(NATIVE)/,$(NATIVE_PROGRAMS)): | $(NATIVE)/
$(NATIVE)/:
	@mkdir -p $@

$(NATIVE)/burner-%: tests/workloads/c/burner.c $(NATIVE_COMMON)
	$(WAY_CC) -o $@ $(filter-out %.h,$^)

$(NATIVE)/importer-%: tests/workloads/c/importer.c $(NATIVE_COMMON)
	$(WAY_CC) -o $@ $(filter-out %.h,$^)

$(NATIVE)/occupant-%: tests/workloads/c/occupant.c $(NATIVE_COMMON)
	$(WAY_CC) -o $@ $(filter-out %.h,$^)

$(NATIVE)/shaper-%: $(addprefix tests/workloads/c/,shaper.c shapes.c shapes_x86.S) $(NATIVE_COMMON)
	$(WAY_CC) -o $@ $(filter-out %.h,$^)

$(NATIVE)/digester: NATIVE_LIBS := -lcrypto
$(addprefix $(NATIVE)/,digester loader states): $(NATIVE)/%: tests/workloads/c/%.c $(NATIVE_COMMON)
	$(CC) $(WORKLOAD_FLAGS) -o $@ $(filter-out %.h,$^) $(NATIVE_LIBS)

$(NATIVE)/libalpha.so: PLUGIN_FLAGS := -DWORK=alpha_work -DFRAME_BYTES=400
$(NATIVE)/libomega.so: PLUGIN_FLAGS := -DWORK=omega_work -DFRAME_BYTES=800
$(NATIVE)/libalpha.so $(NATIVE)/libomega.so: tests/workloads/c/plugin.c $(WORKLOAD_HEADERS)
	$(CC) $(WORKLOAD_FLAGS) $(PLUGIN_FLAGS) -shared -fPIC -o $@ $<

$(NATIVE)/templates: tests/workloads/c/templates.cc $(WORKLOAD_HEADERS)
	$(CXX) $(filter-out -std=%,$(WORKLOAD_FLAGS)) -o $@ $<

$(NATIVE)/spin32: tests/workloads/c/spin32_x86.S
	$(CC) -m32 -nostdlib -static -o $@ $<

$(NATIVE)/%-go: tests/workloads/go/%.go
	CGO_ENABLED=0 GOCACHE=$(abspath $(NATIVE))/go-cache go build -o $@ $<
