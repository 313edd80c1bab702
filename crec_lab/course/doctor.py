"""A self-test for before class. Each probe does its own imports, since those may be what fails."""

import importlib
import importlib.metadata
import importlib.util
import json
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.version import Version

import crec_lab
from crec_lab.errors import InputError

LIBRARIES = ("torch", "jupyterlab", "ipywidgets", "matplotlib", "seaborn", "pycocotools.coco")
BYTES_NEEDED = 1_000_000_000  # of memory, and on disk
LONGEST_CACHE_PATH = 150  # on Windows, so that a run's files stay within its limit
REINSTALL = "Install the lab again, with `make env` or the README's pip command"


class Fault(Exception):
    """What is wrong, and advice that fits better than the probe's general one."""


def libraries() -> str:
    torch, *_ = map(importlib.import_module, LIBRARIES)
    for needed in map(Requirement, importlib.metadata.requires("crec-lab") or []):
        if not needed.marker:
            found = importlib.metadata.version(needed.name)
            if not needed.specifier.contains(found, prereleases=True):
                raise ImportError(f"{needed.name} is {found}, and the lab needs {needed.specifier}")
    detectron2 = "with" if importlib.util.find_spec("detectron2") else "without the optional"
    unused = torch.version.cuda and not torch.cuda.is_available()
    return (
        f"Python {sys.version.split()[0]}, torch {torch.__version__}, {detectron2} detectron2"
        + ("; torch has 3 GB of CUDA libraries, and no GPU for them" if unused else "")
    )


def memory() -> str:
    from crec_lab.lab.experiments.pool import count_workers
    from crec_lab.lab.support.machine import memory_limit

    limit = memory_limit()
    if limit < BYTES_NEEDED:
        raise MemoryError(f"the limit is {limit / 1e9:.1f} GB")
    return f"{limit / 1e9:.1f} GB; runs at once: {count_workers(None, 1)}"


def cache() -> str:
    from crec_lab.lab.runs.identity import library_now
    from crec_lab.lab.support.places import PREPARED_RECORD, cache_folder
    from crec_lab.lab.support.records import prepared_folder, read_record

    if platform.system() == "Windows" and len(str(cache_folder())) > LONGEST_CACHE_PATH:
        raise Fault(f"{cache_folder()} is too long for Windows", "Set a shorter CREC_LAB_CACHE")
    cache_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache_folder()) as trial:
        free = shutil.disk_usage(trial).free
        if free < BYTES_NEEDED:
            raise OSError(f"only {free / 1e9:.1f} GB is free in {cache_folder()}")
    folder = prepared_folder()
    if folder and read_record(folder / PREPARED_RECORD, 1).get("library") != library_now().digest:
        raise Fault(
            f"another version of the lab prepared {folder}, so its runs would be trained again",
            "Install that version, or run `crec-lab prepare` on the folder with this one",
        )
    also = f"; prepared runs in {folder}" if folder else ""
    return f"{free / 1e9:.0f} GB free in {cache_folder()}{also}"


def training() -> str:
    benchmark = crec_lab.load_benchmark(tasks="animal, food")
    with TemporaryDirectory() as folder:
        runs = crec_lab.compare(["finetune", "er"], benchmark, folder=folder, width=8, epochs=1)
        crec_lab.explore_grounding(runs, benchmark=benchmark)
    return "the scenes are drawn, and two small models trained and were shown"


def detector() -> str:
    import PIL.Image

    from crec_lab.lab.features.detr import default_detector, hub_detector

    hub_detector(default_detector())(PIL.Image.new("RGB", (64, 64)))
    return f"{default_detector()} is on this computer, and works without a network"


def vision() -> str:
    import numpy as np
    import PIL.Image

    from crec_lab.lab.features.vision_language import default_vision_model, loaded_once

    loaded_once(default_vision_model())(PIL.Image.new("RGB", (64, 64)), np.array([[0, 0, 9, 9]]))
    return f"{default_vision_model()} is on this computer, and works without a network"


def jupyter() -> str:
    _require_widgets()
    _require_kernel()
    return "widgets are installed, and the kernel finds crec_lab"


def _require_widgets() -> None:
    import ipywidgets
    from jupyter_core.paths import jupyter_path

    name = "@jupyter-widgets/jupyterlab-manager/package.json"
    files = [
        file for folder in jupyter_path("labextensions") if (file := Path(folder, name)).exists()
    ]
    if not files:
        raise Fault(
            "JupyterLab's extension for widgets is missing", "Run `pip install jupyterlab_widgets`"
        )
    found = json.loads(files[0].read_bytes())["version"]
    if (Version(ipywidgets.__version__).major >= 8) != (int(found.partition(".")[0]) >= 5):
        raise Fault(
            f"JupyterLab would load its extension for widgets in version {found}, which cannot "
            f"show those of ipywidgets {ipywidgets.__version__}",
            f"Update ipywidgets and jupyterlab_widgets together, or delete {files[0].parent}",
        )


def _require_kernel() -> None:
    from jupyter_client.kernelspec import get_kernel_spec

    kernel = get_kernel_spec("python3")
    python = kernel.argv[0]
    python = sys.executable if python.startswith("python") else python  # as Jupyter resolves it
    command = [python, "-P", "-c", "import crec_lab"]
    if not shutil.which(python) or subprocess.run(command, capture_output=True).returncode:
        raise Fault(
            f"the kernel python3 in {kernel.resource_dir} runs {python}, which lacks crec_lab",
            f"Replace it: `{sys.executable} -m ipykernel install --user`, or delete that folder",
        )


PROBES: dict[Callable[[], str], str] = {
    libraries: REINSTALL,
    memory: "Ask the hub's administrator for 1 GB; 2 GB let two runs train at once",
    cache: "Free 1 GB, or set CREC_LAB_CACHE to a folder that you can write to",
    training: "Mend what failed above; or run `crec-lab cache --clear all` and try again",
    jupyter: "Run `python -m ipykernel install --sys-prefix`",
}


def examine(with_detector: bool = False, with_vision: bool = False) -> None:
    failures, probes = 0, dict(PROBES)
    if with_detector:
        probes[detector] = "Or set CREC_LAB_DETECTOR to a folder with a copy of the model"
    if with_vision:
        probes[vision] = "Or set CREC_LAB_VISION to a folder with a copy of the model"
    for probe, advice in probes.items():
        try:
            print(f"ok      {probe.__name__}: {probe()}", flush=True)
        except Exception as error:
            failures += 1
            fault, advice = error.args if isinstance(error, Fault) else (error, advice)
            print(f"FAILED  {probe.__name__}: {fault}\n        {advice}.", flush=True)
    if failures:
        raise InputError(f"{failures} of {len(probes)} checks failed. What to do is above.")
    print("Ready for class.")
