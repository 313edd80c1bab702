"""Makes training repeatable, also from the middle of a run."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

PHASES = ("initialise", "begin", "epoch", "end")


def reseed(seed: int, phase: str, task: int = 0, epoch: int = 0) -> None:
    """Each phase starts afresh, so a resumed run needs no saved generator."""
    [mixed] = np.random.SeedSequence([seed, PHASES.index(phase), task, epoch]).generate_state(1)
    torch.manual_seed(int(mixed))
    np.random.seed(int(mixed))
    random.seed(int(mixed))


@contextmanager
def isolated(threads: int) -> Iterator[None]:
    """Fixes the thread count, and gives the caller's count and generators back afterwards."""
    before = torch.get_num_threads(), np.random.get_state(), random.getstate()
    torch.set_num_threads(threads or before[0])
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(devices=gpus):
            yield
    finally:
        torch.set_num_threads(before[0])
        np.random.set_state(before[1])
        random.setstate(before[2])
