PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/.installed
	$(BIN)/tfnodule demo --out demo

test: .venv/.installed
	$(BIN)/pytest

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.installed
	$(BIN)/pip install --editable '.[bench]'
	$(BIN)/python tools/benchmark.py train

.venv/.installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@
