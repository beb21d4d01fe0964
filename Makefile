# Shortcuts around CMake. Each target installs the Debian packages that it lacks.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PYTHON ?= /usr/bin/python3
export NODEFIT_BUILD := $(abspath $(BUILD))

.PHONY: nodefit configure everything demo test test-matrix bench fuzz lint sanitize install deb clean

nodefit: configure
	cmake --build $(BUILD) -j $(JOBS) --target nodefit

configure:
	@third_party/install-packages.sh build
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)

everything: configure
	@third_party/install-packages.sh test
	cmake --build $(BUILD) -j $(JOBS)

demo: nodefit
	@third_party/install-packages.sh demo
	@$(PYTHON) manifests/examples/demo.py $(BUILD)/nodefit

test: everything
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error

test-matrix: everything
	$(PYTHON) test/matrix.py

bench: everything
	PYTHONPATH=test $(PYTHON) bench/run.py

fuzz:
	@third_party/install-packages.sh build fuzz
	test/fuzz/run.sh

lint: configure
	@third_party/install-packages.sh test lint
	.ci/lint

sanitize:
	@third_party/install-packages.sh build
	.ci/sanitize

install: nodefit
	cmake --install $(BUILD)

deb: nodefit
	@third_party/install-packages.sh deb
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

clean:
	rm -rf $(BUILD) build-*
