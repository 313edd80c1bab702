"""What a run is called in tables and figures."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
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
    if len({(_data_of(run, runs), run.settings["split"], *run.sizes) for run in runs}) > 1:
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

    The features count as a setting. Those that a table has `shown` in columns are left out.
    """
    choices = {run: _choices(run, runs) for run in runs}
    kinds = {run: (_data_of(run, runs), run.settings["split"], run.online) for run in runs}
    renamed = []
    for run in runs:
        peers = [choices[peer] for peer in runs if kinds[peer] == kinds[run]]
        unusual = {
            name: _shown(name, value)
            for name, value in choices[run].items()
            if name not in (*shown, *ONLY_ROUNDING) and not _names(run, name)
            if value != mode(peer[name] for peer in peers)
        }
        renamed.append(replace(run, method=label(run.method, unusual)) if unusual else run)
    return renamed


def provenance(runs: Run | Iterable[Run], split: str = "") -> list[str]:
    """What all the results were measured on, and then their caveats."""
    runs = [runs] if isinstance(runs, Run) else list(runs)
    data, settings = runs[0].data, runs[0].settings
    backbones = dict.fromkeys(_shown("backbone", run.settings["backbone"]) for run in runs)
    features = dict.fromkeys(run.data["source"]["features"] for run in runs)
    stream = " online" if all(run.online for run in runs) else ""  # in a mix, the names say it
    if stream and len({(run.settings["blur"], run.settings["windows"]) for run in runs}) == 1:
        stream += " (blur {blur}, {windows} windows)".format(**settings)
    return [
        f"{data['name']}, {len(runs[0].tasks)} {tasks_word(runs[0])}{stream}, "
        f"{split or settings['split']} split; {', '.join(backbones)}; "
        f"features: {', '.join(features)}; "
        f"{data['source']['boxes']} boxes.{_usual_settings(runs)}",
        *dict.fromkeys(text for run in runs for text in _caveats_among(run, runs)),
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


def _data_of(run: Run, runs: list[Run]) -> str:
    """A digest of the data, tasks and candidates. An older run's is that of a newer one like it."""
    alike = (other.data for other in runs if other.data["fingerprint"] == run.data["fingerprint"])
    digests = (data.get("fingerprint_without_features") for data in alike)
    return next(filter(None, digests), run.data["fingerprint"])


def _choices(run: Run, runs: list[Run]) -> dict[str, Any]:
    """The settings and the features, with the extractor's options if it occurs with several."""
    features, own = run.data["source"]["features"], run.data.get("extractor", {})
    alike = [r.data.get("extractor", own) for r in runs if r.data["source"]["features"] == features]
    varied = {k: str(v)[:8] for k, v in own.items() if any(other.get(k) != v for other in alike)}
    return run.settings | {"features": label(features, varied)}


def _caveats_among(run: Run, runs: list[Run]) -> Iterator[str]:
    """A caveat of only some features says which."""
    features = run.data["source"]["features"]
    is_mixed = any(other.data["source"]["features"] != features for other in runs)
    for caveat in run.data["caveats"]:
        is_shared = all(caveat in other.data["caveats"] for other in runs)
        yield f"With {features}: {caveat}" if is_mixed and not is_shared else caveat


def _names(run: Run, setting: str) -> bool:
    return f"({setting}=" in run.method or f", {setting}=" in run.method


def _shown(setting: str, value: Any) -> str:
    """A user's backbone or optimiser without its module, and a model without its publisher."""
    return re.sub(r"\w+:(.*/)?" if setting == "features" else ".*:", "", str(value))


def _usual_settings(runs: list[Run]) -> str:
    """The value of each setting that only some runs have in their names, in all the others."""
    usual, choices = [], {run: _choices(run, runs) for run in runs}
    for name in choices[runs[0]]:
        values = {_shown(name, choices[run][name]) for run in runs if not _names(run, name)}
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
