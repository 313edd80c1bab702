"""What a run is called in tables and figures."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from crec_lab.errors import InputError
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.digests import digest


def label(name: str, details: Mapping[str, Any]) -> str:
    """As in dmm(capacity=80)."""
    listed = ", ".join(f"{key}={value}" for key, value in details.items())
    return f"{name}({listed})" if details else name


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
    if len({run.online for run in runs}) > 1:
        runs = [_named_as_online(run) if run.online else run for run in runs]
    first: dict[tuple[str, str], Run] = {}
    for run in runs:  # another release has other options and settings, and is named apart below
        alike = first.setdefault((run.method, run.code_version), run)
        if (alike.options, alike.settings) != (run.options, run.settings):
            raise _namesakes(run)
    seen: dict[tuple[str, int], Run] = {}
    for run in versions_apart(runs):
        if seen.setdefault((run.method, run.seed), run).folder != run.folder:
            raise _namesakes(run)
    return list(seen.values())


def provenance(runs: Run | Iterable[Run], split: str = "") -> list[str]:
    """What the results were measured on, and then their caveats."""
    runs = [runs] if isinstance(runs, Run) else list(runs)
    data, settings = runs[0].data, runs[0].settings
    backbones = dict.fromkeys(run.settings["backbone"].rpartition(":")[2] for run in runs)
    is_online = all(run.online for run in runs)  # in a mix, the names say which are
    stream = " online (blur {blur}, {windows} windows)".format(**settings) if is_online else ""
    return [
        f"{data['name']}, {len(runs[0].tasks)} {tasks_word(runs[0])}{stream}, "
        f"{split or settings['split']} split; {', '.join(backbones)}; "
        f"features: {data['source']['features']}; "
        f"{data['source']['boxes']} boxes.",
        *dict.fromkeys(caveat for run in runs for caveat in run.data["caveats"]),
    ]


def tasks_word(run: Run) -> str:
    """ "tasks", or a stream's name, as in "3 languages"."""
    stream = run.data["source"].get("tasks")
    return stream if isinstance(stream, str) else "tasks"


def _named_as_online(run: Run) -> Run:
    return replace(run, method=f"{run.method.removesuffix(' online')} online")


def _version(run: Run) -> str:
    return digest(run.code_version, run.code.get("own"), run.data.get("content"))[:6]


def _namesakes(run: Run) -> InputError:
    return InputError(
        f"Different experiments are named {run.method!r}. Leave out all but one, "
        "or give each its own name with run(..., name=...)."
    )
