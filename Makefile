VENV := $(CURDIR)/.venv
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
SITE_TOOLS := $(CURDIR)/build/site-tools
LOWEST := $(CURDIR)/build/lowest
TEST_OPTIONS ?= --nbval-lax --nbval-current-env -n 2 --dist loadgroup
QUICK_TESTS := $(addprefix tests/,batching data models methods extras test_architecture.py \
	test_buffer.py test_metrics.py test_own_loop.py test_regularizers.py test_stream.py)
ENVIRONMENT ?= environment.yml
PYTHON ?= python3
CPU_TORCH := --extra-index-url https://download.pytorch.org/whl/cpu
export PATH := $(VENV)/bin:$(PATH)

.PHONY: lab env quick test lint bench lowest nbgrader site windows

lab: env
	"$(VENV)/bin/crec-lab" handout work
	"$(VENV)/bin/jupyter" lab --allow-root --ServerApp.root_dir=work work/01_tour.ipynb

# The library and the methods, without files, processes, figures or notebooks.
quick: env
	"$(VENV)/bin/pytest" -q -n 2 -m "not slow" $(QUICK_TESTS)

test: env
	"$(VENV)/bin/pytest" $(TEST_OPTIONS)

lint: env
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"

bench: env
	"$(VENV)/bin/python" -m benchmarks $(if $(DATA),--data "$(DATA)")

# The course and the manual as web pages, in build/site/_site. lychee fails on a broken link.
site: env $(SITE_TOOLS)/.ready
	"$(VENV)/bin/python" docs/site/stage.py build/site
	cp "$(SITE_TOOLS)/fonts/DejaVuMathTeXGyre.ttf" build/site
	cd build/site && "$(SITE_TOOLS)/bin/quartodoc" build
	"$(CONDA)" run --prefix "$(SITE_TOOLS)" quarto render build/site --quiet
	"$(SITE_TOOLS)/bin/lychee" --offline --include-fragments --no-progress "build/site/_site/**/*.html"

$(SITE_TOOLS)/.ready: Makefile
	$(if $(CONDA),,$(error make site needs micromamba, mamba or conda))
	rm -rf "$(SITE_TOOLS)"
	"$(CONDA)" create --yes --prefix "$(SITE_TOOLS)" --channel conda-forge quarto lychee font-ttf-dejavu python=3.12 pip
	"$(SITE_TOOLS)/bin/python" -m pip install --quiet "quartodoc==0.11.*" "griffe<2"
	touch "$@"

# Marking with nbgrader. It has its own environment, since it would add menus to students' JupyterLab.
nbgrader: env
	"$(VENV)/bin/python" -m venv --system-site-packages build/nbgrader
	build/nbgrader/bin/python -m pip install --quiet nbgrader
	PATH="$(CURDIR)/build/nbgrader/bin:$$PATH" python -m pytest -q tests/course/test_grading.py -k nbgrader

# The tests against Python 3.11 and the lowest versions that pyproject.toml allows.
lowest: UV = "$(LOWEST)/bin/uv" pip install --python "$(LOWEST)"
lowest:
	rm -rf "$(LOWEST)"
	"$(CONDA)" create --yes --prefix "$(LOWEST)" --channel conda-forge python=3.11 uv
	$(UV) --resolution lowest-direct --editable ".[timm]"
	$(UV) --editable ".[test]" "jupyterlab-widgets<3"  # the front end of ipywidgets 7
	PATH="$(LOWEST)/bin:$$PATH" "$(LOWEST)/bin/pytest" $(TEST_OPTIONS)

# The tests on Windows' Python, under Wine.
windows:
	tests/wine.sh $(TEST_OPTIONS)

env: .venv/.ready

.venv/.ready: environment.yml pyproject.toml
	rm -rf .venv
ifneq ($(CONDA),)
	"$(CONDA)" env create --yes --prefix "$(VENV)" --file "$(ENVIRONMENT)"
	"$(VENV)/bin/python" -m pip install --no-deps --editable .
else
	@echo "No micromamba, mamba or conda found: using pip, which cannot install detectron2."
	@echo "If pip cannot reach download.pytorch.org, on Linux it takes a torch with 3 GB of CUDA."
	$(PYTHON) -m venv .venv
	"$(VENV)/bin/python" -m pip install --editable ".[test,photographs]" $(CPU_TORCH)
endif
	touch $@
