import ast
import re
import subprocess
import sys
from pathlib import Path

import crec_lab
from crec_lab import course

PACKAGE = Path(crec_lab.__file__).parent
# A module may import from its own layer and from those above it in this list.
LAYERS = [
    "_support",
    "config",
    "data",
    "features",
    "benchmark",
    "batching",
    "models",
    "regularizers buffer metrics evaluation",
    "methods",
    "trainer",
    "runs",
    "asking",
    "views",
    "experiments",
    "course",
    "cli __main__ __init__",
]
LAYER_OF = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for module in imports(file):
            if module.startswith("crec_lab."):
                assert LAYER_OF[module.split(".")[1]] <= LAYER_OF[own], f"{file} imports {module}"
            if module.startswith("detectron2"):
                assert file.name.startswith("detectron")
            if own == "methods" and module.startswith("crec_lab.models"):
                assert module in ("crec_lab.models.backbone", "crec_lab.models.modes")


def test_the_top_of_the_package_is_the_readmes_reading_list():
    readme = (PACKAGE.parent / "README.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\]\(crec_lab/([\w/]+\.py)\)", readme))
    assert all((PACKAGE / file).is_file() for file in listed)
    assert {file.name for file in PACKAGE.glob("[!_]*.py")} <= listed


def test_help_loads_nothing_heavy():
    code = "import sys, crec_lab.cli; print({'torch', 'numpy', 'pandas'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_loads_and_is_in_the_manual():
    manual = (Path(__file__).parent.parent / "docs/python.md").read_text(encoding="utf-8")
    for name in crec_lab.__all__:
        assert getattr(crec_lab, name).__name__ == name
        assert f"`{name}" in manual


def test_every_helper_of_the_course_loads_and_is_in_the_manual():
    manual = (Path(__file__).parent.parent / "docs/course.md").read_text(encoding="utf-8")
    for name in course.__all__:
        assert getattr(course, name).__name__ == name and f"`{name}(" in manual
