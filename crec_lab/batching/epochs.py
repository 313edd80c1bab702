"""The batches of some examples, for as many epochs as you ask."""

from collections.abc import Callable, Iterator

from crec_lab.batching.batch import Batch


class Batches:
    """Like a DataLoader: each `for` loop is a new epoch, and `len` counts an epoch's batches."""

    def __init__(
        self, shuffle: Callable[[], list[list[int]]], load: Callable[[list[int]], Batch]
    ) -> None:
        self.shuffle, self.load = shuffle, load
        self.epoch, self.is_used = shuffle(), False
        self.first_epoch = map(load, self.epoch)

    def __len__(self) -> int:
        return len(self.epoch)

    def __iter__(self) -> Iterator[Batch]:
        if self.is_used:
            self.epoch = self.shuffle()
        self.is_used = True
        return map(self.load, self.epoch)

    def __next__(self) -> Batch:
        """The first epoch, one batch at a time."""
        return next(self.first_epoch)
