"""The course's diagrams, drawn from code."""

from collections.abc import Callable

from crec_lab.course.diagrams import landscape, mattnet_diagram, opening, parts, task_diagrams
from crec_lab.errors import require_choice
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.style import fixed_style

DIAGRAMS: dict[str, Callable[[], Picture]] = {
    "problem": opening.problem,
    "forgetting": opening.forgetting,
    "stream": task_diagrams.stream,
    "scenarios": task_diagrams.scenarios,
    "mattnet": mattnet_diagram.mattnet,
    "metrics": task_diagrams.metrics,
    "penalty": landscape.penalty,
    "slots": parts.slots,
    "dmm": parts.dmm,
    "online": task_diagrams.online,
    "towers": parts.towers,
}


@fixed_style
def diagram(name: str) -> Picture:
    """Returns one of the course's diagrams as a figure.

    `name` is problem, forgetting, stream, scenarios, mattnet, metrics, penalty, slots, dmm, online
    or towers.
    """
    require_choice("diagram", name, DIAGRAMS)
    return DIAGRAMS[name]()
