PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

NATIVE := $(wildcard rpcd/wire/native/*)
RUNTIME := drivers/rpcd_cpu/runtime
WARNINGS := -Wall -Wextra -Wshadow -Werror

.PHONY: demo test lint bench clean

demo: $(VENV)/.has-rpcd
	$(BIN)/rpcd run --threads 64 examples/hello.cu world

test: $(VENV)/.has-test
	$(BIN)/pytest --numprocesses=auto --maxprocesses=8

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(CC) -std=gnu11 -O2 $(WARNINGS) -Wconversion -fPIC -shared -o /dev/null $(filter %.c,$(NATIVE)) \
	  -isystem "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')"
	$(CXX) -std=c++17 -O2 $(WARNINGS) -Wconversion -fPIC -c -o /dev/null $(RUNTIME)/runtime.cpp
	$(CXX) -std=c++17 -O2 $(WARNINGS) -fsyntax-only -Irpcd/include -include $(RUNTIME)/device.h \
	  -x c++ examples/*.cu
	$(CC) -O2 $(WARNINGS) -fsyntax-only bench/load.c

bench: $(VENV)/.has-rpcd
	$(BIN)/python bench/compare.py

clean:
	rm -rf $(VENV) build dist *.egg-info rpcd/wire/*.so

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-rpcd: pyproject.toml setup.py $(NATIVE) | $(BIN)/pip
	@command -v $(firstword $(CC)) >/dev/null || \
	  { echo "rpcd needs C and C++ compilers. On Debian: apt install g++ python3-dev"; exit 1; }
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.has-test $(VENV)/.has-lint: $(VENV)/.has-%: $(VENV)/.has-rpcd
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
