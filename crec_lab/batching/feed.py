"""The batches that a method asks for, and the record of which examples it has read."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from crec_lab._support.errors import InputError
from crec_lab.batching.batch import Batch
from crec_lab.batching.loader import Loader


class Feed:
    def __init__(self, loader: Loader, batch_size: int) -> None:
        self.loader, self.batch_size = loader, batch_size
        self.was_read = np.zeros(len(loader.benchmark.targets), dtype=bool)
        self.is_current = np.zeros_like(self.was_read)

    def set_current_task(self, ids: Sequence[int]) -> None:
        self.is_current[:] = False
        self.is_current[ids] = True

    def shuffled(self, ids: Sequence[int]) -> list[list[int]]:
        return self.loader.shuffled(ids, self.batch_size)

    def batches(self, ids: Sequence[int]) -> Iterator[Batch]:
        return map(self.load, self.shuffled(ids))

    def load(
        self, *groups: Sequence[int], all_candidates: bool = False, seed: int | None = None
    ) -> Batch:
        """Each example with a wrong region and expression, which `seed` fixes if it is given.

        With `all_candidates`, each example with every annotated object of its image instead.
        """
        if not (groups := tuple(group for group in groups if len(group))):
            raise InputError("load() got no ids. During the first task a buffer is still empty.")
        ids = np.concatenate(groups)
        if all_candidates:
            batch, _ = self.loader.candidate_batch(ids, table=self.loader.benchmark.objects)
        else:
            with torch.random.fork_rng(devices=[], enabled=seed is not None):
                if seed is not None:
                    torch.default_generator.manual_seed(seed)
                batch = self.loader.training_batch(*groups)
        self.was_read[ids] = True
        # When a task recurs, its examples can be replayed too: only one group is the step's own.
        group = np.repeat(range(len(groups)), [len(group) for group in groups])
        is_new = self.is_current[ids] & (group == group[self.is_current[ids].argmax()])
        return batch._replace(replayed=torch.from_numpy(~is_new).to(batch.ids.device))
