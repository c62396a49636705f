PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-s3 lint benchmark

demo: .venv/.installed
	$(BIN)/tfnodule demo --out demo

test: .venv/.installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The s3 extra holds TensorFlow at an older version, so it gets an environment of its own.
test-s3:
	$(PYTHON) -m venv .venv-s3
	.venv-s3/bin/pip install --editable '.[s3]' pytest 'moto[server]'
	.venv-s3/bin/pytest tests/test_storage.py

benchmark: .venv/.installed
	$(BIN)/pip install --editable '.[bench]'
	$(BIN)/python tools/benchmark.py

.venv/.installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@
