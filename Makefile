PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
NATIVE := $(shell find csrc -type f)

.PHONY: demo test lint sanitize check-all bench clean

demo: $(VENV)/.built
	$(BIN)/python -m salfast.scan.simulate demo/recordings
	$(BIN)/salfast scan demo/recordings --out demo/scan

test: $(VENV)/.extra-test
	$(BIN)/pytest tests --doctest-modules salfast

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

# The kernels from a wheel, beside NumPy alone, with the baseline that other processors get.
sanitize:
	$(PYTHON) -m venv build/sanitize/venv
	build/sanitize/venv/bin/pip install --quiet numpy pytest hypothesis
	build/sanitize/venv/bin/python -m pip install --quiet --upgrade 'pip>=23.1'
	build/sanitize/venv/bin/pip install --quiet --no-deps . -Cinstall.strip=false \
		$(foreach option,SANITIZE PORTABLE,-Ccmake.define.SALFAST_$(option)=ON)
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		build/sanitize/venv/bin/pytest tests/kernels --capture=sys -m 'not slow and not native'

check-all: lint test sanitize
	$(BIN)/pytest tests -m slow

# PySceneDetect asks for the OpenCV build that needs a display; the extra has the headless one.
bench: $(VENV)/.extra-bench
	$(PIP) --no-deps scenedetect
	$(BIN)/pytest bench --benchmark-quiet $(ARGS)

clean:
	rm -rf $(VENV) build demo

$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade pip scikit-build-core pybind11 cmake ninja
	touch $@

EDITABLE := $(PIP) --no-build-isolation -Cbuild-dir=build/editable --editable

$(VENV)/.built: $(VENV)/.tools pyproject.toml CMakeLists.txt $(NATIVE)
	$(EDITABLE) .
	touch $@

$(VENV)/.extra-%: $(VENV)/.built
	$(EDITABLE) '.[$*]'
	touch $@
