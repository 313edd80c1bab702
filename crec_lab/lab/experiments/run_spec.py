"""Checks which methods, seeds and settings were asked for, before anything is trained."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.config import SETTING_NAMES
from crec_lab.errors import InputError, require_choice, require_flag, require_integer
from crec_lab.lab.backbones import new_model, settings_for, with_names
from crec_lab.lab.experiments.method_checks import require_sound
from crec_lab.lab.experiments.pool import count_workers
from crec_lab.lab.method_names import METHODS, name_of_class
from crec_lab.lab.recipes import facts_of, make_settings, tuned_options
from crec_lab.lab.runs.job import Job
from crec_lab.lab.runs.method_spec import MethodSpec
from crec_lab.lab.runs.own_code import Code
from crec_lab.lab.support.digests import benchmark_digest
from crec_lab.lab.support.machine import require_device
from crec_lab.lab.support.places import PathLike, cache_folder, user_path
from crec_lab.lab.support.user_code import is_ours, is_reference, resolve
from crec_lab.methods.method import Method
from crec_lab.methods.options import option_defaults

CONTROLS = ("reuse", "on_step")  # overrides that change no number
KEYWORDS_OF_RUN = ("optimizer", "online", "blur", "windows", *CONTROLS)

MethodLike = str | Method | type[Method]
Methods = Iterable[MethodLike] | Mapping[str, MethodLike]


class RunSpec:
    def __init__(
        self,
        methods: Methods,
        seeds: Iterable[int],
        preset: str,
        overrides: Mapping[str, Any],
        tuned: Sequence[str] = (),
    ) -> None:
        """`tuned` names those of the `overrides` of which other values are tried too."""
        methods = [methods] if isinstance(methods, str) else methods
        self.names = list(methods) if isinstance(methods, Mapping) else None
        self.requested = list(methods.values() if isinstance(methods, Mapping) else methods)
        _require_distinct("method", self.names or self.requested)
        self.seeds, self.preset, self.overrides = list(seeds), preset, dict(overrides)
        _require_distinct("seed", self.seeds)
        for seed in self.seeds:
            require_integer("A seed", seed, 0)

        self.tuned = tuned
        self.methods = [method_spec(method) for method in self.requested]
        self.plain_names = self.names or [
            given if isinstance(given, str) and given in METHODS else name_of_class(method.kind)
            for given, method in zip(self.requested, self.methods, strict=True)
        ]
        _require_known(self.overrides, [method.kind for method in self.methods])
        for method in (method.with_options(self.overrides) for method in self.methods):
            if is_ours(method.kind):  # it checks their values. A user's class is built only once.
                method.kind(**method.given)
        settings = {name: overrides[name] for name in SETTING_NAMES if name in overrides}
        self.settings, self.backbone, self.optimizer, self.files = with_names(settings)
        self.controls = {k: v for k, v in overrides.items() if k in CONTROLS and v is not None}
        require_flag("reuse", self.controls.get("reuse", True))
        if not callable(self.controls.get("on_step", print)):
            raise InputError("on_step must be a function of the step, the task and the loss.")
        checked = make_settings({"preset": preset}, self.settings)  # as with any data
        self.device, self.threads = checked.device, checked.threads

    def workers(self, asked: int | None, extra_bytes: int = 0) -> int:
        """How many of the runs to train at once, on this machine."""
        require_device(self.device)
        workers = count_workers(asked, self.threads if self.device == "cpu" else 0, extra_bytes)
        return 1 if "on_step" in self.controls else workers  # it must be called in this process

    def jobs(self, benchmark: Benchmark, folder: PathLike | None, content: str = "") -> list[Job]:
        """`content` is the benchmark's digest, if the caller knows that it is current."""
        content = content or benchmark_digest(benchmark)
        root = user_path(folder).resolve() if folder else cache_folder() / "runs"
        jobs: list[Job] = []
        for given, name, method in zip(self.requested, self.plain_names, self.methods, strict=True):
            named, backbone = self.settings, self.backbone
            if not issubclass(backbone, own := method.kind.own_backbone):
                named, backbone, _, _ = with_names({"backbone": own})
            settings = settings_for(benchmark, self.preset, self.settings | named)
            if (
                backbone is not self.backbone
            ):  # so that it refuses the data before any run is trained
                new_model(benchmark, backbone=backbone)
            facts = facts_of(benchmark, self.preset) | vars(settings)
            method = replace(method, tuned=tuned_options(method.kind, facts))
            shown = {} if self.names or given == name else changed_options(method)
            method = method.with_options(self.overrides)
            tuned = sorted(k for k in self.tuned if k in (*method.options, *SETTING_NAMES))
            if tuned:
                shown = {k: v for k, v in shown.items() if k not in tuned} | {"tuned": True}
            code = Code(method, backbone, self.optimizer, self.files)
            for seed in self.seeds:
                job = Job(
                    name,
                    shown,
                    code,
                    benchmark,
                    content,
                    settings,
                    seed,
                    root,
                    tuned,
                    **self.controls,
                )
                job.choose_folder([other.folder for other in jobs])
                _require_apart(job, jobs)
                jobs.append(job)
        return jobs


def method_spec(method: MethodLike) -> MethodSpec:
    if isinstance(method, str) and not is_reference(method):
        require_choice("method", method, [*METHODS, "FILE.py:CLASS"])
        return MethodSpec(*METHODS[method])
    found, files = resolve(method) if isinstance(method, str) else (method, {})
    kind = found if isinstance(found, type) else type(found)
    if not issubclass(kind, Method):
        raise InputError(f"{found!r} is no method. Give a name, or a subclass of crec_lab.Method.")
    require_sound(kind)
    spec = MethodSpec(kind, {}) if isinstance(found, type) else MethodSpec.of_instance(found)
    return replace(spec, files=files)


def changed_options(method: MethodSpec) -> dict[str, Any]:
    """Those of the plain options that differ from the defaults."""
    defaults = method.defaults
    plain = {k: v for k, v in method.options.items() if isinstance(v, int | float | str | None)}
    return {name: value for name, value in plain.items() if value != defaults[name]}


def _require_known(overrides: Mapping[str, Any], kinds: list[type[Method]]) -> None:
    options = {name for kind in kinds for name in option_defaults(kind)}
    if reserved := sorted(options.intersection(KEYWORDS_OF_RUN)):
        raise InputError(f"{reserved[0]} is a keyword of run. Rename your method's option.")
    known = [*SETTING_NAMES, *CONTROLS, *sorted(options)]
    for name in overrides:
        for kind in kinds:
            if name not in known and hasattr(kind, name) and not is_ours(kind):
                raise InputError(
                    f"{name} is no option of {kind.__name__}. To make it one, put @dataclass above "
                    f"the class and give it a type, as in: {name}: float = 1.0"
                )
        require_choice("setting", name, known)


def _require_apart(job: Job, others: list[Job]) -> None:
    for other in others:
        if (other.label, other.seed) == (job.label, job.seed):
            raise InputError(f"The method {job.label!r} is given twice. Keep one.")
        if other.folder == job.folder and other.code.method.kind is not job.code.method.kind:
            raise InputError(
                f"{other.label} and {job.label} have the same source text, so their saved runs "
                "cannot be told apart. Leave out reuse=True, or make their difference an option."
            )


def _require_distinct(what: str, values: Sequence[object]) -> None:
    if not values:
        raise InputError(f"Give at least one {what}.")
    for value in values:
        if values.count(value) > 1:
            raise InputError(f"The {what} {value!r} is given twice. Keep one.")
