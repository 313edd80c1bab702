"""Saves nested containers of tensors as safetensors with a JSON outline: nothing is pickled."""

import json
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from crec_lab._support.errors import InputError
from crec_lab._support.files import damaged, require_readable, write_whole

FORMAT_VERSION = 2
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set}


def save_checkpoint(path: Path, content: dict[str, Any]) -> None:
    tensors: dict[str, torch.Tensor] = {}
    outline = {name: _outline(value, name, tensors) for name, value in content.items()}
    header = {"format_version": str(FORMAT_VERSION), "outline": json.dumps(outline)}
    write_whole(path, safetensors.torch.save(tensors, header))


def load_checkpoint(path: Path, device: str = "cpu") -> dict[str, Any]:
    """Tensors that were saved from an accelerator go to `device`."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata()
            require_readable(path, int(header["format_version"]), FORMAT_VERSION)
            outline = json.loads(header["outline"])
            return {name: _fill(value, file, device) for name, value in outline.items()}
    except InputError:
        raise
    except (SafetensorError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error


def _outline(value: Any, where: str, tensors: dict[str, torch.Tensor]) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        tensors[key := str(len(tensors))] = torch.from_numpy(value.copy())
        return {"array": key}
    if isinstance(value, torch.Tensor) and value.is_sparse:
        parts = value.coalesce().indices(), value.coalesce().values(), tuple(value.shape)
        return {"sparse": _outline(parts, where, tensors)}
    if isinstance(value, torch.Tensor):
        tensors[key := str(len(tensors))] = value.detach().cpu().contiguous().clone()
        return {"tensor" if value.is_cpu else "device_tensor": key}
    if type(value) in (dict, OrderedDict):
        items = [(key, item, f"{where}.{key}") for key, item in value.items()]
        return {
            "dict": [[_outline(k, at, tensors), _outline(v, at, tensors)] for k, v, at in items]
        }
    if type(value) in _COLLECTIONS.values():
        return {type(value).__name__: [_outline(item, where, tensors) for item in value]}
    raise InputError(
        f"Cannot save {where}, a {type(value).__name__}. Keep numbers, text, tensors, copies of "
        "the model, and plain lists, tuples, sets and dicts of them. Add layers to the model "
        "itself, in extend_model."
    )


def _fill(outline: Any, file: Any, device: str) -> Any:
    if not isinstance(outline, dict):
        return outline
    [(kind, content)] = outline.items()
    if kind == "dict":
        return {_fill(key, file, device): _fill(item, file, device) for key, item in content}
    if kind == "sparse":
        return torch.sparse_coo_tensor(*_fill(content, file, device), check_invariants=True)
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](_fill(item, file, device) for item in content)
    tensor = file.get_tensor(content).clone()  # or it would keep the file open
    if kind == "array":
        return tensor.numpy()
    return tensor.to(device) if kind == "device_tensor" else tensor
