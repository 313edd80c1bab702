"""Lays out the site's sources for Quarto: `python docs/site/stage.py FOLDER`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from crec_lab.course.diagrams import DIAGRAMS, diagram
from crec_lab.course.handout import HIDDEN_TESTS, SOLUTION, handout_of, solutions, write_handouts
from crec_lab.course.recorded_runs import plot_measured

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
MARKERS = re.compile(r"^ *### (BEGIN|END) SOLUTION\n?", re.MULTILINE)
# quartodoc shows the arguments of a dataclass, but not those of a NamedTuple.
NAMED_TUPLE = re.compile(r"^class (\w+)\(NamedTuple\):", re.MULTILINE)
AS_DATACLASS = r"from dataclasses import dataclass\n@dataclass\nclass \1:"
WIDGET = "*In JupyterLab this picture has controls.*"
PENALTIES = ["first-task", "ewc", "mas", "w-im", "joint"]
PARTS = ["mas", "w-im", "m-em-random", "m-em", "dmm"]
RESULTS = {  # the slides' figures
    "penalties-work": ("languages", PENALTIES),
    "penalties-gain-less": (["scenes", "CRefCOCO, OWL-ViT"], ["first-task", "ewc", "mas"]),
    "ablation": (["paper", "CRefCOCO, OWL-ViT"], PARTS),
    "families": (["scenes", "languages"], ["mas", "lwf", "er", "experts"]),
    "adapters": ("CRefCOCO+, adapter", ["frozen", "first-task", "mas", "experts", "joint"]),
}


def stage(folder: Path) -> None:
    """The pages keep their places, so that their links hold."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(HERE, folder, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    for name in ("docs", "crec_lab"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("site", "*.pyc"))
    for module in (folder / "crec_lab").rglob("*.py"):
        module.write_text(NAMED_TUPLE.sub(AS_DATACLASS, module.read_text("utf-8")), "utf-8")
    for name in ("LICENSE", "CHANGELOG.md"):
        shutil.copy(ROOT / name, folder)
    readme = (ROOT / "README.md").read_text("utf-8")
    start = f"## Start\n\n{downloads(folder / 'downloads')}\n"
    (folder / "index.md").write_text(readme.replace("## Start\n", start), "utf-8")
    for page in folder.rglob("*.md"):
        text = page.read_text("utf-8").replace("../README.md", "../index.md")
        page.write_text(text.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"), "utf-8")
    write_handouts(folder / "handouts")
    (folder / "notebooks").mkdir()
    for solution in solutions():
        nbformat.write(web_page(solution), folder / "notebooks" / solution.name)
    for name in DIAGRAMS:
        diagram(name).savefig(folder / "slides" / f"{name}.png", dpi=160)
    for name, arguments in RESULTS.items():
        plot_measured(*arguments).savefig(folder / "slides" / f"{name}.png", dpi=160)


def downloads(folder: Path) -> str:
    """Builds the source archive and the wheel, and returns a paragraph that offers them."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-d", folder], cwd=ROOT, check=True)
    [source], [wheel] = folder.glob("*.tar.gz"), folder.glob("*.whl")
    return (
        f"Download [the source](downloads/{source.name}), unpack it, and type the commands below "
        f"in its folder. Or download only [the wheel](downloads/{wheel.name}), which has the "
        f'notebooks too, and use `pip install "{wheel.name}[photographs]"` as pip\'s line.'
    )


def web_page(solution: Path) -> NotebookNode:
    """The solved notebook, with each solution folded away below its stub."""
    notebook, cells = nbformat.read(solution, as_version=4), []
    for cell, stub in zip(notebook.cells, handout_of(solution).cells, strict=False):
        if SOLUTION.search(cell.source):
            asked, solved = stub.source, MARKERS.sub("", cell.source).rstrip()
            if cell.cell_type == "code":
                asked, solved = (f"```python\n{text}\n```" for text in (asked, solved))
            folded = f"<details><summary>Solution</summary>\n\n{solved}\n\n</details>"
            cells.append(new_markdown_cell(f"{asked}\n\n{folded}"))
        else:
            cell.source = HIDDEN_TESTS.sub("", cell.source)
            cells.append(cell)
        for output in cell.get("outputs", ()):
            # For a table in HTML, Quarto would load jQuery from another host.
            if table := output.get("data", {}).pop("text/html", None):
                output.data["text/markdown"] = f"```{{=html}}\n{table}\n```"
        if cell.cell_type == "code" and ".explore_" in cell.source:
            cells.append(new_markdown_cell(WIDGET))
    handout = f'<a href="../handouts/{solution.name}" download>Download the handout</a>'
    cells.insert(
        1, new_markdown_cell(f"{handout}, to run it [on your computer](../docs/course.md).")
    )
    notebook.cells = cells
    return notebook


if __name__ == "__main__":
    stage(Path(sys.argv[1]).resolve())
