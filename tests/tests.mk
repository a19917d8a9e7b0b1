# Tests, benchmarks, the demo and the linters.
#
# A target that installs packages goes on in a second make, because the first looked for its tools
# before they were there.

# Debian's own Python is the one that sees Debian's pytest.
PYTHON ?= /usr/bin/python3
KERNELS ?= 6.1 6.12
JDKS ?=
# The binary under test. With $(SANITIZED)/mixstack, it runs under ASan and UBSan.
MIXSTACK ?= $(BUILD)/mixstack
PYTEST_FLAGS ?=
BENCHMARKS ?=
SPEEDSCOPE ?= $(BUILD)/speedscope
VM_TESTS := tests/e2e/test_each_capture.py tests/e2e/test_whole_machine.py \
	tests/e2e/test_leak_safety.py::test_tracing_outlives_the_first_thread \
	tests/e2e/test_leak_safety.py::test_process_under_a_seccomp_allow_list_survives \
	tests/e2e/test_missed_ticks.py::test_ticks_that_the_kernel_throttles_are_lost \
	tests/e2e/test_systemd.py

JDK_HOME = $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
JNI_FLAGS = -isystem $(JDK_HOME)/include -isystem $(JDK_HOME)/include/linux
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# Spelled out, since sudo drops the environment. Root is to leave no bytecode in a user's checkout.
HARNESS_ENV = env PYTHONDONTWRITEBYTECODE=1 CI='$(CI)' JDKS='$(or $(JDKS),$(JDK_HOME))' \
	MIXSTACK='$(abspath $(MIXSTACK))' \
	MIXSTACK_DEB='$(abspath $(DEB))' MIXSTACK_STATIC='$(abspath $(STATIC))' \
	MIXSTACK_SPEEDSCOPE='$(abspath $(SPEEDSCOPE))' \
	CHROMIUM='$(CHROMIUM)' CHROMEDRIVER='$(CHROMEDRIVER)' FIREFOX='$(FIREFOX)' \
	ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=32:verify_asan_link_order=0 \
	MIXSTACK_WORKLOADS='$(abspath $(WORKLOADS))'
BENCHMARK_ENV = $(foreach name,$(filter BENCH_% ASPROF,$(.VARIABLES)),$(name)='$($(name))')

include tests/workloads/workloads.mk
include tests/workloads/java.mk
include tests/workloads/native.mk
include tests/workloads/leaks.mk
include tests/workloads/malloc_heaps.mk
include tests/workloads/jemalloc.mk
include examples/demo/demo.mk
include scripts/lint.mk

.PHONY: deps check test test-programs test-e2e test-races test-vm bench

deps:
	@scripts/install-packages build

check:
	@scripts/install-packages check
	@$(MAKE) $(SUBMAKE_FLAGS) all tools workloads $(MIXSTACK) $(UNIT_TESTS)
	@$(MAKE) --no-print-directory test-unit
	$(SUDO) $(HARNESS_ENV) $(PYTHON) -m pytest -m quick $(PYTEST_FLAGS)

test:
	@scripts/install-packages test
	@$(MAKE) $(SUBMAKE_FLAGS) test-programs
	@$(MAKE) --no-print-directory test-unit
	@$(MAKE) --no-print-directory test-e2e

test-programs: all tools workloads native-workloads $(MIXSTACK) $(UNIT_TESTS) $(DEB) $(STATIC)

test-e2e: all tools workloads $(MIXSTACK) $(DEB) $(STATIC)
	@scripts/install-speedscope $(SPEEDSCOPE)
	$(SUDO) $(HARNESS_ENV) $(PYTHON) -m pytest $(PYTEST_FLAGS)

# The same build rules as for the other sanitizers, in a folder of its own.
test-races: workloads
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZED=$(BUILD)/races SANITIZE='-O1 -g -fsanitize=thread' \
		$(BUILD)/races/mixstack
	$(SUDO) $(HARNESS_ENV) MIXSTACK='$(abspath $(BUILD)/races/mixstack)' \
		$(PYTHON) -m pytest -m 'quick or each_event' $(PYTEST_FLAGS)

test-vm:
	@scripts/install-packages vm
	@$(MAKE) $(SUBMAKE_FLAGS) all workloads $(DEB)
	@$(MAKE) --no-print-directory $(KERNELS:%=test-vm-%)

test-vm-%: all workloads $(DEB)
	VM_RESULTS=$(BUILD)/vm-results tests/vm/run $* $(HARNESS_ENV) MIXSTACK_PATIENCE=300 \
		$(PYTHON) -m pytest $(VM_TESTS) $(PYTEST_FLAGS)

bench:
	@scripts/install-packages bench
	@$(MAKE) $(SUBMAKE_FLAGS) all workloads
	@$(MAKE) --no-print-directory run-bench

.PHONY: run-bench
run-bench: all tools workloads
	@$(SUDO) $(HARNESS_ENV) $(BENCHMARK_ENV) PYTHONPATH=tests/e2e $(PYTHON) -m bench $(BENCHMARKS)
