"""Progress that leaves nothing in a notebook. A closed widget, once saved, reopens as an error."""

from collections.abc import Callable
from typing import Any

import tqdm.auto


def show_for_now(widget: object) -> Callable[[], None]:
    """Displays the widget, and returns a function that empties that output."""
    from IPython.display import display

    output = display(widget, display_id=True)
    return lambda: output and output.update({"text/plain": ""}, raw=True)


class Bar(tqdm.auto.tqdm):
    is_widget = tqdm.auto.notebook_tqdm is not tqdm.auto.std_tqdm

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.erase: Callable[[], None] | None = None
        super().__init__(*arguments, **options, **({"display": False} if self.is_widget else {}))
        if self.is_widget and not self.disable:
            self.erase, self.displayed = show_for_now(self.container), True

    def close(self) -> None:
        super().close()
        if erase := self.erase:
            self.erase = None
            erase()
