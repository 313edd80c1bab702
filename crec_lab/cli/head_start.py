"""Keeps a second core busy with what `compare` would otherwise wait for."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

SOURCE = ("data", "dataset", "split_by", "expressions")
READER = """
import pickle, sys
from crec_lab.data.sources import load_dataset
pickle.dump(load_dataset(**{source!r}), sys.stdout.buffer)
"""


@contextmanager
def reading_meanwhile(options: dict[str, Any]) -> Iterator[None]:
    """Another process reads the dataset while the block imports torch.

    If it fails, the caller meets the same error when it reads the dataset itself.
    """
    if "torch" in sys.modules:
        yield
        return
    source = {name: options.get(name) for name in SOURCE}
    command = [sys.executable, "-P", "-c", READER.format(source=source)]
    with Popen(command, stdout=PIPE, stderr=DEVNULL) as reader:
        try:
            yield
            dataset, _ = reader.communicate()
        finally:
            reader.kill()
    if reader.returncode == 0:
        from crec_lab.data.sources import READ_EARLY

        READ_EARLY[tuple(source.values())] = pickle.loads(dataset)
