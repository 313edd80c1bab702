"""Times two pieces of work against each other on a machine whose speed wanders."""

import statistics
import time
from collections.abc import Callable, Sequence


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def take_turns(works: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The median seconds of each, after a warm-up. Turns give each the same conditions."""
    times = [[seconds(work) for work in works] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def report(what: str, result: str, detail: str = "") -> None:
    print(f"| {what} | {result} | {detail} |", flush=True)
