"""The memory and devices that this user may take, and the memory that a run needs."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from crec_lab.benchmark import Benchmark
from crec_lab.config import DEVICES
from crec_lab.errors import InputError, require_choice
from crec_lab.methods.method import Method

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
BYTES_PER_EXAMPLE = 2_000


def require_device(device: str) -> None:
    require_choice("device", device, DEVICES)
    if not getattr(torch, device).is_available():
        raise InputError(f"This torch finds no {device} device. Use the device 'cpu'.")


def memory_limit() -> int:
    """In bytes. JupyterHub states its limit in MEM_LIMIT, and Linux enforces those of cgroups."""
    stated = [os.environ.get("MEM_LIMIT", "")]
    if psutil.LINUX:  # ulimit -v, which is -1 if there is none
        stated.append(str(psutil.Process().rlimit(psutil.RLIMIT_AS)[0]))
    for file in _limit_files():
        with suppress(OSError):
            stated.append(file.read_text("ascii").strip())
    return min([psutil.virtual_memory().total, *(int(s) for s in stated if s.isdecimal())])


def _limit_files() -> list[Path]:
    """Of this process's group and those above it, in both versions of cgroups."""
    files = []
    for line in MEMBERSHIP.read_text("utf-8").splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name, own = "memory.limit_in_bytes" if controllers else "memory.max", Path(group[1:])
            files += [CGROUPS / controllers / level / name for level in (own, *own.parents)]
    return files


def bytes_needed(kind: type[Method], benchmark: Benchmark) -> int:
    """Roughly what a run takes beyond Python and torch."""
    working = kind.working_bytes(len(benchmark.vocabulary))
    return BYTES_PER_EXAMPLE * len(benchmark.dataset.examples) + working


def require_memory(kind: type[Method], benchmark: Benchmark) -> None:
    words = len(benchmark.vocabulary)
    if (needed := kind.working_bytes(words)) > memory_limit():
        raise InputError(
            f"With a vocabulary of {words:,} words, {kind.__name__} needs {needed / 1e9:.1f} GB, "
            f"and there are {memory_limit() / 1e9:.1f} GB. Raise --min-word-count."
        )
