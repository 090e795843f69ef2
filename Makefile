PYTHON ?= python3
BIN := .venv/bin
# Test files run side by side, each worker with a lab of its own. Three workers keep two cores busy.
JOBS ?= 3
PYTEST := $(BIN)/pytest -q --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends

.PHONY: install demo test test-lab test-solo test-vm image test-image sweep lint generate bench fuzz lab-packages

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Hostward needs Python 3.11 or newer. Name one with: make PYTHON=python3.12")'
	@$(PYTHON) -m venv .venv || { echo "Could not make .venv. On Debian and Ubuntu: sudo apt-get install python3-venv"; exit 1; }
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: install
	@$(BIN)/hostward demo

# The tests and their set-up take the store's programs from package sources only, and never from the makers' sites.
lab-packages: export HOSTWARD_STORE_MIRROR ?= none
# Installs what the lab needs and fills its caches, so that no test is timed on a download.
lab-packages: install
	$(BIN)/hostward lab prepare --yes
	@command -v chromedriver >/dev/null || $(AS_ROOT) sh -c 'apt-get -qq update; $(APT_INSTALL) chromium chromium-driver'
	@command -v strace >/dev/null || $(AS_ROOT) sh -c 'apt-get -qq update; $(APT_INSTALL) strace'
	@# The tests start hundreds of programs, and PYTHONDONTWRITEBYTECODE would have each compile the source anew.
	@$(BIN)/python -m compileall -q src

test: lab-packages
	$(PYTEST) -m 'not extended and not solo and not vm'

test-lab: lab-packages
	$(PYTEST) -m extended

test-solo: lab-packages
	$(BIN)/pytest -q -m solo

test-vm: install
	$(BIN)/hostward lab prepare --vms --yes
	$(BIN)/pytest -v --durations=0 --durations-min=5 -m vm tests/vm

# docs/guides/production.md explains these variables.
image: install
	$(BIN)/python scripts/image.py $(if $(IMAGE),--image '$(IMAGE)') $(if $(BUILDER),--builder '$(BUILDER)') \
		$(if $(BASE),--base '$(BASE)') $(if $(ARCHIVE),--archive '$(ARCHIVE)')

test-image: ARCHIVE = build/image.tar
test-image: lab-packages image
	HOSTWARD_IMAGE_ARCHIVE='$(ARCHIVE)' $(BIN)/pytest -q tests/lab/test_image.py

sweep: lab-packages
	$(BIN)/python -m tests.faults.sweep

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/generate.py --check
	$(BIN)/python scripts/components.py --check

generate: install
	$(BIN)/python scripts/generate.py
	$(BIN)/python scripts/components.py

bench: lab-packages
	$(BIN)/python -m benchmarks

# atheris has wheels for few platforms, so `install` leaves it out.
fuzz: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,fuzz]'
	$(BIN)/python -m tests.fuzz
