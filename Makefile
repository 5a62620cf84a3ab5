# Each target sets up what it needs, so all of them work in a fresh clone: see docs/building.md.

TOOLS ?= .tools
VENV ?= $(TOOLS)/venv
MESA ?= $(TOOLS)/mesa
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
SECONDS = 600
CORPUS ?= .cache/fuzz-corpus

BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
export CMAKE_GENERATOR ?= Ninja
# Every build folder, and the install tests, share one compilation of the crates.
export CARGO_TARGET_DIR ?= $(abspath $(TOOLS))/cargo

CONFIGURE = $(BIN)/cmake -S . --log-level=NOTICE -DPython_EXECUTABLE="$(abspath $(BIN))/python" \
	$(CMAKE_FLAGS)
CONFIGURE_TESTS = $(CONFIGURE) -B build/tests -DCMAKE_BUILD_TYPE=Release -DPTERON_TESTS=ON
COMPILE = $(BIN)/cmake --build $(1) --parallel $(JOBS)
WITH_ADAPTER = scripts/with-adapter --mesa "$(MESA)"
RUN_PYTHON = PYTHONPATH="$(CURDIR)/python" $(WITH_ADAPTER) $(BIN)/python
# Lavapipe takes longer to optimize a test's shaders than to run them.
UNOPTIMIZED = GALLIVM_PERF=nopt
CTEST = $(UNOPTIMIZED) $(WITH_ADAPTER) $(BIN)/ctest --parallel $(JOBS) --output-on-failure \
	--no-tests=error --test-dir
# Below this level, PyTorch's tracer buries a failure in empty log lines.
PYTEST = $(UNOPTIMIZED) $(RUN_PYTHON) -m pytest --log-level=WARNING
IN_PARALLEL = --numprocesses=$(JOBS) --maxprocesses=4 --dist=worksteal

CONFIGURE_WASM = $(BIN)/cmake -S . --log-level=NOTICE --toolchain web/wasm/toolchain.cmake \
	-DCMAKE_BUILD_TYPE=MinSizeRel
# transformers holds the environment to version 0 of tokenizers, so version 1 lies beside it.
TOKENIZERS_1 = $(TOOLS)/tokenizers-1
BINDINGS = python/pteron/_bindings.py
SHADERS = build/shaders
SAVING_SHADERS = PTERON_SAVE_SHADERS="$(CURDIR)/$(SHADERS)"
QUICK_FILES = $(addprefix tests/,$(sort $(shell grep -o '^[a-z][a-z/_0-9]*\.py' tests/quick.txt)))
FUZZ = PYTHONPATH=python:tests/python:tests/tokenizer \
	$(BIN)/python tests/fuzz/run.py build/fuzz --jobs $(JOBS)
NODE_MODULES = web/node_modules/.package-lock.json
IN_WEB = cd web && PATH="$$PWD/node_modules/.bin:$$PATH"

C_FILES = $(sort $(shell find include src tokenizer cli backend examples tests web/wasm \
	-name '*.[ch]' -o -name '*.cpp'))
# ExecuTorch's CMake package, unless $$executorch_DIR names another.
WITH_BACKEND = -DPTERON_EXECUTORCH=ON -Dexecutorch_DIR="$${executorch_DIR:-$$($(BIN)/python -c \
	'import executorch; print(executorch.__path__[0])')/share/cmake}"

.PHONY: all backend demo demo-resnet50 test quick-c-tests test-slow test-c test-python \
	test-tokenizer test-cli test-install test-backend test-limits fuzzers fuzz test-fuzz dist web \
	serve test-web test-shaders conformance opinfo bench coverage lint lint-c lint-rust lint-python \
	lint-web format clean
# Targets share build folders and the cores; each step is parallel within itself.
.NOTPARALLEL:

all: $(VENV)/.has-build $(BINDINGS)
	@scripts/install-system compiler
	@scripts/install-system stb exif || echo "Until then, build/pteron does not read pictures." >&2
	@scripts/install-system tokenizer || echo "Until then, build/pteron does not generate text." >&2
	$(CONFIGURE) -B build -DCMAKE_BUILD_TYPE=Release
	$(call COMPILE,build)

backend: all $(if $(executorch_DIR),,$(VENV)/.has-test)
	@scripts/install-system c++
	$(CONFIGURE) -B build $(WITH_BACKEND)
	$(call COMPILE,build)

demo: all
	$(WITH_ADAPTER) build/pteron run examples/fashion/model.pte \
		-i examples/fashion/ankle_boot.png --labels examples/fashion/labels.txt

demo-resnet50: all $(VENV)/.has-examples
	$(RUN_PYTHON) examples/resnet50/classify.py $(ARGS)

# PyTorch is installed while the rest is built and the C tests run.
test: $(VENV)/.has-build
	$(MAKE) $(VENV)/.has-test & installing=$$!; $(MAKE) quick-c-tests; passed=$$?; \
		wait $$installing && exit $$passed
	@rm -rf $(SHADERS) && mkdir $(SHADERS)
	$(SAVING_SHADERS) $(PYTEST) $(IN_PARALLEL) --part quick $(QUICK_FILES) $(ARGS)

quick-c-tests: all
	@scripts/install-system cmocka
	$(CONFIGURE_TESTS)
	$(call COMPILE,build/tests) --target quick_tests
	$(CTEST) build/tests --label-regex quick

test-slow: test-c test-limits test-tokenizer
	@mkdir -p $(SHADERS)
	$(SAVING_SHADERS) $(PYTEST) $(IN_PARALLEL) --part slow tests/python $(ARGS)
	$(PYTEST) $(IN_PARALLEL) --part slow tests/cli $(ARGS)

test-c: all
	@scripts/install-system cmocka
	$(CONFIGURE) -B build/sanitize -DPTERON_SANITIZE=ON -DPTERON_TESTS=ON
	$(call COMPILE,build/sanitize)
	$(CTEST) build/sanitize

test-python: TESTS ?= tests/python
test-python: all $(VENV)/.has-test
	@rm -rf $(SHADERS) && mkdir $(SHADERS)
	$(SAVING_SHADERS) $(PYTEST) $(IN_PARALLEL) $(TESTS) $(ARGS)

test-tokenizer: all $(VENV)/.has-test $(TOKENIZERS_1)/.installed
	$(PYTEST) $(IN_PARALLEL) tests/tokenizer $(ARGS)
	$(PYTEST) $(IN_PARALLEL) -o pythonpath="$(TOKENIZERS_1) tests/python" tests/tokenizer \
		tests/python/test_text.py $(ARGS)

test-cli: all $(VENV)/.has-test
	$(PYTEST) $(IN_PARALLEL) tests/cli $(ARGS)

test-backend: backend $(VENV)/.has-test
	$(PYTEST) tests/backend $(ARGS)

# Each test builds Pteron afresh.
test-install: all $(VENV)/.has-install
	@scripts/install-system venv mingw pkg-config
	$(PYTEST) tests/install $(ARGS)

test-limits: all
	@scripts/install-system cmocka
	$(CONFIGURE_TESTS)
	$(call COMPILE,build/tests) --target limits growth
	build/tests/tests/fuzz/limits
	build/tests/tests/fuzz/growth $(ARGS)

fuzzers: all
	@scripts/install-system fuzzer tokenizer exif
	$(CONFIGURE) -B build/fuzz -DCMAKE_C_COMPILER=clang -DPTERON_SANITIZE=ON -DPTERON_FUZZ=ON
	$(call COMPILE,build/fuzz) --target fuzzers
	@ls .cache/test-exports/*/model.pte.reference >/dev/null 2>&1 || $(MAKE) test-python

fuzz: fuzzers
	$(FUZZ) --seconds $(SECONDS) --corpus "$(CORPUS)" $(TARGETS)

test-fuzz: fuzzers
	$(FUZZ) $(TARGETS)

# Those of `make conformance` that need no whole model.
OPERATOR_TESTS = $(patsubst %,tests/conformance/test_%.py,complex kept_whole long_tail \
	quantized_layers quantized_operators random sampling scatter spellings vulkan_operators)
coverage: all $(VENV)/.has-test $(VENV)/.has-conformance $(VENV)/.has-coverage
	@scripts/install-system cmocka
	$(CONFIGURE) -B build/coverage -DCMAKE_BUILD_TYPE=Debug -DPTERON_TESTS=ON \
		-DCMAKE_C_FLAGS="--coverage -fprofile-update=atomic"
	$(call COMPILE,build/coverage)
	@find build/coverage -name '*.gcda' -delete
	$(CTEST) build/coverage
	PTERON_BUILD="$(CURDIR)/build/coverage" PTERON_LIBRARY="$(CURDIR)/build/coverage/libpteron.so" \
		$(PYTEST) $(IN_PARALLEL) tests/python $(OPERATOR_TESTS) $(ARGS)
	PTERON_BUILD="$(CURDIR)/build/coverage" $(PYTEST) $(IN_PARALLEL) tests/cli
	$(BIN)/gcovr build/coverage --filter src/ --merge-mode-functions=merge-use-line-min \
		--fail-under-line 90

dist: all $(VENV)/.has-dist
	$(BIN)/python -m build

web: $(NODE_MODULES) $(VENV)/.has-build
	@scripts/install-system wasm
	$(CONFIGURE_WASM) -B build/wasm
	$(call COMPILE,build/wasm)
	rm -rf web/dist
	$(IN_WEB) tsc --emitDeclarationOnly
	$(IN_WEB) rolldown --config
	node web/scripts/embed-wasm.js build/wasm/pteron.wasm web/dist/binary.js
	node web/scripts/embed-wasm.js build/wasm/debug.wasm web/dist/debug-binary.js
	cp LICENSE web/dist

serve: web
	$(IN_WEB) vite demo

test-web: all web $(VENV)/.has-test
	@scripts/install-system chromium firefox
	PYTHONPATH=python:tests/python $(BIN)/python web/tests/export.py build/web-programs
	$(WITH_ADAPTER) web/node_modules/.bin/vitest run --root web $(ARGS)

# Checks the shaders that the Python tests compiled.
test-shaders: web
	@scripts/install-system clang glslang
	@NAGA=$$(scripts/find-naga "$(TOOLS)") && export NAGA && \
		node web/scripts/check-shaders.js $(SHADERS)

# Only a run of all the tests can tell that an operator has none.
conformance: ARGS ?= -p rows_tested tests/python
conformance: backend $(VENV)/.has-test $(VENV)/.has-conformance $(VENV)/.has-bench
	$(PYTEST) tests/conformance tests/tokenizer/published.py $(ARGS)

opinfo: all $(VENV)/.has-test $(VENV)/.has-conformance
	rm -rf build/opinfo
	$(RUN_PYTHON) tests/python/opinfo.py --exports build/opinfo $(ARGS)

bench: all $(VENV)/.has-test $(VENV)/.has-bench
	$(RUN_PYTHON) -m bench $(ARGS)

lint: lint-c lint-rust lint-python lint-web

lint-c: $(VENV)/.has-build $(VENV)/.has-lint $(VENV)/.has-test
	@scripts/install-system compiler c++ stb exif tokenizer cmocka
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/python scripts/check_includes.py
	$(CONFIGURE) -B build/lint -DCMAKE_BUILD_TYPE=Release -DPTERON_WERROR=ON -DPTERON_TESTS=ON \
		$(WITH_BACKEND)
	$(call COMPILE,build/lint)
	echo $(filter-out %.h %_windows.c web/%,$(C_FILES)) | xargs -n 1 -P $(JOBS) \
		$(BIN)/clang-tidy --quiet -p build/lint --extra-arg-before=-I"$(CURDIR)/include"

lint-rust:
	@command -v cargo >/dev/null || { echo "Install Rust, with clippy and rustfmt." >&2; exit 1; }
	cd wgpu && cargo fmt --check
	cd wgpu && cargo clippy --release --locked --lib --test abi -- --deny warnings

# mypy reads the types of the packages that the benchmarks and examples import.
lint-python: $(BINDINGS) $(VENV)/.has-lint $(VENV)/.has-examples
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict python/pteron bench examples scripts

lint-web: $(NODE_MODULES) $(VENV)/.has-build $(VENV)/.has-lint
	@scripts/install-system wasm
	$(IN_WEB) prettier --check --log-level=warn .
	$(IN_WEB) tsc --project tsconfig.check.json
	$(IN_WEB) eslint
	$(CONFIGURE_WASM) -B build/lint-wasm -DPTERON_WERROR=ON
	$(call COMPILE,build/lint-wasm)
	$(BIN)/clang-tidy --quiet -p build/lint-wasm web/wasm/*.c

format: $(VENV)/.has-lint $(NODE_MODULES)
	@$(BIN)/clang-format -i $(C_FILES)
	cd wgpu && cargo fmt
	$(BIN)/ruff format
	$(IN_WEB) prettier --write --log-level=warn .
	$(BIN)/python scripts/operator_tables.py

clean:
	rm -rf build dist web/dist $(BINDINGS)

$(BINDINGS): scripts/make_bindings.py $(wildcard include/*.h) $(VENV)/.has-build
	$(BIN)/python $< $@ $(sort $(wildcard include/*.h))

INSTALL_PYTHON = @PYTHON="$(PYTHON)" scripts/install-python "$(VENV)"

$(NODE_MODULES): web/package-lock.json
	@command -v npm >/dev/null || { echo "Install Node.js 20.19 or later, with npm." >&2; exit 1; }
	cd web && npm ci --loglevel=error

$(VENV)/.has-build: pyproject.toml scripts/build-requirements.txt
	$(INSTALL_PYTHON) --group build -r scripts/build-requirements.txt
	@touch $@

GROUPS = test conformance coverage bench install dist lint
$(GROUPS:%=$(VENV)/.has-%): $(VENV)/.has-%: pyproject.toml
	$(INSTALL_PYTHON) --group $*
	@touch $@

$(TOKENIZERS_1)/.installed: pyproject.toml
	$(INSTALL_PYTHON) --group tokenizers-1 --no-deps --upgrade --target $(TOKENIZERS_1)
	@touch $@

$(VENV)/.has-examples: pyproject.toml examples/resnet50/requirements.txt
	$(INSTALL_PYTHON) --group test -r examples/resnet50/requirements.txt
	@touch $@
