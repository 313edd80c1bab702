"""The course's diagrams, drawn from code."""

from collections.abc import Callable

from crec_lab.course.diagrams import landscape, mattnet, opening, parts, streams
from crec_lab.errors import require_choice
from crec_lab.lab.views.style import Picture, fixed_style

DIAGRAMS: dict[str, Callable[[], Picture]] = {
    "problem": opening.problem,
    "forgetting": opening.forgetting,
    "stream": streams.stream,
    "scenarios": streams.scenarios,
    "mattnet": mattnet.mattnet,
    "metrics": streams.metrics,
    "penalty": landscape.penalty,
    "slots": parts.slots,
    "dmm": parts.dmm,
}


@fixed_style
def diagram(name: str) -> Picture:
    require_choice("diagram", name, DIAGRAMS)
    return DIAGRAMS[name]()
