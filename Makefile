PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadfile

.PHONY: demo test quick sweep compare releases lint bench clean cuda-headers

# Compiles the example library. This needs neither PyTorch nor a C++ compiler.
demo: .venv-demo/installed
	.venv-demo/bin/schemac compile examples/fused/ops.yaml -o build/demo
	@find build/demo -type f | sort

test: lint cuda-headers
	$(PYTEST)

# All that needs no C++ compiler and no type checker.
quick: lint
	$(PYTEST) -m "not slow and not sweep"

# Builds every source that `schemac aten` writes, and runs OpInfo on them.
sweep: .venv/installed cuda-headers
	$(BIN)/pytest -m sweep -s

# These two fetch PyTorch's wheels. `make compare RELEASE=2.16.0` runs the comparisons on that release's torchgen.
compare: .venv/installed
	$(BIN)/python -m tests.releases.compare $(or $(RELEASE),$(error name one, as in RELEASE=2.16.0))

# The same for each release with a profile. It also reads the operator file of every release since 2.1.
releases: .venv/installed
	$(BIN)/python -m tests.releases.compare

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/installed
	$(BIN)/python -m benches.compiler
	$(BIN)/python -m benches.registration
	$(BIN)/python -m benches.ufunc
	$(BIN)/python -m benches.library
	$(BIN)/python -m benches.formulas

clean:
	rm -rf .venv .venv-demo build

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet -e .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e ".[test]"
	touch $@

# ATen's CUDA headers include those of three libraries, which a bare nvcc lacks.
cuda-headers: .venv/installed
	if command -v nvcc >/dev/null && ! nvcc -E -x cu -include cusolverDn.h /dev/null >/dev/null 2>&1; then \
	  $(BIN)/pip install --quiet --no-deps "nvidia-cublas>=13,<14" "nvidia-cusparse>=12,<13" "nvidia-cusolver>=12,<13"; \
	fi
