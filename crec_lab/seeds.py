"""Makes training repeatable, also from the middle of a run."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

PHASES = ("initialise", "begin", "epoch", "end", "method")


def reseed(seed: int, phase: str, task: int = 0, epoch: int = 0, device: str = "cpu") -> None:
    """Each phase starts afresh, so a resumed run needs no saved generator."""
    [mixed] = np.random.SeedSequence([seed, PHASES.index(phase), task, epoch]).generate_state(1)
    torch.default_generator.manual_seed(int(mixed))  # torch.manual_seed would seed every GPU too
    if device != "cpu":
        getattr(torch, device).manual_seed(int(mixed))
    np.random.seed(int(mixed))
    random.seed(int(mixed))


@contextmanager
def isolated(threads: int, device: str = "cpu") -> Iterator[None]:
    """Sets the thread count and torch's default modes. Afterwards the caller has its own back.

    That includes the random generators, of the CPU and of `device`.
    """
    count, dtype = torch.get_num_threads(), torch.get_default_dtype()
    numpy_state, python_state = np.random.get_state(), random.getstate()
    gpu_state = None if device == "cpu" else getattr(torch, device).get_rng_state()
    torch.set_num_threads(threads or count)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.random.fork_rng(devices=[]), default_modes(device):
            yield
    finally:
        torch.set_num_threads(count)
        torch.set_default_dtype(dtype)
        np.random.set_state(numpy_state)
        random.setstate(python_state)
        if gpu_state is not None:
            getattr(torch, device).set_rng_state(gpu_state)


@contextmanager
def default_modes(device: str) -> Iterator[None]:
    """Gradients on and autocast off, whichever modes the caller has set."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device, enabled=False):
        yield
