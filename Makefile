VENV := $(CURDIR)/.venv
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
PYTHON ?= python3
export PATH := $(VENV)/bin:$(PATH)

.PHONY: lab env test lint bench

lab: env
	"$(VENV)/bin/crec-lab" handout work
	"$(VENV)/bin/jupyter" lab --allow-root --ServerApp.root_dir=. work/01_tour.ipynb

test: env
	"$(VENV)/bin/pytest" --nbval-lax --nbval-current-env -n 2 --dist loadgroup

lint: env
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"

bench: env
	"$(VENV)/bin/python" -m benchmarks $(if $(DATA),--data "$(DATA)")

env: .venv/.ready

.venv/.ready: environment.yml pyproject.toml
	rm -rf .venv
ifneq ($(CONDA),)
	"$(CONDA)" env create --yes --prefix "$(VENV)" --file environment.yml
	"$(VENV)/bin/python" -m pip install --no-deps --editable .
else
	@echo "No micromamba, mamba or conda found: using pip, which cannot install detectron2."
	$(PYTHON) -m venv .venv
	"$(VENV)/bin/python" -m pip install --editable ".[test,timm]"
endif
	touch $@
