"""The random choices behind a batch. All draw on torch's generator, which the trainer seeds."""

from collections.abc import Sequence

import numpy as np
import torch

from crec_lab.data.boxes import Boxes

Positions = np.ndarray | int
NO_RIVAL = -1  # the batch has nothing else, so a blank region or expression is the wrong one


def shuffled_batches(
    ids: np.ndarray, image: np.ndarray, ref: np.ndarray, size: int
) -> list[list[int]]:
    """Batches of about `size` expressions, cut between refs.

    An image's refs stay side by side, since they are each other's best negatives.
    """
    if not len(ids):
        return []
    _, image_number = np.unique(image, return_inverse=True)
    order = np.lexsort((ref, torch.randperm(int(image_number.max()) + 1).numpy()[image_number]))
    return cut_between_refs(ids[order], ref[order], batch_count(len(ids), size))


def cut_between_refs(ids: np.ndarray, ref: np.ndarray, count: int) -> list[list[int]]:
    """At most `count` parts of nearly equal size, in the same order."""
    ref_starts = np.flatnonzero(np.diff(ref, prepend=-1))
    part_of_ref = ref_starts * min(count, len(ids)) // len(ids)
    cuts = ref_starts[1:][np.diff(part_of_ref) > 0]
    return [part.tolist() for part in np.split(ids, cuts)]


def batch_count(examples: int, size: int) -> int:
    return max(1, round(examples / size))


def wrong_regions(boxes: Boxes, targets: np.ndarray, peer_chance: float) -> np.ndarray:
    """For each target, another region of the targets' images."""
    in_view, _ = boxes.in_images(np.unique(boxes.image[targets]))
    own = in_view.searchsorted(targets)
    drawn = draw_negatives(boxes.image[in_view], boxes.category[in_view], own, peer_chance)
    return np.where(drawn == NO_RIVAL, NO_RIVAL, in_view[drawn])


def wrong_expressions(
    boxes: Boxes, targets: np.ndarray, group_sizes: Sequence[int], peer_chance: float
) -> np.ndarray:
    """For each example, the position of one of another ref's, within its own group.

    If new phrases were always the wrong ones for replayed regions, the model would learn to
    tell the tasks apart and no more.
    """
    wrong = []
    for group in np.split(np.arange(len(targets)), np.cumsum(group_sizes)[:-1]):
        refs, own, counts = np.unique(targets[group], return_inverse=True, return_counts=True)
        ref = draw_negatives(boxes.image[refs], boxes.category[refs], own, peer_chance)
        by_ref, starts = group[own.argsort(kind="stable")], counts.cumsum() - counts
        drawn = by_ref[starts[ref] + (uniform(len(group)) * counts[ref]).astype(np.int64)]
        wrong.append(np.where(ref == NO_RIVAL, NO_RIVAL, drawn))
    return np.concatenate(wrong)


def draw_negatives(
    image: np.ndarray, category: np.ndarray, targets: np.ndarray, peer_chance: float
) -> np.ndarray:
    """For each target, another of the items, which are ordered by image and then category.

    The negative is of the same image and category with `peer_chance`, where there is one;
    failing that, of the same image and another category; failing that, any other item.
    """
    image_start, image_stop = _span(image, targets)
    peer_start, peer_stop = _span(image * (category.max() + 1) + category, targets)
    draws, peers = uniform(4 * len(targets)).reshape(4, -1), peer_stop - peer_start
    peer = _around(draws[0], peer_start, peer_stop, targets, 1)
    stranger = _around(draws[1], image_start, image_stop, peer_start, peers)
    anyone = _around(draws[2], 0, len(image), targets, 1) if len(image) > 1 else NO_RIVAL
    other = np.where(image_stop - image_start > peers, stranger, anyone)
    return np.where((peers > 1) & (draws[3] < peer_chance), peer, other)


def uniform(count: int) -> np.ndarray:
    return torch.rand(count, dtype=torch.float64).numpy()


def _span(keys: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return keys.searchsorted(keys[targets]), keys.searchsorted(keys[targets], side="right")


def _around(
    draw: np.ndarray, start: Positions, stop: Positions, gap_start: np.ndarray, gap: Positions
) -> np.ndarray:
    """Uniformly from start up to stop, skipping the gap."""
    position = start + (draw * (stop - start - gap)).astype(np.int64)
    return position + gap * (position >= gap_start)
