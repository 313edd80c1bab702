"""The sentences beside a result: what it was measured on, and its caveats."""

from collections.abc import Iterable, Iterator

from crec_lab.lab.runs.names import settings_and_features, short_value
from crec_lab.lab.runs.record import Caveat
from crec_lab.lab.runs.run import Run, label
from crec_lab.lab.runs.trials import values_of

SHORT_CAVEATS: dict[Caveat, str] = {
    "exploded": "the loss exploded (seed {})",
    "stood_still": "no weight moved (seed {})",
    "one_task": "only one task",
    "looked_ahead": "measured at window ends",
}
OF_ONE_SEED = ("exploded", "stood_still")


def provenance(runs: Run | Iterable[Run], split: str = "") -> list[str]:
    """What all the results were measured on, and then their caveats."""
    runs = [runs] if isinstance(runs, Run) else list(runs)
    data, settings = runs[0].data, runs[0].settings
    backbones = dict.fromkeys(short_value("backbone", run.settings["backbone"]) for run in runs)
    features = dict.fromkeys(run.data["source"]["features"] for run in runs)
    stream = " online" if all(run.online for run in runs) else ""  # in a mix, the names say it
    if stream and len({(run.settings["blur"], run.settings["windows"]) for run in runs}) == 1:
        stream += " (blur {blur}, {windows} windows)".format(**settings)
    return [
        f"{data['name']}, {len(runs[0].tasks)} {tasks_word(runs[0])}{stream}, "
        f"{split or settings['split']} split; {', '.join(backbones)}; "
        f"features: {', '.join(features)}; "
        f"{data['source']['boxes']} boxes.{_usual_settings(runs)}{_tuned_values(runs)}",
        *dict.fromkeys(text for run in runs for text in _caveats_among(run, runs)),
        *dict.fromkeys(text for run in runs for text in own_caveats(run)),
    ]


def own_caveats(run: Run) -> Iterator[str]:
    """The caveats about a run's training, as sentences."""
    for code, text in run.caveats.items():
        yield run.method + (f", seed {run.seed}: " if code in OF_ONE_SEED else " ") + text


def training_caveats(runs: Iterable[Run]) -> dict[str, str]:
    """For each method that has any, the caveats of its own runs in a few words."""
    found: dict[str, dict[str, list[str]]] = {}
    for run in runs:
        for short in (SHORT_CAVEATS[code] for code in run.caveats):
            found.setdefault(run.method, {}).setdefault(short, []).append(str(run.seed))
    return {
        method: "; ".join(short.format(", ".join(seeds)) for short, seeds in caveats.items())
        for method, caveats in found.items()
    }


def tasks_word(run: Run) -> str:
    """ "tasks", or a stream's name, as in "3 languages"."""
    stream = run.data["source"].get("tasks")
    return stream if isinstance(stream, str) else "tasks"


def _caveats_among(run: Run, runs: list[Run]) -> Iterator[str]:
    """A caveat of only some features says which."""
    features = run.data["source"]["features"]
    is_mixed = any(other.data["source"]["features"] != features for other in runs)
    for caveat in run.data["caveats"]:
        is_shared = all(caveat in other.data["caveats"] for other in runs)
        yield f"With {features}: {caveat}" if is_mixed and not is_shared else caveat


def _tuned_values(runs: list[Run]) -> str:
    chosen = dict.fromkeys(
        label(run.name, dict(zip(run.tuned, values_of(run), strict=True)))
        + (f" with {run.shown['task_order']}" if "task_order" in run.shown else "")
        + (f" [the {run.tuned_to_edge} tried]" if run.tuned_to_edge else "")
        for run in runs
        if run.tuned
    )
    return f" Tuned on val: {', '.join(chosen)}." if chosen else ""


def _usual_settings(runs: list[Run]) -> str:
    """The value of each setting that only some runs have in their names, in all the others."""
    usual, choices = [], {run: settings_and_features(run, runs) for run in runs}
    for name in sorted(choices[runs[0]]):
        values = {short_value(name, choices[run][name]) for run in runs if name not in run.shown}
        if len(values) == 1 and name != "online" and any(name in run.shown for run in runs):
            usual.append(f"{name}={values.pop()}")
    return f" Unless a name says otherwise, {', '.join(usual)}." if usual else ""
