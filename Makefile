PG_CONFIG ?= pg_config
PYTHON ?= python3
PG_VERSIONS ?= 15 16 17 18

export PYTHON
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export NODE_PATH := $(CURDIR)/.venv/node_modules
# Many container images set this. The tests start hundreds of programs, and each would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

WITH_HARNESS = PYTHONPATH=python/tests .venv/bin/python
CHECK_SQL = $(WITH_HARNESS) .ci/check_sql.py
# More processes than most machines need, since some tests only wait for pg_cron's minute.
IN_PARALLEL = --numprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: install demo deps test test-sql test-python test-slow test-matrix test-package test-lowest test-libraries lint coverage bench drill chaos docs clean
.DELETE_ON_ERROR:

# The folders are listed too, so that removing a file rebuilds.
build/pg_mend.sql: $(shell find sql functions)
	mkdir -p build
	sh sql/build.sh packed > $@

install:
	share=$$($(PG_CONFIG) --sharedir) && mkdir -p "$(DESTDIR)$$share/extension" && \
	    umask 022 && sh sql/build.sh extension "$(DESTDIR)$$share/extension"

demo:
	@.ci/venv
	@.venv/bin/python -c 'from pg_mend._cluster import system_bindir; exit(not system_bindir())' || .ci/venv embedded
	@.venv/bin/pg-mend demo

deps:
	@.ci/deps

# T names files or folders of one suite to run instead of all; for Python it also takes pytest's options.
test: $(if $(T),$(if $(findstring tests_pgtap,$(T)),test-sql,test-python),test-sql test-python)

test-sql: deps
	$(CHECK_SQL) test $(T)

test-python: deps
	.venv/bin/pytest $(or $(T),$(IN_PARALLEL) -m 'not slow')

# What CI has no time for: tests that a check can fail, further variants of tests, and the plans of all statements.
test-slow: deps
	.venv/bin/pytest $(IN_PARALLEL) -m slow
	@.ci/lint plans

test-matrix: deps
	.ci/matrix $(PG_VERSIONS)

# Installs from the wheel, from a git URL and through migration tools, so it needs PyPI, npm and Java.
test-package: deps
	.venv/bin/pytest python/tests/packaged.py python/tests/migration_tools.py

# The Python tests, with the oldest versions that pyproject.toml allows put first on the path. It needs PyPI.
test-lowest: deps
	rm -rf build/lowest
	uv pip install --quiet --target build/lowest --resolution lowest-direct -r pyproject.toml --extra notify --extra web
	PYTHONPATH=$(CURDIR)/build/lowest $(MAKE) test-python

# Every job library that can be run, with its own worker. `make test` runs two of them.
test-libraries: deps
	@.ci/libraries
	PG_MEND_ALL_LIBRARIES=1 .venv/bin/pytest python/tests/libraries $(T)

# L names linters to run instead of all.
lint: deps
	@.ci/lint $(L)

coverage: deps
	$(CHECK_SQL) coverage $(T)

# B names measures to run instead of all, and takes options: B='cycles --quick', or B=--help.
bench: deps
	@$(WITH_HARNESS) -m bench $(B)

# D names scenarios to play instead of all, and takes options: D='weak --seeds 9', or D=--help.
drill: deps
	@$(WITH_HARNESS) -m bench.drill $(D)

# C takes options for the first run: C='--tasks 1000000', or C=--help.
chaos: deps
	$(WITH_HARNESS) -m chaos $(C)
	$(WITH_HARNESS) -m chaos.orders
	$(WITH_HARNESS) -m chaos.generated

docs: deps
	$(WITH_HARNESS) .ci/reference.py

clean:
	rm -rf build dist .venv .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find python .ci docs -name __pycache__ -prune -exec rm -rf {} +
