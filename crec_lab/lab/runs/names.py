"""What a run is called in tables and figures."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from statistics import mode
from typing import Any

from crec_lab.errors import InputError
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.digests import digest

ONLY_ROUNDING = ("device", "threads")  # settings that make no other experiment
SHORT_CAVEATS = {
    "the loss exploded": "the loss exploded (seed {})",
    "no weight moved": "no weight moved (seed {})",
    "has one task": "only one task",
    "measured at window ends": "measured at window ends",
    "looks ahead": "looks ahead",  # in runs of format 3
}


def label(name: str, details: Mapping[str, Any]) -> str:
    """As in dmm(capacity=80)."""
    listed = ", ".join(f"{key}={value}" for key, value in details.items())
    if not details:
        return name
    return f"{name[:-1]}, {listed})" if name.endswith(")") else f"{name}({listed})"


def versions_apart(runs: list[Run]) -> list[Run]:
    """Where one name has runs of different code or data, only the latest keep the name."""
    latest = {run.method: _version(run) for run in sorted(runs, key=lambda run: run.recency)}
    return [
        run
        if _version(run) == latest[run.method]
        else replace(run, method=label(run.method, {"earlier": _version(run)}))
        for run in runs
    ]


def comparable(runs: Run | Iterable[Run]) -> list[Run]:
    """The runs as a list, once it is clear that averaging them by method name means something."""
    runs = [runs] if isinstance(runs, Run) else list(runs)
    if not runs:
        raise InputError("There are no runs to show. Pass the result of compare or load_runs.")
    if len({(run.data["fingerprint"], run.settings["split"], *run.sizes) for run in runs}) > 1:
        raise InputError(
            "These runs were measured on different data. Show one benchmark at a time."
        )
    runs = settings_apart(runs)
    if len({run.online for run in runs}) > 1:
        runs = [_named_as_online(run) if run.online else run for run in runs]
    first: dict[tuple[str, str], Run] = {}
    for run in runs:  # another release has other options, and is named apart below
        alike = first.setdefault((run.method, run.code_version), run)
        if alike.options != run.options:
            raise _namesakes(run)
    seen: dict[tuple[str, int], Run] = {}
    for run in versions_apart(runs):
        if seen.setdefault((run.method, run.seed), run).folder != run.folder:
            raise _namesakes(run)
    return list(seen.values())


def settings_apart(runs: list[Run], shown: Collection[str] = ()) -> list[Run]:
    """Adds to a run's name each setting in which it differs from most runs on its data.

    Settings that a table has `shown` in columns of their own are left out.
    """
    renamed = []
    for run in runs:
        peers = [peer.settings for peer in runs if _kind(peer) == _kind(run)]
        unusual = {
            name: _shown(value)
            for name, value in run.settings.items()
            if name not in (*shown, *ONLY_ROUNDING) and not _names(run, name)
            if value != mode(settings[name] for settings in peers)
        }
        renamed.append(replace(run, method=label(run.method, unusual)) if unusual else run)
    return renamed


def provenance(runs: Run | Iterable[Run], split: str = "") -> list[str]:
    """What all the results were measured on, and then their caveats."""
    runs = [runs] if isinstance(runs, Run) else list(runs)
    data, settings = runs[0].data, runs[0].settings
    backbones = dict.fromkeys(_shown(run.settings["backbone"]) for run in runs)
    stream = " online" if all(run.online for run in runs) else ""  # in a mix, the names say it
    if stream and len({(run.settings["blur"], run.settings["windows"]) for run in runs}) == 1:
        stream += " (blur {blur}, {windows} windows)".format(**settings)
    return [
        f"{data['name']}, {len(runs[0].tasks)} {tasks_word(runs[0])}{stream}, "
        f"{split or settings['split']} split; {', '.join(backbones)}; "
        f"features: {data['source']['features']}; "
        f"{data['source']['boxes']} boxes.{_usual_settings(runs)}",
        *dict.fromkeys(caveat for run in runs for caveat in run.data["caveats"]),
    ]


def training_caveats(runs: Iterable[Run]) -> dict[str, str]:
    """For each method that has any, the caveats of its own runs in a few words."""
    found: dict[str, dict[str, list[str]]] = {}
    for run in runs:
        for words, short in SHORT_CAVEATS.items():
            if any(words in caveat for caveat in run.data["caveats"]):
                found.setdefault(run.method, {}).setdefault(short, []).append(str(run.seed))
    return {
        method: "; ".join(short.format(", ".join(seeds)) for short, seeds in caveats.items())
        for method, caveats in found.items()
    }


def tasks_word(run: Run) -> str:
    """ "tasks", or a stream's name, as in "3 languages"."""
    stream = run.data["source"].get("tasks")
    return stream if isinstance(stream, str) else "tasks"


def _named_as_online(run: Run) -> Run:
    return run if " online" in run.method else replace(run, method=f"{run.method} online")


def _kind(run: Run) -> tuple[str, str, bool]:
    return run.data["fingerprint"], run.settings["split"], run.online


def _names(run: Run, setting: str) -> bool:
    return f"({setting}=" in run.method or f", {setting}=" in run.method


def _shown(value: Any) -> str:
    """A user's backbone or optimiser without its module."""
    return str(value).rpartition(":")[2]


def _usual_settings(runs: list[Run]) -> str:
    """The value of each setting that only some runs have in their names, in all the others."""
    usual = []
    for name in runs[0].settings:
        values = {_shown(run.settings[name]) for run in runs if not _names(run, name)}
        if len(values) == 1 and any(_names(run, name) for run in runs):
            usual.append(f"{name}={values.pop()}")
    return f" Unless a name says otherwise, {', '.join(usual)}." if usual else ""


def _version(run: Run) -> str:
    return digest(run.code_version, run.code.get("own"), run.data.get("content"))[:6]


def _namesakes(run: Run) -> InputError:
    return InputError(
        f"Different experiments are named {run.method!r}. Leave out all but one, "
        "or give each its own name with run(..., name=...)."
    )
