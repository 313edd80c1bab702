"""Checks which methods, seeds and settings were asked for, before anything is trained."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.config import SETTING_NAMES, choose_recipe, make_settings
from crec_lab.errors import InputError, require_choice, require_flag, require_integer
from crec_lab.lab.experiments import advice
from crec_lab.lab.experiments.pool import count_workers
from crec_lab.lab.methods import name_of_class, named_method
from crec_lab.lab.models import settings_for, with_names
from crec_lab.lab.runs.job import Job
from crec_lab.lab.runs.names import label
from crec_lab.lab.support.digests import benchmark_digest
from crec_lab.lab.support.files import PathLike, cache_folder, user_path
from crec_lab.lab.support.machine import require_device
from crec_lab.lab.support.user_code import is_reference, resolve
from crec_lab.methods.method import Method
from crec_lab.methods.options import option_defaults, options_of
from crec_lab.models import BACKBONES

CONTROLS = ("reuse", "on_step")  # overrides that change no number
# A method may have an option of such a name, and then keeps the keyword.
YIELD_TO_OPTIONS = ("optimizer", "online", "blur", "windows", *CONTROLS)

MethodLike = str | Method | type[Method]
Methods = Iterable[MethodLike] | Mapping[str, MethodLike]


class Request:
    def __init__(
        self, methods: Methods, seeds: Iterable[int], preset: str, overrides: Mapping[str, Any]
    ) -> None:
        self.requested = _by_name(methods)
        self.seeds, self.preset, self.overrides = list(seeds), preset, overrides
        _require_distinct("seed", self.seeds)
        for seed in self.seeds:
            require_integer("A seed", seed, 0)

        recipe = choose_recipe(preset, "scenes")  # the same checks pass with any data
        options = {name for method in self.methods(recipe).values() for name in options_of(method)}
        for name in overrides:
            if name not in options and name not in SETTING_NAMES:
                _refuse_undeclared(name, self.requested.values())
            require_choice("setting", name, [*SETTING_NAMES, *CONTROLS, *sorted(options)])
        given = {
            k: v for k, v in overrides.items() if k not in options or k not in YIELD_TO_OPTIONS
        }
        settings = {name: given[name] for name in SETTING_NAMES if name in given}
        self.settings, self.backbone, self.optimizer = with_names(settings)
        self.controls = {name: given[name] for name in CONTROLS if given.get(name) is not None}
        require_flag("reuse", self.controls.get("reuse", True))
        if not callable(self.controls.get("on_step", print)):
            raise InputError("on_step must be a function of the step, the task and the loss.")
        checked = make_settings(recipe, 1, **self.settings)
        self.device, self.threads = checked.device, checked.threads

    def workers(self, asked: int | None, extra_bytes: int = 0) -> int:
        """How many of the runs to train at once, on this machine."""
        require_device(self.device)
        workers = count_workers(asked, self.threads if self.device == "cpu" else 0, extra_bytes)
        return 1 if "on_step" in self.controls else workers  # it must be called in this process

    def methods(self, recipe: str) -> dict[str, Method]:
        return {name: build(m, recipe, self.overrides) for name, m in self.requested.items()}

    def jobs(self, benchmark: Benchmark, folder: PathLike | None, content: str = "") -> list[Job]:
        """`content` is the benchmark's digest, if the caller knows that it is current."""
        recipe = choose_recipe(self.preset, benchmark.dataset.name)
        settings = settings_for(benchmark, self.preset, self.settings)
        shared = {
            "backbone": self.backbone or BACKBONES[settings.backbone],
            "optimizer": self.optimizer,
            "benchmark": benchmark,
            "content": content or benchmark_digest(benchmark),
            "settings": settings,
            "root": user_path(folder).resolve() if folder else cache_folder() / "runs",
        }
        return [
            Job(name, method, seed=seed, **shared, **self.controls)
            for name, method in self.methods(recipe).items()
            for seed in self.seeds
        ]

    def warnings(self, benchmark: Benchmark) -> Iterator[str]:
        """About the methods that were given as a class or an instance."""
        recipe = choose_recipe(self.preset, benchmark.dataset.name)
        for name, method in self.methods(recipe).items():
            if not isinstance(self.requested[name], str):
                yield from advice.misspelt_hooks(type(method))
                yield from advice.clashes(type(method))
                yield from advice.untuned_defaults(name, method, recipe, self.overrides)


def build(method: MethodLike, recipe: str, overrides: Mapping[str, Any]) -> Method:
    options: dict[str, Any] = {}
    method = _resolved(method)
    if isinstance(method, str):
        method, options = named_method(method, recipe)
    kind = _class_of(method)
    options |= {name: overrides[name] for name in option_defaults(kind) if name in overrides}
    if isinstance(method, type):
        return method(**options)
    return kind(**options_of(method) | options) if options else method


def name_of(method: MethodLike) -> str:
    """A name as it is; a class's name; and for an instance, the options that it changed."""
    method = _resolved(method)
    if isinstance(method, str):
        return method
    kind = _class_of(method)
    name = name_of_class(kind)
    if isinstance(method, type):
        return name
    defaults = option_defaults(kind)
    plain = {k: v for k, v in options_of(method).items() if isinstance(v, int | float | str | None)}
    return label(name, {option: v for option, v in plain.items() if v != defaults[option]})


def _refuse_undeclared(name: str, methods: Iterable[MethodLike]) -> None:
    for kind in (_class_of(method) for method in methods if not isinstance(method, str)):
        if name not in CONTROLS and hasattr(kind, name):
            raise InputError(
                f"{name} is no option of {kind.__name__}. To make it one, put @dataclass above the "
                f"class and give it a type, as in: {name}: float = 1.0"
            )


def _by_name(methods: Any) -> dict[str, MethodLike]:
    if isinstance(methods, Mapping):
        named = list(methods.items())
    else:
        named = [(name_of(m), m) for m in ([methods] if isinstance(methods, str) else methods)]
    _require_distinct("method", [name for name, _ in named])
    return {name: _resolved(method) for name, method in named}


def _resolved(method: MethodLike) -> MethodLike:
    return resolve(str(method)) if is_reference(method) else method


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
