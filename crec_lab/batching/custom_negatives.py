"""What a user chooses for a batch: its ids, and perhaps its negatives in place of drawn ones."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError

Ids = Sequence[int] | np.ndarray | Tensor


def checked_ids(benchmark: Benchmark, ids: Ids, taker: str = "the loader") -> np.ndarray:
    found, count = _whole_numbers(ids), len(benchmark.targets)
    if found is None or (found >= count).any():
        raise InputError(
            f'Give {taker} a list of ids from 0 to {count - 1}, such as task.ids["train"]; '
            f"got {repr(ids)[:60]}."
        )
    return found


def chosen_regions(
    benchmark: Benchmark, ids: np.ndarray, chosen: Ids, drawn: np.ndarray
) -> np.ndarray:
    """From places among each image's objects to regions. The target itself is never wrong."""
    boxes, targets = benchmark.objects.boxes, benchmark.targets[ids]
    places, counts = _whole_numbers(chosen), boxes.count_in(boxes.image[targets])
    if places is None or len(places) != len(ids) or (places >= counts).any():
        raise InputError(
            f"Give wrong_regions a place for each of the {len(ids)} examples: a column in "
            f"which the mask of by_example is true; got {repr(chosen)[:60]}."
        )
    moves = places - boxes.place_in_image(targets)
    return np.where(moves == 0, drawn, targets + moves)


def chosen_expressions(
    benchmark: Benchmark, ids: np.ndarray, others: np.ndarray, drawn: np.ndarray
) -> np.ndarray:
    """Positions in `ids` followed by `others`. Words for the same target are never wrong."""
    if len(others) != len(ids):
        raise InputError(f"Give wrong_expressions an id for each of the {len(ids)} examples.")
    same_target = benchmark.targets[others] == benchmark.targets[ids]
    return np.where(same_target, drawn, len(ids) + np.arange(len(ids)))


def _whole_numbers(values: Ids) -> np.ndarray | None:
    """None, unless they are a flat list of whole numbers, 0 or more."""
    found = np.array(values.tolist() if isinstance(values, Tensor) else values)
    are_whole = found.ndim == 1 and (found.dtype.kind in "iu" or not found.size)
    return found.astype(np.int64) if are_whole and (found.astype(np.int64) >= 0).all() else None
