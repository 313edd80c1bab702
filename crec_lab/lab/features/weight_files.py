"""Reads a file of weights without running it. detectron2 would unpickle whatever it holds."""

import pickle
from pathlib import Path
from typing import Any

import torch

# What a pickle of NumPy arrays names. NumPy 2 has moved numpy.core.
ARRAY_PARTS = {
    *("collections.OrderedDict", "_codecs.encode", "numpy.ndarray", "numpy.dtype"),
    *(
        f"numpy.{core}.{name}"
        for core in ("core", "_core")
        for name in ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
    ),
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in ARRAY_PARTS:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and may hold only arrays")
        return super().find_class(module, name)


def plain_copy(file: Path, folder: Path) -> Path:
    """Writes the file's arrays or tensors into the folder, in the same format. Refuses all else."""
    copy = folder / f"weights{file.suffix}"
    if file.suffix == ".pkl":
        with file.open("rb") as content:
            copy.write_bytes(pickle.dumps(_ArrayUnpickler(content, encoding="latin1").load()))
        return copy
    try:
        torch.save(torch.load(file, "cpu", weights_only=True), copy)
    except pickle.UnpicklingError as error:  # torch's message would advise running it anyway
        raise pickle.UnpicklingError("it is damaged, or holds more than tensors") from error
    return copy
