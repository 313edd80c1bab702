import ast
import inspect
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import crec_lab
from crec_lab import course

PACKAGE = Path(crec_lab.__file__).parent
AROUND_THE_LIBRARY = ("extras", "lab", "course", "cli")
# A module may import from its own layer and from those above it in this list.
LAYERS = [
    "errors config seeds class_text",
    "data",
    "benchmark",
    "batching models",
    "regularizers buffer metrics evaluation optimizers stream",
    "methods",
    "trainer",
    "extras",
    "lab lab.support",
    "lab.datasets",
    "lab.migrations",
    "lab.features",
    "lab.loading lab.method_names lab.backbones lab.recipes lab.word_vectors",
    "lab.runs",
    "lab.analysis",
    "lab.experiments",
    "lab.views",
    "lab.training",
    "course",
    "cli __main__ __init__",
]
LAYER_OF = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}
FILES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): ast.parse(file.read_text("utf-8"))
    for file in PACKAGE.rglob("*.py")
}
LIBRARY = [name for name in FILES if not name.startswith((*AROUND_THE_LIBRARY, "__"))]
ALLOWED_IN_THE_LIBRARY = (
    "torch numpy regex collections contextlib copy dataclasses functools hashlib inspect "
    "itertools math operator pathlib random re typing unicodedata ast enum linecache textwrap"
)


def imports(name):
    for node in ast.walk(FILES[name]):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def layer_of(name):
    first, second, *_ = [*name.split("."), ""]
    return LAYER_OF.get(f"{first}.{second}", LAYER_OF.get(first))


def test_imports_point_one_way():
    for name in FILES:
        for module in imports(name):
            inside = module.removeprefix("crec_lab.")
            if inside != module and layer_of(inside) is not None:
                assert layer_of(inside) <= layer_of(name), f"{name} imports {module}"
            if module.startswith("detectron2"):
                assert name.startswith("lab.features.detectron")
            is_method = name.startswith(("methods", "extras")) and name != "extras.aligned"
            if is_method and inside.startswith("models"):
                assert inside.startswith(("models.backbone", "models.modes"))


def test_every_part_has_its_place_in_the_order():
    parts = [".".join(name.split(".")[:2]) for name in FILES if name.startswith("lab.")]
    assert set(parts) - {"lab.__init__"} <= LAYER_OF.keys()


def test_no_two_files_or_folders_share_a_name():
    paths = {file.with_suffix("") for file in PACKAGE.rglob("[!_]*.py")}
    paths |= {file.parent for file in PACKAGE.rglob("__init__.py")}
    assert [name for name, count in Counter(p.name for p in paths).items() if count > 1] == []


def test_the_library_stands_alone():
    own = {name.partition(".")[0] for name in LIBRARY}
    for name in LIBRARY:
        for first, second, *_ in (f"{module}.".split(".") for module in imports(name)):
            is_own = first == "crec_lab" and second in own
            assert is_own or first in ALLOWED_IN_THE_LIBRARY.split(), f"{name} imports {first}"


def test_no_private_name_of_another_package_is_used():
    named_tuples = {"_replace", "_asdict", "_fields", "_make", "_exit"}  # and os._exit: all public
    nodes = [node for tree in FILES.values() for node in ast.walk(tree)]
    ours = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    ours |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    used = {node.attr for node in attributes}
    used |= {part for name in FILES for module in imports(name) for part in module.split(".")}
    assert {name for name in used if re.match("_[^_]", name)} <= ours | named_tuples


def test_the_top_of_the_package_is_the_manuals_reading_list():
    page = (PACKAGE.parent / "docs/python.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\]\(../crec_lab/([\w/]+\.py)\)", page))
    assert all((PACKAGE / file).is_file() for file in listed)
    assert {file.name for file in PACKAGE.glob("[!_]*.py")} <= listed


def test_help_loads_nothing_heavy():
    code = "import sys, crec_lab.cli; print({'torch', 'numpy', 'pandas'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (crec_lab, crec_lab.buffer, crec_lab.regularizers, course)
    for name in module.__all__
    if name not in ("buffer", "regularizers")
}


def test_every_public_name_is_in_the_sites_reference():
    site = (PACKAGE.parent / "docs/site/_quarto.yml").read_text(encoding="utf-8")
    for name, code in PUBLIC.items():
        assert name.endswith(f".{code.__name__}")
        assert re.search(rf"\b{name.removeprefix('crec_lab.')}\b", site.split("quartodoc:")[1])


def test_every_public_function_class_and_hook_documents_its_arguments():
    for name, code in PUBLIC.items():
        assert code.__doc__ and not code.__doc__.startswith(f"{code.__name__}("), name
        functions = [code]
        if inspect.isclass(code):
            functions = [f for n, f in vars(code).items() if n[0] != "_" and inspect.isfunction(f)]
            options = inspect.get_annotations(code) if issubclass(code, crec_lab.Method) else {}
            assert code is crec_lab.Method or all(option in code.__doc__ for option in options)
        for function in functions:
            text = inspect.getdoc(function)  # a hook inherits that of Method
            arguments = set(inspect.signature(function).parameters) - {"self", "_model"}
            assert text and arguments <= set(re.findall(r"\w+", text)), function


def test_the_citation_and_the_changelog_name_this_version():
    version = crec_lab.__version__
    assert f"\nversion: {version}\n" in (PACKAGE.parent / "CITATION.cff").read_text("utf-8")
    assert f"\n## {version}," in (PACKAGE.parent / "CHANGELOG.md").read_text("utf-8")
