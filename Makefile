PYTHON ?= python3
BIN := .venv/bin
# Test files run side by side, each worker with a lab of its own. Three workers keep two cores busy.
JOBS ?= 3
PYTEST := $(BIN)/pytest -q --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends

.PHONY: install demo test-unit test test-lab test-slow test-vm image test-image sweep lint generate bench fuzz lab-packages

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

# The cache is a path that cannot exist, so a unit test that tries to download a program fails.
test-unit: install
	XDG_CACHE_HOME=/dev/null/no-downloads $(PYTEST) -m 'not integration and not extended and not slow' tests/unit

test: lab-packages
	$(PYTEST) -m 'not extended and not slow and not vm'

test-lab: lab-packages
	$(PYTEST) -m extended

# Each test with the mark `slow` is in exactly one of these parts. They run one after another, each with no other
# test beside it. `make test-slow PART='api demo'` runs only those two; `image` and `sweep` run only when named.
SLOW_PARTS := api faults links limits clusters upgrades release demo
PART ?= $(SLOW_PARTS)
SLOW := $(BIN)/pytest -q -m slow
slow-api := $(SLOW) tests --ignore tests/faults --ignore tests/lab
slow-faults := $(SLOW) tests/faults --ignore tests/faults/limits -k 'not test_bad_links'
slow-links := $(SLOW) tests/faults -k test_bad_links
slow-limits := $(SLOW) tests/faults/limits
slow-clusters := $(SLOW) tests/lab -k 'not (test_upgrades or test_earlier_release or test_demo or test_image)'
slow-upgrades := $(SLOW) tests/lab -k test_upgrades
slow-release := $(SLOW) tests/lab -k test_earlier_release
slow-demo := $(SLOW) tests/lab -k test_demo
slow-image := $(MAKE) test-image
slow-sweep := $(MAKE) sweep
UNKNOWN_PARTS = $(filter-out $(SLOW_PARTS) image sweep,$(PART))

test-slow: lab-packages
	$(if $(UNKNOWN_PARTS),$(error There is no part $(UNKNOWN_PARTS). The parts are: $(SLOW_PARTS) image sweep))
	@failed=; $(foreach part,$(PART),echo '== $(part) =='; $(slow-$(part)) || failed="$$failed $(part)";) \
		[ -z "$$failed" ] || { echo "Failed parts:$$failed"; exit 1; }

test-vm: install
	$(BIN)/hostward lab prepare --vms --yes
	$(BIN)/pytest -v --durations=0 --durations-min=5 -m vm tests/vm

# docs/reference/deployment.md explains these variables.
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
