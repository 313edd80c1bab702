"""Makes training repeatable, also from the middle of a run."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)  # NumPy's matrix products have threads of their own

PHASES = ("initialise", "begin", "epoch", "end")


def reseed(seed: int, phase: str, task: int = 0, epoch: int = 0) -> None:
    """Each phase starts afresh, so a resumed run needs no saved generator."""
    mixed = int(
        np.random.SeedSequence([seed, PHASES.index(phase), task, epoch]).generate_state(1)[0]
    )
    has_accelerator = torch.cuda.is_available() or torch.backends.mps.is_available()
    (torch if has_accelerator else torch.default_generator).manual_seed(mixed)  # torch's is slow
    np.random.seed(mixed)
    random.seed(mixed)


@contextmanager
def isolated(threads: int) -> Iterator[None]:
    """Fixes the thread count, and gives the caller's count and generators back afterwards."""
    before = torch.get_num_threads(), np.random.get_state(), random.getstate()
    torch.set_num_threads(threads or before[0])
    try:
        with (
            torch.random.fork_rng(devices=[]),
            _libraries().limit(limits=threads or None, user_api="blas"),
        ):
            yield
    finally:
        torch.set_num_threads(before[0])
        np.random.set_state(before[1])
        random.setstate(before[2])
