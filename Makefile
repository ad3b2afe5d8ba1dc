# Each target makes .venv when it is missing or older than pyproject.toml.
PYTHON ?= python3
BIN := .venv/bin
# CUDA 13 needs driver 580 and compute capability 7.5; any other NVIDIA GPU gets CUDA 12.
CUDA := $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null \
	| awk -F, '/^[0-9]/ { print ($$1 + 0 >= 580 && (NF < 2 || $$2 + 0 >= 7.5) ? "cuda13" : "cuda12"); exit }')
COMMA := ,
RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test test-all lint bench test-gpu bench-gpu

demo: .venv/installed
	$(BIN)/jaxgames train ghostbusters --side ghost --opponent chase_total --games 1024 --out $(RUN)
	$(BIN)/jaxgames match ghostbusters $(RUN) chase_total --games 10000
	$(BIN)/jaxgames match ghostbusters $(RUN) mcts --games 64
	$(BIN)/jaxgames match ms_pacman cautious mcts --games 8

test: lint
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

test-all: lint
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-peers
	$(BIN)/python benchmarks/peers.py

# These two install nothing if $(PYTHON) has jax, flax and optax. They then need no network, and
# find any other package in gpu-kit, which `make gpu-kit` fills on a machine that has one.
ifneq ($(filter test-gpu bench-gpu,$(MAKECMDGOALS)),)
HAS_JAX := $(shell $(PYTHON) -c 'from importlib.util import find_spec; \
	print("yes" * all(map(find_spec, ["jax", "flax", "optax"])))')
endif
GPU_PYTHON := PYTHONPATH=.:gpu-kit$${PYTHONPATH:+:$$PYTHONPATH} $(if $(HAS_JAX),$(PYTHON),$(BIN)/python)
KIT_PLATFORM ?= manylinux2014_x86_64

test-gpu: $(if $(HAS_JAX),,.venv/installed-dev)
	JAX_PLATFORMS=$(if $(CUDA),cuda$(COMMA))cpu $(GPU_PYTHON) -m pytest -n auto --maxprocesses 8 \
		tests/test_devices.py tests/ops/test_control.py tests/search/test_mcts.py \
		-k "not clearly_beats and not analysis and not one_kernel"

bench-gpu: $(if $(HAS_JAX),,.venv/installed-mctx)
	$(GPU_PYTHON) benchmarks/gpu.py

gpu-kit:
	$(PYTHON) -m pip install --quiet --no-deps --no-compile --only-binary :all: --target $@ \
		--platform $(KIT_PLATFORM) safetensors pytest pytest-xdist execnet iniconfig packaging \
		pluggy mctx chex toolz tyro docstring-parser typeguard

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "jaxgames needs Python 3.14 or later; name one, as in: make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".$(if $(CUDA),[$(CUDA)])"
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*$(if $(CUDA),$(COMMA)$(CUDA))]"
	touch $@
