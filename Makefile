PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# Runs a command with no network but loopback, where the system allows it.
SEALED := tests/sealed
TASKS ?= ../shared/data/tasks
BENCHMARKS ?= grid agreement halving searching modules scaling shapes trainer accuracy outcomes intervals censoring ranges traps

.PHONY: install demo test rehearse gpu-check lint bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) '.[$*]'
	touch $@

demo: .venv/installed
	$(BIN)/caretune demo

# With more than one thread each, the two processes would spend their time waiting for each other's cores.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(SEALED) $(BIN)/pytest --numprocesses 2 --dist loadfile

rehearse: .venv/installed-dev
	$(SEALED) $(BIN)/pytest -m slow

# Neither step starts Ray. The benchmark comes first, as it refuses a machine on which the tests would only skip.
gpu-check: .venv/installed-dev
	$(BIN)/python benchmarks/gpu.py
	$(BIN)/pytest tests/models/packed/test_gpu.py

# mypy must see the three folders under the name that they install as.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	view=$$(mktemp -d) && ln -s "$(CURDIR)" "$$view/caretune" && cd "$$view" && \
	"$(CURDIR)/$(BIN)/mypy" --config-file caretune/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" \
	-p caretune.datasets -p caretune.models -p caretune.tuning; status=$$?; rm -r "$$view"; exit $$status

bench: .venv/installed-bench
	for name in $(BENCHMARKS); do $(SEALED) $(BIN)/python benchmarks/$$name.py --tasks "$(TASKS)" || exit; done
