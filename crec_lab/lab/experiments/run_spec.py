"""Checks which methods, seeds and settings were asked for, before anything is trained."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.config import SETTING_NAMES, choose_recipe, make_settings
from crec_lab.errors import InputError, require_choice, require_flag, require_integer
from crec_lab.lab.backbones import BACKBONES, settings_for, with_names
from crec_lab.lab.experiments.method_checks import require_sound
from crec_lab.lab.experiments.pool import count_workers
from crec_lab.lab.method_names import name_of_class, named_method
from crec_lab.lab.recipes import following_recipe, options_recipe, recipe_options
from crec_lab.lab.runs.job import Job
from crec_lab.lab.runs.names import label
from crec_lab.lab.support.digests import benchmark_digest
from crec_lab.lab.support.machine import require_device
from crec_lab.lab.support.places import PathLike, cache_folder, user_path
from crec_lab.lab.support.user_code import is_reference, resolve
from crec_lab.methods.method import Method
from crec_lab.methods.options import option_defaults, options_of

CONTROLS = ("reuse", "on_step")  # overrides that change no number
KEYWORDS_OF_RUN = ("optimizer", "online", "blur", "windows", *CONTROLS)

MethodLike = str | Method | type[Method]
Methods = Iterable[MethodLike] | Mapping[str, MethodLike]


class RunSpec:
    def __init__(
        self, methods: Methods, seeds: Iterable[int], preset: str, overrides: Mapping[str, Any]
    ) -> None:
        methods = [methods] if isinstance(methods, str) else methods
        self.names = list(methods) if isinstance(methods, Mapping) else None
        listed = methods.values() if isinstance(methods, Mapping) else methods
        self.requested = [_resolved(method) for method in listed]
        _require_distinct("method", self.names or self.requested)
        self.seeds, self.preset, self.overrides = list(seeds), preset, overrides
        _require_distinct("seed", self.seeds)
        for seed in self.seeds:
            require_integer("A seed", seed, 0)

        recipe = choose_recipe(preset, "scenes")  # the same checks pass with any data
        options = {name for m in self.requested for name in options_of(build(m, recipe, overrides))}
        for name in overrides:
            if name not in options and name not in SETTING_NAMES:
                _refuse_undeclared(name, self.requested)
            require_choice("setting", name, [*SETTING_NAMES, *CONTROLS, *sorted(options)])
        if reserved := sorted(options.intersection(KEYWORDS_OF_RUN)):
            raise InputError(f"{reserved[0]} is a keyword of run. Rename your method's option.")
        settings = {name: overrides[name] for name in SETTING_NAMES if name in overrides}
        self.settings, self.backbone, self.optimizer = with_names(settings)
        self.controls = {k: v for k, v in overrides.items() if k in CONTROLS and v is not None}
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
        names = self.names or [name_of(method, recipe) for method in self.requested]
        _require_distinct("method", names)
        built = [build(method, recipe, self.overrides) for method in self.requested]
        return dict(zip(names, built, strict=True))

    def jobs(self, benchmark: Benchmark, folder: PathLike | None, content: str = "") -> list[Job]:
        """`content` is the benchmark's digest, if the caller knows that it is current."""
        recipe = options_recipe(self.preset, benchmark.dataset.name, benchmark.source)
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


def build(method: MethodLike, recipe: str, overrides: Mapping[str, Any]) -> Method:
    """The method with the overrides that are among its options, and then with the recipe's."""
    method = _resolved(method)
    method = named_method(method) if isinstance(method, str) else method
    kind = _class_of(method)
    require_sound(kind)
    options = {name: overrides[name] for name in option_defaults(kind) if name in overrides}
    if isinstance(method, type):
        return following_recipe(method(**options), recipe, {})
    return following_recipe(method, recipe, options)


def name_of(method: MethodLike, recipe: str = "scenes") -> str:
    """A name as it is; a class's name; and for an instance, the options that it changed."""
    method = _resolved(method)
    if isinstance(method, str):
        return method
    kind = _class_of(method)
    name = name_of_class(kind)
    if isinstance(method, type):
        return name
    usual = option_defaults(kind) | recipe_options(kind, recipe)
    options = options_of(following_recipe(method, recipe, {}))
    plain = {k: v for k, v in options.items() if isinstance(v, int | float | str | None)}
    return label(name, {option: v for option, v in plain.items() if v != usual[option]})


def _refuse_undeclared(name: str, methods: Iterable[MethodLike]) -> None:
    for kind in (_class_of(method) for method in methods if not isinstance(method, str)):
        if name not in CONTROLS and hasattr(kind, name):
            raise InputError(
                f"{name} is no option of {kind.__name__}. To make it one, put @dataclass above the "
                f"class and give it a type, as in: {name}: float = 1.0"
            )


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
