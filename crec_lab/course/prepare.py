"""Fills one folder with the data and the runs that each student would otherwise make."""

import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from crec_lab import __version__
from crec_lab.course.handout import handout_of, solutions
from crec_lab.errors import InputError
from crec_lab.lab.datasets.sources import load_dataset
from crec_lab.lab.features.detr import default_detector
from crec_lab.lab.features.hub import pretrained
from crec_lab.lab.features.vision_language import default_vision_model, loaded_once
from crec_lab.lab.runs.identity import library_now
from crec_lab.lab.support.files import lock, rename
from crec_lab.lab.support.places import PREPARED_RECORD
from crec_lab.lab.support.records import write_record

log = logging.getLogger(__name__)


def prepare_folder(folder: Path, data: Path | None, with_detector: bool, with_vision: bool) -> None:
    """Runs the unsolved handouts with the folder as their cache, so no solution ends up in it."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / PREPARED_RECORD).exists():
        raise InputError(f"{folder} holds other files, which all could then read. Give a new one.")
    archive = data / "refcoco.zip" if data and data.is_dir() else data
    if archive and not (archive.is_file() and load_dataset(archive).name == "refcoco"):
        raise InputError(f"{archive} is not RefCOCO's zip. `crec-lab fetch refcoco` gets that.")
    if data and folder.is_relative_to(data.resolve()):
        raise InputError(f"{data} is copied into the new folder, so put that outside it.")
    with lock(folder):
        write_record(
            folder / PREPARED_RECORD, {"crec_lab": __version__, "library": library_now().digest}, 1
        )
        if data and data.is_dir():
            shutil.copytree(data, folder / "data", dirs_exist_ok=True)
        elif data:
            (folder / "data").mkdir(exist_ok=True)
            partial = folder / "data" / ".refcoco.partial"
            shutil.copyfile(data, partial)
            rename(partial, folder / "data" / "refcoco.zip")
        if with_detector:
            for part in pretrained("AutoModelForObjectDetection", default_detector()):
                part.save_pretrained(folder / "detector")
        if with_vision:
            vision = loaded_once(default_vision_model())
            for part in (vision.model, vision.processor):
                part.save_pretrained(folder / "vision")
        for solution in solutions():
            log.info("Running %s.", solution.name)
            _run_handout(solution, folder)
    for path in (folder, *folder.rglob("*")):
        with suppress(OSError):  # a memory stick has no permissions
            path.chmod(0o755 if path.is_dir() else 0o644)


def _run_handout(solution: Path, folder: Path) -> None:
    places = {"CREC_LAB_CACHE": str(folder), "CREC_LAB_PREPARED": str(folder), "CREC_LAB_DATA": ""}
    client = NotebookClient(handout_of(solution))
    with TemporaryDirectory() as scratch:
        try:
            client.execute(cwd=scratch, env=os.environ | places, stderr=DEVNULL)
        except CellExecutionError as error:
            raise InputError(
                f"{solution.name} stopped with {error.ename}: {error.evalue}. Try "
                "`crec-lab doctor`. The same command carries on from here."
            ) from error
        except DeadKernelError as error:
            raise InputError(
                f"Python was killed in {solution.name}, perhaps for lack of memory. The same "
                "command carries on from here."
            ) from error
