# The simulator needs MuJoCo 3.3.2, which has no build for a Python after 3.13.
PYTHON ?= $(file < .python-version)
OUT ?= runs/quickstart
BIN := .venv/bin
UV := .venv/uv/bin/uv

.PHONY: quickstart test lint test-quick test-slow test-gpu test-lerobot docs install \
  install-lerobot libraries

quickstart: install
	$(BIN)/affordwire quickstart --out "$(OUT)"

test: install
	$(MAKE) --no-print-directory -j2 lint test-quick

lint: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-quick: install
	$(BIN)/pytest -q -n 2 --dist loadfile

test-slow: install
	$(BIN)/pytest -q -m slow

test-gpu: install
	$(BIN)/python -m tests.gpu

test-lerobot: install-lerobot
	HF_HUB_OFFLINE=1 .venv/lerobot/bin/pytest -q tests/lerobot tests/sim/test_corruptions.py

docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

install: libraries .venv/installed

# uv finds that Python on this machine, or downloads it. Any python3 can install uv.
.venv/installed: pyproject.toml constraints.txt .python-version
	cd / && python3 -m venv "$(CURDIR)/.venv/uv"
	.venv/uv/bin/python -m pip install --quiet --constraint constraints.txt uv
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --python .venv --constraint constraints.txt --editable ".[libero,dev]" pip
	$(BIN)/python -W ignore -m compileall -qq -j0 -x "/tests?/" .venv/lib || true
	touch $@

install-lerobot: libraries .venv/lerobot/installed

.venv/lerobot/installed: .venv/installed constraints-lerobot.txt
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv/lerobot
	$(UV) pip install --quiet --python .venv/lerobot --constraint constraints-lerobot.txt \
	  --editable ".[libero,lerobot]" "lerobot[training]" plugins/* pytest hypothesis
	touch $@

# Rendering needs EGL, and robosuite's OpenCV needs GL and GLib. pip has none of them.
libraries:
	@if command -v apt-get >/dev/null && [ "$$(/sbin/ldconfig -p | \
	    grep -oE 'lib(EGL|GL|glib-2.0)\.so\.[01]' | sort -u | wc -l)" -lt 3 ]; then \
	  echo "Installing the system's OpenGL libraries"; \
	  sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	  $$sudo apt-get update && $$sudo apt-get install -y libegl1 libgl1 libgl1-mesa-dri libglib2.0-0; \
	fi
