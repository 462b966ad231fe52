PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/editable
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
NATIVE := $(shell find csrc -type f)

.PHONY: demo test lint sanitize check-all bench clean

demo: $(VENV)/.built
	$(BIN)/python -m salfast.scan.simulate demo/recordings
	$(BIN)/salfast scan demo/recordings --out demo/scan
	$(BIN)/python -m salfast.trajectories.simulate demo/textbook
	$(BIN)/salfast trajectories demo/textbook/log.csv --out demo/trajectories \
		$(foreach file,graph roster timetable scores groups,--$(file) demo/textbook/$(file).csv)
	$(BIN)/python -m salfast.jumps.simulate demo/course
	$(BIN)/salfast jumps demo/course/tracking.log --out demo/jumps \
		--lengths demo/course/lengths.csv --courses demo/course/courses.csv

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

$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade pip scikit-build-core pybind11 cmake ninja
	touch $@

EDITABLE := $(PIP) --no-build-isolation -Cbuild-dir=$(BUILD) --editable

$(VENV)/.built: $(VENV)/.tools pyproject.toml CMakeLists.txt $(NATIVE)
	$(EDITABLE) .
	touch $@

.PRECIOUS: $(VENV)/.extra-%
$(VENV)/.extra-%: $(VENV)/.built
	$(EDITABLE) '.[$*]'
	touch $@
