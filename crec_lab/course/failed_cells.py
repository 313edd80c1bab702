"""Notes which of a kernel's cells ended in an error, from the first import of `course` on."""

import sys
from typing import Any

FAILED_CELLS: set[int] = set()  # by their execution count


def _note(result: Any) -> None:
    if result and not result.success:
        FAILED_CELLS.add(result.execution_count)


if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
    shell.events.register("post_run_cell", _note)
