"""Release ce77c95 had every name of 950b083, so its list stands for both."""

import json
import re

import pytest

import crec_lab
from crec_lab import course
from crec_lab.config import SETTING_NAMES
from crec_lab.lab.experiments.sweeps.grid import DEFAULTS, SOURCE_KEYS, SPELLINGS
from crec_lab.lab.methods import METHODS
from tests.released import interface
from tests.released.conftest import FIXTURES

RELEASED = json.loads((FIXTURES / "release-ce77c95/interface.json").read_text())
NOTEBOOKS = "".join(path.read_text("utf-8") for path in FIXTURES.glob("release-*/notebooks/*"))
DOTTED_NAMES = sorted(set(re.findall(r'course\.source\(\\"([\w.]+)', NOTEBOOKS)))


def test_every_function_and_class_takes_its_arguments():
    today = interface.names()
    for name, then in RELEASED["names"].items():
        now = today[name]
        assert now["by position"][: len(then["by position"])] == then["by position"], name
        assert set(then["by name"]) <= {*now["by name"], *now["by position"]}, name


def test_every_command_takes_its_flags():
    today = interface.flags()
    for command, flags in RELEASED["flags"].items():
        assert set(flags) <= set(today[command]), command


def test_settings_methods_and_grid_keys_keep_their_names():
    assert set(RELEASED["settings"]) <= set(SETTING_NAMES)
    assert set(RELEASED["methods"]) <= set(METHODS)
    assert set(RELEASED["grid keys"]) <= {*SOURCE_KEYS, *SPELLINGS, *DEFAULTS}


@pytest.mark.parametrize("table", ["result", "summary"])
def test_tables_keep_their_columns_in_order(table):
    make = crec_lab.results_table if table == "result" else crec_lab.summary_table
    released, runs = RELEASED[f"{table} columns"], crec_lab.load_runs(FIXTURES / "format-2")
    assert list(make(runs))[: len(released)] == released


def test_the_dotted_names_of_the_notebooks_show_their_source():
    assert len(DOTTED_NAMES) == 7
    for name in DOTTED_NAMES:
        assert f"def {name.rpartition('.')[2]}(" in course.source(name).data
