# Shortcuts around CMake. Each target installs the Debian packages that it lacks.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PYTHON ?= /usr/bin/python3
# Debian's names, such as amd64. ARCH is the one that `make cross` and `make test-cross` build for.
OWN_ARCH = $(shell dpkg --print-architecture)
ARCH ?= arm64
PLATFORMS ?= linux/$(OWN_ARCH)
export NODEFIT_BUILD := $(abspath $(BUILD))

# Most of a file's compile time goes into library headers, so each folder is compiled as one file.
CMAKE = cmake -S . -G Ninja --log-level=WARNING \
	-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
CONFIGURE = $(CMAKE) -B $(BUILD)
CROSS = $(BUILD)-$(ARCH)

.PHONY: nodefit configure configure-tests everything demo test test-fresh test-matrix bench fuzz lint
.PHONY: bench-programs chaos sanitize install deb image cross test-cross test-node test-karpenter clean
# Targets share apt's lock and the build folder. Ninja and CTest run in parallel by themselves.
.NOTPARALLEL:

nodefit: configure
	cmake --build $(BUILD) -j $(JOBS) --target nodefit

configure:
	@third_party/install-packages.sh build $(if $(filter -DNODEFIT_TESTS=ON,$(CMAKE_FLAGS)),test)
	@$(CONFIGURE) $(CMAKE_FLAGS)

configure-tests:
	@third_party/install-packages.sh build test
	@$(CONFIGURE) -DNODEFIT_TESTS=ON $(CMAKE_FLAGS)

everything: configure-tests
	cmake --build $(BUILD) -j $(JOBS)

demo: nodefit
	@third_party/install-packages.sh demo
	@$(PYTHON) manifests/examples/demo.py $(BUILD)/nodefit

# The tests spend half of their time waiting, so two run for each job.
test: everything
	$(PYTHON) test/suite.py $(BUILD) -j $$((2 * $(JOBS)))

test-fresh:
	@third_party/install-packages.sh fresh
	@test/fresh.sh

test-matrix: everything
	$(PYTHON) test/matrix.py

test-cross:
	@third_party/install-packages.sh test
	@$(MAKE) cross
	cmake --build $(CROSS) -j $(JOBS) --target matcher_test extender_test
	ctest --test-dir $(CROSS) -j $(JOBS) -L unit --output-on-failure

# 77 says that it skipped, and it has said why.
test-node: nodefit
	@test/node/run.sh $(PYTEST_FLAGS) || [ $$? = 77 ]

test-karpenter: nodefit
	@third_party/install-packages.sh test
	cd test && { $(PYTHON) -m pytest -rs karpenter || [ $$? = 77 ]; }

chaos: nodefit
	@third_party/install-packages.sh test
	cd test && $(PYTHON) -m pytest -rP chaos

bench: everything
	PYTHONPATH=test $(PYTHON) bench/run.py

bench-programs: nodefit
	@third_party/install-packages.sh test
	PYTHONPATH=test $(PYTHON) bench/programs.py

fuzz:
	@third_party/install-packages.sh build test sanitize
	test/fuzz/run.sh

lint:
	@third_party/install-packages.sh build test lint
	.ci/lint

sanitize:
	@third_party/install-packages.sh build test sanitize
	.ci/sanitize

install: nodefit
	cmake --install $(BUILD)

deb: nodefit
	@third_party/install-packages.sh deb
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

cross:
	@third_party/install-packages.sh build cross-$(ARCH)
	@manifests/image/sysroot.sh $(ARCH) $(CROSS)/sysroot
	@$(CMAKE) -B $(CROSS) --toolchain manifests/image/cross.cmake -DNODEFIT_ARCH=$(ARCH) \
		-DCMAKE_SYSROOT=$(abspath $(CROSS))/sysroot $(CMAKE_FLAGS)
	cmake --build $(CROSS) -j $(JOBS) --target nodefit

image:
	@MAKE="$(MAKE)" manifests/image/build.sh "$(IMAGE)" "$(PLATFORMS)" $(BUILD)

clean:
	rm -rf $(BUILD) build-*
