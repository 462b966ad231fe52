PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/editable
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
NATIVE := $(shell find csrc -type f -not -name CMakeLists.txt)

.PHONY: demo test test-wheel lint sanitize check-all bench clean cuda emulated sanitize-cuda

demo: $(VENV)/.built
	$(BIN)/python -m salfast.demo demo

test: $(VENV)/.extra-test emulated
	$(BIN)/pytest tests --doctest-modules salfast --ignore salfast/kernels/gpu

# Runs the demo, the other commands and a downstream package from a wheel in a clean environment.
test-wheel: $(VENV)/.extra-test $(VENV)/.extra-lint
	$(BIN)/pytest tests/install -m slow -k wheel -p no:cacheprovider --durations=4

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/clang-format --dry-run --Werror $(NATIVE) tests/simt/* bench/gpu/*.cu

# The kernels from a wheel, beside NumPy alone, with the baseline that other processors get.
sanitize:
	$(PYTHON) -m venv build/sanitize/venv
	build/sanitize/venv/bin/pip install --quiet numpy pytest hypothesis
	build/sanitize/venv/bin/python -m pip install --quiet --upgrade 'pip>=23.1'
	build/sanitize/venv/bin/pip install --quiet --no-deps . -Cinstall.strip=false \
		-Ccmake.define.SALFAST_CUDA=OFF \
		$(foreach option,SANITIZE PORTABLE,-Ccmake.define.SALFAST_$(option)=ON)
	$(SANITIZED) -m 'not slow and not native and not gpu'

SANITIZED = LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	build/sanitize/venv/bin/pytest tests/kernels --capture=sys

# Builds salfast._cuda alone in build/$(1), with these options.
define module
	PATH="$(abspath $(BIN)):$$PATH" cmake -S . -B build/$(1) -G Ninja --log-level=WARNING \
		-DCMAKE_BUILD_TYPE=Release -DSALFAST_WERROR=ON -DPython_EXECUTABLE=$(abspath $(BIN))/python \
		-Dpybind11_DIR="$$($(BIN)/python -m pybind11 --cmakedir)" $(2)
	$(BIN)/cmake --build build/$(1) --target _cuda
endef

# For one architecture. A register that spills is an error.
cuda: $(VENV)/.tools
	$(call module,cuda,-DSALFAST_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES=90-real)

# The same sources for the host, where the tests run them.
emulated: $(VENV)/.tools
	$(call module,emulated,-DSALFAST_CUDA=HOST)

sanitize-cuda: $(VENV)/.tools sanitize
	$(call module,sanitize/emulated,-DSALFAST_CUDA=HOST -DSALFAST_SANITIZE=ON)
	SALFAST_EMULATED=build/sanitize/emulated $(SANITIZED) -m 'gpu and not slow'

check-all: lint test cuda sanitize-cuda
	$(BIN)/pytest tests -m slow

# The peers hold NumPy and Numba back, so they get an environment of their own.
bench:
	$(MAKE) VENV=build/bench/venv BUILD=build/bench/editable build/bench/venv/.peers
	build/bench/venv/bin/pytest bench --benchmark-quiet $(ARGS)

# PySceneDetect asks for the OpenCV build that needs a display; the extra has the headless one.
# xLearn builds only with a system CMake, and its races are skipped without it.
$(VENV)/.peers: $(VENV)/.extra-bench
	$(PIP) --no-deps scenedetect
	-CMAKE_POLICY_VERSION_MINIMUM=3.5 $(PIP) xlearn
	touch $@

clean:
	rm -rf $(VENV) build demo

# Without build isolation, a dependency that has no wheel needs setuptools here.
$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade pip scikit-build-core pybind11 cmake ninja setuptools
	touch $@

# Without the GPU kernels, so that nothing waits for nvcc.
EDITABLE := $(PIP) --no-build-isolation -Cbuild-dir=$(BUILD) -Ccmake.define.SALFAST_CUDA=OFF --editable

$(VENV)/.built: $(VENV)/.tools pyproject.toml CMakeLists.txt $(NATIVE)
	$(EDITABLE) .
	touch $@

.PRECIOUS: $(VENV)/.extra-%
$(VENV)/.extra-%: $(VENV)/.built
	$(EDITABLE) '.[$*]'
	touch $@
