"""Checks which methods, seeds and settings were asked for, before anything is trained."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from crec_lab._support.devices import require_device
from crec_lab._support.errors import InputError, require_choice, require_flag, require_integer
from crec_lab._support.files import PathLike, cache_folder, user_path
from crec_lab._support.user_code import is_reference, reference_to, resolve
from crec_lab.benchmark import Benchmark
from crec_lab.config import SETTING_NAMES, choose_recipe, make_settings
from crec_lab.experiments.pool import count_workers
from crec_lab.methods import METHODS, named_method, recipe_options
from crec_lab.methods._options import option_defaults, options_of
from crec_lab.methods.method import Method
from crec_lab.models import BACKBONES
from crec_lab.models.backbone import Backbone
from crec_lab.runs.job import Job
from crec_lab.runs.names import label

CONTROLS = ("reuse", "on_step")  # overrides that change no number
YIELD_TO_OPTIONS = ("optimizer", *CONTROLS)  # a method may have an option of such a name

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
        self.settings = {name: given[name] for name in SETTING_NAMES if name in given}
        self.controls = {name: given[name] for name in CONTROLS if given.get(name) is not None}
        require_flag("reuse", self.controls.get("reuse", True))
        if not callable(self.controls.get("on_step", print)):
            raise InputError("on_step must be a function of the step, the task and the loss.")
        self.backbone, self.optimizer = self._own_backbone(), self._own("optimizer")
        settings = make_settings(recipe, 1, **self.settings)
        self.device, self.threads = settings.device, settings.threads

    def workers(self, asked: int | None) -> int:
        """How many of the runs to train at once, on this machine."""
        require_device(self.device)
        workers = count_workers(asked, self.threads if self.device == "cpu" else 0)
        return 1 if "on_step" in self.controls else workers  # it must be called in this process

    def methods(self, recipe: str) -> dict[str, Method]:
        return {name: build(m, recipe, self.overrides) for name, m in self.requested.items()}

    def jobs(self, benchmark: Benchmark, folder: PathLike | None, content: str = "") -> list[Job]:
        """`content` is the benchmark's digest, if the caller knows that it is current."""
        recipe = choose_recipe(self.preset, benchmark.dataset.name)
        examples = sum(len(task.ids["train"]) for task in benchmark.tasks)
        settings = make_settings(recipe, len(benchmark.tasks), examples, **self.settings)
        shared = {
            "backbone": self.backbone or BACKBONES[settings.backbone],
            "optimizer": self.optimizer,
            "benchmark": benchmark,
            "content": content or benchmark.content_digest(),
            "settings": settings,
            "root": user_path(folder).resolve() if folder else cache_folder() / "runs",
        }
        return [
            Job(name, method, seed=seed, **shared, **self.controls)
            for name, method in self.methods(recipe).items()
            for seed in self.seeds
        ]

    def misspelt_hooks(self) -> Iterator[str]:
        hooks = [name for name in vars(Method) if "_" in name.strip("_")]
        for kind in (_class_of(m) for m in self.requested.values() if not isinstance(m, str)):
            for name in vars(kind).keys() - hooks:
                for hook in get_close_matches(name, set(hooks) - vars(kind).keys(), 1, 0.85):
                    yield f"{kind.__name__}.{name} is no hook. Did you mean {hook}?"

    def warnings(self, benchmark: Benchmark) -> list[str]:
        return [*self.misspelt_hooks(), *self.untuned_defaults(benchmark)]

    def untuned_defaults(self, benchmark: Benchmark) -> Iterator[str]:
        """A name brings the recipe's options and a class does not, which skews a comparison."""
        recipe = choose_recipe(self.preset, benchmark.dataset.name)
        for name, method in self.methods(recipe).items():
            if isinstance(self.requested[name], str):
                continue
            named = {kind for kind, _ in METHODS.values()}
            base = next((kind for kind in type(method).__mro__ if kind in named), Method)
            defaults = option_defaults(base)
            for option, tuned in recipe_options(base, recipe).items():
                is_default = getattr(method, option) == defaults[option]
                if is_default and defaults[option] != tuned and option not in self.overrides:
                    yield (
                        f"{name} trains with its class's {option}={defaults[option]}, while "
                        f'"{name_of(base)}", given by name, has {tuned} on this data. '
                        f"To compare like with like, set {option}={tuned}."
                    )

    def _own(self, setting: str) -> Any:
        """The user's class or function, if any. The settings keep its name."""
        value = self.settings.get(setting)
        if not callable(value := resolve(str(value)) if is_reference(value) else value):
            if is_reference(self.settings.get(setting)):
                raise InputError(f"The {setting} {self.settings[setting]} is no class or function.")
            return None
        self.settings[setting] = reference_to(value)
        return value

    def _own_backbone(self) -> type[Backbone] | None:
        kind = self._own("backbone")
        if kind is not None and not (isinstance(kind, type) and issubclass(kind, Backbone)):
            raise InputError("Give the backbone as a name, or as a subclass of crec_lab.Backbone.")
        if name := next((name for name, known in BACKBONES.items() if known is kind), None):
            self.settings["backbone"] = name
        return kind


def build(method: MethodLike, recipe: str, overrides: Mapping[str, Any]) -> Method:
    options: dict[str, Any] = {}
    if isinstance(method := _resolved(method), str):
        method, options = named_method(method, recipe)
    kind = _class_of(method)
    options |= {name: overrides[name] for name in option_defaults(kind) if name in overrides}
    if isinstance(method, type):
        return method(**options)
    return kind(**options_of(method) | options) if options else method


def name_of(method: MethodLike) -> str:
    """A name as it is; a class's name; and for an instance, the options that it changed."""
    if isinstance(method := _resolved(method), str):
        return method
    kind = _class_of(method)
    name = next((name for name, (known, _) in METHODS.items() if known is kind), kind.__name__)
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
