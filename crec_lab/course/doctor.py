"""A self-test for before class. Each probe does its own imports, since those may be what fails."""

import importlib
import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import crec_lab
from crec_lab._support.errors import InputError

LIBRARIES = ("torch", "jupyterlab", "ipywidgets", "matplotlib", "seaborn", "pycocotools.coco")
BYTES_NEEDED = 1_000_000_000
REINSTALL = "Install the lab again, with `make env` or `pip install .`"


def libraries() -> str:
    for name in LIBRARIES:
        importlib.import_module(name)
    detectron2 = "with" if importlib.util.find_spec("detectron2") else "without the optional"
    return f"Python {sys.version.split()[0]}, {detectron2} detectron2"


def cache() -> str:
    from crec_lab._support.files import cache_folder

    cache_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache_folder()) as folder:
        if (free := shutil.disk_usage(folder).free) < BYTES_NEEDED:
            raise OSError(f"only {free / 1e9:.1f} GB is free in {cache_folder()}")
    return f"{free / 1e9:.0f} GB free in {cache_folder()}"


def training() -> str:
    benchmark = crec_lab.load_benchmark(tasks="animal, food")
    with TemporaryDirectory() as folder:
        runs = crec_lab.compare(["finetune", "er"], benchmark, folder=folder, width=8, epochs=1)
        crec_lab.explore_grounding(runs, benchmark=benchmark)
    return "the scenes are drawn, and two small models trained and were shown"


def jupyter() -> str:
    from jupyter_client.kernelspec import get_kernel_spec
    from jupyter_core.paths import jupyter_path

    extension = "@jupyter-widgets/jupyterlab-manager"
    if not any(Path(folder, extension).is_dir() for folder in jupyter_path("labextensions")):
        raise ImportError("JupyterLab's extension for widgets is missing")
    python = get_kernel_spec("python3").argv[0]
    python = sys.executable if python.startswith("python") else python  # as Jupyter resolves it
    if subprocess.run([python, "-c", "import crec_lab"], capture_output=True).returncode:
        raise ImportError(f"the kernel python3 runs {python}, which lacks crec_lab")
    return "widgets are installed, and the kernel finds crec_lab"


PROBES: dict[Callable[[], str], str] = {
    libraries: REINSTALL,
    cache: "Free 1 GB, or set CREC_LAB_CACHE to a folder that you can write to",
    training: "Mend what failed above; or run `crec-lab cache --clear all` and try again",
    jupyter: "Run `python -m ipykernel install --sys-prefix` and `pip install jupyterlab_widgets`",
}


def examine() -> None:
    failures = 0
    for probe, advice in PROBES.items():
        try:
            print(f"ok      {probe.__name__}: {probe()}", flush=True)
        except Exception as error:
            failures += 1
            print(f"FAILED  {probe.__name__}: {error}\n        {advice}.", flush=True)
    if failures:
        raise InputError(f"{failures} of {len(PROBES)} checks failed. What to do is above.")
    print("Ready for class.")
