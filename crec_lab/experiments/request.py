"""Checks which methods, seeds and settings were asked for, before anything is trained."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from joblib import cpu_count

from crec_lab._support.devices import require_device
from crec_lab._support.errors import InputError, require_choice, require_integer
from crec_lab._support.files import PathLike, cache_folder
from crec_lab.benchmark import Benchmark
from crec_lab.config import SETTING_NAMES, choose_recipe, make_settings
from crec_lab.methods import METHODS, named_method, option_names
from crec_lab.methods.method import Method
from crec_lab.runs.job import Job

MOST_WORKERS = 4  # by default; each takes about half a gigabyte

MethodLike = str | Method | type[Method]
Methods = Iterable[MethodLike] | Mapping[str, MethodLike]


class Request:
    def __init__(
        self, methods: Methods, seeds: Iterable[int], preset: str, overrides: Mapping[str, Any]
    ) -> None:
        self.requested = _by_name(methods)
        self.seeds, self.preset, self.overrides = list(seeds), preset, overrides
        self.settings = {name: value for name, value in overrides.items() if name in SETTING_NAMES}
        _require_distinct("seed", self.seeds)
        for seed in self.seeds:
            require_integer("A seed", seed, 0)

        recipe = choose_recipe(preset, "scenes")  # the same checks pass with any data
        built = self.methods(recipe).values()
        options = {name for method in built for name in option_names(type(method))}
        for name in overrides:
            require_choice("setting", name, [*SETTING_NAMES, *sorted(options)])
        settings = make_settings(recipe, 1, **self.settings)
        self.device, self.threads = settings.device, settings.threads

    def workers(self, asked: int | None) -> int:
        """How many of the runs to train at once, on this machine."""
        require_device(self.device)
        return count_workers(asked, self.threads if self.device == "cpu" else 0)

    def methods(self, recipe: str) -> dict[str, Method]:
        return {name: _build(m, recipe, self.overrides) for name, m in self.requested.items()}

    def jobs(self, benchmark: Benchmark, folder: PathLike | None) -> list[Job]:
        recipe = choose_recipe(self.preset, benchmark.dataset.name)
        settings = make_settings(recipe, len(benchmark.tasks), **self.settings)
        root = Path(folder).expanduser().resolve() if folder else cache_folder() / "runs"
        return [
            Job(name, method, benchmark, settings, seed, root)
            for name, method in self.methods(recipe).items()
            for seed in self.seeds
        ]


def count_workers(asked: int | None, threads: int) -> int:
    """By default one run a core: small models gain more from that than from many threads."""
    if asked is None:
        asked = max(1, min(cpu_count() // threads, MOST_WORKERS)) if threads else 1
    require_integer("workers", asked, 1)
    return asked


def _by_name(methods: Any) -> dict[str, MethodLike]:
    if isinstance(methods, Mapping):
        named = list(methods.items())
    else:
        named = [(_name_of(m), m) for m in ([methods] if isinstance(methods, str) else methods)]
    _require_distinct("method", [name for name, _ in named])
    return dict(named)


def _build(method: MethodLike, recipe: str, overrides: Mapping[str, Any]) -> Method:
    options: dict[str, Any] = {}
    if isinstance(method, str):
        method, options = named_method(method, recipe)
    kind = _class_of(method)
    options |= {name: overrides[name] for name in option_names(kind) if name in overrides}
    if isinstance(method, type):
        return method(**options)
    return replace(method, **options) if options else method


def _name_of(method: MethodLike) -> str:
    """A name as it is; a class's name; and for an instance, the options that it changed."""
    if isinstance(method, str):
        return method
    kind = _class_of(method)
    name = next((name for name, (known, _) in METHODS.items() if known is kind), kind.__name__)
    if isinstance(method, type):
        return name
    values = [(field, getattr(method, field.name)) for field in fields(method) if field.init]
    changed = [
        f"{field.name}={value}"
        for field, value in values
        if isinstance(value, int | float | str | None) and value != field.default
    ]
    return f"{name}({', '.join(changed)})" if changed else name


def _class_of(method: Method | type[Method]) -> type[Method]:
    kind = method if isinstance(method, type) else type(method)
    if not issubclass(kind, Method):
        raise InputError(f"{method!r} is no method. Give a name, or a subclass of crec_lab.Method.")
    return kind


def _require_distinct(what: str, values: Sequence[object]) -> None:
    if not values:
        raise InputError(f"Give at least one {what}.")
    for value in values:
        if values.count(value) > 1:
            raise InputError(f"The {what} {value!r} is given twice. Keep one.")
