"""Reads a grid from a TOML file: every list in it is an axis."""

import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from crec_lab.config import DEFAULT_METHODS, SETTING_NAMES
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.datasets.refer import OFFICIAL_SPLIT_BY
from crec_lab.lab.experiments.run_spec import CONTROLS, RunSpec
from crec_lab.lab.experiments.sweeps.grid_point import GridPoint
from crec_lab.lab.support.places import bundled, user_path
from crec_lab.lab.support.text import read_text
from crec_lab.lab.support.user_code import absolute_reference, is_reference
from crec_lab.methods.options import option_defaults

PATHS = ("expressions", "weights", "detections", "detector_weights", "word_vectors")
SOURCE_KEYS = (
    *(
        "dataset",
        "split_by",
        "expressions",
        "tasks",
        "order",
        "min_word_count",
        "features",
        "weights",
    ),
    *("grid", "image_size", "boxes", "detections", "detector_weights"),
)
DEFAULTS = {"methods": list(DEFAULT_METHODS), "seeds": [0], "preset": "laptop"}
# As people write them; the command line has --methods and --seeds, but --dataset.
SPELLINGS = {"method": "methods", "seed": "seeds", "datasets": "dataset", "backbones": "backbone"}


class Grid(NamedTuple):
    points: list[GridPoint]
    slurm: dict[str, Any]  # sbatch options, as submitit names them


def read_grid(name: str, data: str = "data") -> Grid:
    """`name` is a file, or one of the lab's own grids. `data` holds the datasets."""
    path = _find(name)
    try:
        if not (shared := tomllib.loads("\n".join(read_text(path).splitlines()))):
            raise InputError('It is empty. Start with a line such as: methods = ["dmm"]')
        slurm, blocks = shared.pop("slurm", {}), shared.pop("block", [{}])
        if not isinstance(slurm, dict) or not isinstance(blocks, list):
            raise InputError("Write the headers as [slurm] and [[block]].")
        points = [
            point
            for block in blocks
            for point in _points(DEFAULTS | _spelled(shared) | _spelled(block), data, path.parent)
        ]
    except (ValueError, RecursionError) as error:
        raise InputError(f"In the grid {path}: {error}") from error
    return Grid(list({repr(point): point for point in points}.values()), slurm)


def _find(name: str) -> Path:
    folder = bundled("grids")
    own = {file.relative_to(folder).with_suffix("").as_posix() for file in folder.rglob("*.toml")}
    path = user_path(name)
    if path.is_file():
        return path.resolve()
    if name not in own:
        raise InputError(f"No grid {name}. Give a TOML file, or one of: {', '.join(sorted(own))}.")
    return folder / f"{name}.toml"


def _spelled(block: Any) -> dict[str, Any]:
    if not isinstance(block, dict):
        raise InputError("Start each block with a line [[block]].")
    return {SPELLINGS.get(key, str(key)).replace("-", "_"): value for key, value in block.items()}


def _points(block: dict[str, Any], data: str, home: Path) -> Iterator[GridPoint]:
    axes = {key: value if isinstance(value, list) else [value] for key, value in block.items()}
    for key, values in axes.items():
        if not values or not all(isinstance(value, int | float | str) for value in values):
            raise InputError(f"{key} must be a number or text, or a list of at least one of them.")
    methods = [_value("methods", method, home) for method in axes.pop("methods")]
    seeds, tuned = axes.pop("seeds"), axes.pop("tune", [])
    for name in tuned:
        if name in (*SOURCE_KEYS, "preset", "backbone") or len(axes.get(name, [])) < 2:
            raise InputError(
                f"tune names {name!r}. It must be an option or setting with a list of values."
            )
    for chosen in product(*axes.values()):
        given = {key: _value(key, value, home) for key, value in zip(axes, chosen, strict=True)}
        preset = given.pop("preset")
        source = _source({key: given.pop(key) for key in SOURCE_KEYS if key in given}, data)
        spec = RunSpec(methods, seeds, preset, given)  # a misspelt name stops the sweep now
        settings = {key: given[key] for key in (*SETTING_NAMES, *CONTROLS) if key in given}
        for method, name, found in zip(methods, spec.plain_names, spec.methods, strict=True):
            options = {key: given[key] for key in option_defaults(found.kind) if key in given}
            own = [key for key in tuned if key in settings | options]
            for seed in seeds:
                yield GridPoint(name, method, seed, preset, source, settings, options, own)


def _value(key: str, value: Any, home: Path) -> Any:
    if str(value).lower() == "none":  # TOML has no word for it
        return None
    if key in ("methods", "backbone", "optimizer") and is_reference(value):
        return absolute_reference(value, home, Path.cwd())
    if key in PATHS and (file := home / user_path(str(value))).is_file():
        return str(file)
    return value


def _source(given: dict[str, Any], data: str) -> dict[str, Any]:
    source = {"dataset": None if given.get("expressions") else "scenes"} | given
    if source["dataset"] == "scenes":
        return source
    if source["dataset"]:
        require_choice("dataset", source["dataset"], ["scenes", *OFFICIAL_SPLIT_BY])
    return source | {"data": str(user_path(data).resolve())}
