PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The extra that suits this machine's NVIDIA driver. It is empty if there is none.
CUDA ?= $(shell nvidia-smi 2>/dev/null | \
  sed -n 's/.*CUDA Version: 12.*/cuda12/p; s/.*CUDA Version: 13.*/cuda/p')

# A folder that `make wheels` has filled, to install from with no network.
WHEELS ?=
INSTALL := install --quiet --disable-pip-version-check \
  $(if $(WHEELS),--no-index --find-links '$(abspath $(WHEELS))')

GPU_PYTHON_VERSION ?= 3.12
REPORT ?= gpu-report.md

NATIVE := $(wildcard rpcd/wire/native/*)
RUNTIME := drivers/rpcd_cpu/runtime
WARNINGS := -Wall -Wextra -Wshadow -Werror

.PHONY: demo test test-gpu wheels lint bench clean

demo: $(VENV)/.has-rpcd
	$(BIN)/rpcd run --threads 64 examples/hello.cu world

test: $(VENV)/.has-test
	$(BIN)/pytest --numprocesses=auto --maxprocesses=8

test-gpu:
	tests/gpu/install.sh $(PYTHON) .venv-gpu $(INSTALL) --editable '.[test,$(or $(CUDA),cuda)]'
	TEST_IMAGES='$(abspath $(WHEELS))' .venv-gpu/bin/python -m tests.gpu --report '$(REPORT)' $(PARTS)

# With EXTRAS=test it leaves out NVIDIA's, which are most of the bytes.
wheels: EXTRAS ?= test cuda
wheels: $(BIN)/pip
	$(BIN)/python -c 'import sys, tomllib; file = tomllib.load(open("pyproject.toml", "rb")); \
	  extras = map(file["project"]["optional-dependencies"].get, sys.argv[1:]); \
	  print(*sum(extras, file["project"]["dependencies"] + file["build-system"]["requires"]), \
	  sep="\n")' $(EXTRAS) | \
	$(BIN)/pip download --quiet --disable-pip-version-check --requirement /dev/stdin \
	  --only-binary :all: --python-version $(GPU_PYTHON_VERSION) --dest '$(or $(WHEELS),wheels)'
	$(BIN)/python tests/support/freestanding.py '$(or $(WHEELS),wheels)'

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(CC) -std=gnu11 -O2 $(WARNINGS) -Wconversion -fPIC -shared -o /dev/null $(filter %.c,$(NATIVE)) \
	  -isystem "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')"
	$(CXX) -std=c++17 -O2 $(WARNINGS) -Wconversion -fPIC -c -o /dev/null $(RUNTIME)/runtime.cpp
	$(CXX) -std=c++17 -O2 $(WARNINGS) -fsyntax-only -Irpcd/include -include $(RUNTIME)/device.h \
	  -x c++ examples/*.cu examples/cmake/*.cu rpcd/cli/*.cu
	$(CC) -O2 $(WARNINGS) -fsyntax-only bench/load.c

bench: $(VENV)/.has-rpcd
	$(BIN)/python bench/compare.py

clean:
	rm -rf $(VENV) .venv-gpu build dist *.egg-info rpcd/wire/*.so

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-rpcd: pyproject.toml setup.py $(NATIVE) | $(BIN)/pip
	@command -v $(firstword $(CC)) >/dev/null || \
	  { echo "rpcd needs C and C++ compilers. On Debian: apt install g++ python3-dev"; exit 1; }
	$(BIN)/pip $(INSTALL) --editable '.$(if $(CUDA),[$(CUDA)])'
	@touch $@

$(VENV)/.has-test: $(VENV)/.has-rpcd
	$(BIN)/pip $(INSTALL) --editable '.[test,$(or $(CUDA),cuda)]'
	@touch $@

$(VENV)/.has-lint: $(VENV)/.has-rpcd
	$(BIN)/pip $(INSTALL) --editable '.[lint]'
	@touch $@
