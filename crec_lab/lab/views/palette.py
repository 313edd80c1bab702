"""The colour and the marker of each method, module and verdict."""

import zlib
from collections.abc import Iterable

from matplotlib import rcParams

from crec_lab.lab.method_names import SYNONYMS
from crec_lab.lab.runs.names import name_without
from crec_lab.lab.runs.run import Run

# Okabe and Ito's palette for the main methods, Paul Tol's muted one for the rest. Both are made
# for colour-blind readers; the markers tell the methods apart in grey too.
_LOOKS = {
    "joint": ("ink", "*"),
    "first-task": ("#808080", "_"),
    "frozen": ("#AAAAAA", "|"),
    "finetune": ("#D55E00", "o"),
    "mas": ("#009E73", "s"),
    "ewc": ("#E69F00", "^"),
    "gdumb": ("#CC79A7", "v"),
    "dmm": ("#0072B2", "D"),
    "er": ("#56B4E9", "P"),
    "dmm++": ("#7B3FBF", "d"),
    "lexicon": ("#AA3377", "p"),
    "experts": ("#00857C", "h"),
    "closed-form": ("#117733", "*"),
    "lwf": ("#8C6D31", "H"),
    "si": ("#6B8E23", "8"),
    "agem": ("#EE8866", "1"),
    "der++": ("#5577AA", "x"),
    "w-im": ("#999933", "<"),
    "n-em": ("#882255", ">"),
    "m-em": ("#332288", "X"),
    "n-im+n-em": ("#44AA99", "h"),
}
_OTHER_COLOURS = ("#AA4499", "#117733", "#CC6677", "#777777", "#663333", "#225555", "#666633")
_OTHER_MARKERS = "pHd8P<>X^vs"
RIGHT, WRONG, TARGET, NEUTRAL = "#0072B2", "#D55E00", "#F0E442", "#999999"
PICKED = "#8A1FC2"  # where nobody knows the right answer
MODULE_COLOURS = {"subject": "#332288", "location": "#117733", "relation": "#AA4499"}


def look_of(method: str, among: Iterable[str] = ()) -> tuple[str, str]:
    """The colour and marker go by the name, unless an earlier method of `among` has that colour."""
    free, looks = list(_OTHER_COLOURS), {}
    for name in dict.fromkeys([*among, method]):
        if not (look := _LOOKS.get(SYNONYMS.get(name, name))):
            number, free = zlib.crc32(name.encode()), free or list(_OTHER_COLOURS)
            wanted = _OTHER_COLOURS[number % 7]
            look = wanted if wanted in free else free[0], _OTHER_MARKERS[number % 11]
            free.remove(look[0])
        looks[name] = look
    colour, marker = looks[method]
    return rcParams["text.color"] if colour == "ink" else colour, marker


def looks_of(runs: list[Run]) -> dict[str, tuple[str, str]]:
    """By each run's name. A method looks the same in every order of the tasks, and when tuned."""
    untuned = {name_without(run, "task_order") for run in runs if not run.tuned}
    names = {}
    for run in runs:
        plain = name_without(run, "task_order", "tuned")
        names[run.method] = name_without(run, "task_order") if plain in untuned else plain
    return {method: look_of(name, names.values()) for method, name in names.items()}
