# Each target makes .venv when it is missing or older than pyproject.toml.
PYTHON ?= python3
BIN := .venv/bin
CUDA := $(shell nvidia-smi -L >/dev/null 2>&1 && echo ,cuda)
RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test test-all test-slow lint bench

demo: .venv/installed
	$(BIN)/jaxgames train ghostbusters --side ghost --opponent chase_total --games 1024 --out $(RUN)
	$(BIN)/jaxgames match ghostbusters $(RUN) chase_total --games 10000
	$(BIN)/jaxgames match ghostbusters $(RUN) mcts --games 64
	$(BIN)/jaxgames match ms_pacman cautious mcts --games 8

test: lint
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-all: test test-slow

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 2 -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-peers
	$(BIN)/python benchmarks/peers.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "jaxgames needs Python 3.11 or later; name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".$(if $(CUDA),[cuda])"
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*$(CUDA)]"
	touch $@
