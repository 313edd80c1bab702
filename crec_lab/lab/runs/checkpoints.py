"""Saves nested containers of tensors as safetensors with a JSON outline: nothing is pickled."""

import json
from collections import Counter, OrderedDict, defaultdict, deque
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from crec_lab.errors import InputError
from crec_lab.lab.support.files import damaged, require_readable, write_whole

FORMAT_VERSION = 3
LARGE = 100_000  # bytes
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_FACTORIES = {kind.__name__: kind for kind in (int, float, list, set, dict, Counter, deque)}


def save_checkpoint(path: Path, content: dict[str, Any], beside: Path | None = None) -> None:
    """Large tensors that the checkpoint `beside` it holds, such as frozen weights, are left out."""
    tensors: dict[str, torch.Tensor] = {}
    outline = {name: _outline(value, name, tensors) for name, value in content.items()}
    header = {"format_version": str(FORMAT_VERSION), "outline": json.dumps(outline)}
    if beside and (repeats := _repeats(tensors, beside)):
        header |= {"beside": beside.name, "repeats": json.dumps(repeats)}
        tensors = {key: tensor for key, tensor in tensors.items() if key not in repeats}
    write_whole(path, safetensors.torch.save(tensors, header))


def load_checkpoint(path: Path, device: str = "cpu") -> dict[str, Any]:
    """Tensors that were saved from an accelerator go to `device`."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata()
            require_readable(path, int(header["format_version"]), FORMAT_VERSION)
        tensors = _tensors_in(path)
        if "beside" in header:
            theirs = _tensors_in(path.with_name(header["beside"]))
            tensors |= {key: theirs[at] for key, at in json.loads(header["repeats"]).items()}
        outline = json.loads(header["outline"])
        return {name: _fill(value, tensors, device) for name, value in outline.items()}
    except InputError:
        raise
    except (SafetensorError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error


def _tensors_in(path: Path) -> dict[str, torch.Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except (SafetensorError, FileNotFoundError) as error:
        raise damaged(path) from error


def _repeats(tensors: dict[str, torch.Tensor], beside: Path) -> dict[str, str]:
    """For each tensor that the other file holds too, its key there."""
    large = {at: tensor for at, tensor in _tensors_in(beside).items() if tensor.nbytes >= LARGE}
    return {
        key: at
        for key, ours in tensors.items()
        for at, theirs in large.items()
        if ours.dtype == theirs.dtype and ours.equal(theirs)
    }


def _outline(value: Any, where: str, tensors: dict[str, torch.Tensor]) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        key = str(len(tensors))
        tensors[key] = torch.from_numpy(value.copy())
        return {"array": key}
    if isinstance(value, torch.Tensor) and value.is_sparse:
        parts = value.coalesce().indices(), value.coalesce().values(), tuple(value.shape)
        return {"sparse": _outline(parts, where, tensors)}
    if isinstance(value, torch.Tensor):
        key = str(len(tensors))
        tensors[key] = value.detach().cpu().contiguous().clone()
        return {"tensor" if value.is_cpu else "device_tensor": key}
    if type(value) is Counter:
        return {"counter": _outline(dict(value), where, tensors)}
    if type(value) is defaultdict:
        factory = next((n for n, kind in _FACTORIES.items() if kind is value.default_factory), None)
        return {"defaultdict": _outline((factory, dict(value)), where, tensors)}
    if type(value) is deque:
        return {"deque": _outline((list(value), value.maxlen), where, tensors)}
    if type(value) in (dict, OrderedDict):
        items = [(key, item, f"{where}.{key}") for key, item in value.items()]
        return {
            "dict": [[_outline(k, at, tensors), _outline(v, at, tensors)] for k, v, at in items]
        }
    if type(value) in _COLLECTIONS.values():
        return {type(value).__name__: [_outline(item, where, tensors) for item in value]}
    raise InputError(
        f"Cannot save {where}, a {type(value).__name__}. Keep numbers, text, tensors, copies of "
        "the model, and lists, tuples, sets, dicts and Counters of them. Add layers to the model "
        "itself, in extend_model."
    )


def _fill(outline: Any, tensors: dict[str, torch.Tensor], device: str) -> Any:
    if not isinstance(outline, dict):
        return outline
    [(kind, content)] = outline.items()
    if kind == "dict":
        return {_fill(key, tensors, device): _fill(item, tensors, device) for key, item in content}
    if kind == "counter":
        return Counter(_fill(content, tensors, device))
    if kind == "defaultdict":
        factory, items = _fill(content, tensors, device)
        return defaultdict(_FACTORIES.get(factory), items)
    if kind == "deque":
        return deque(*_fill(content, tensors, device))
    if kind == "sparse":
        return torch.sparse_coo_tensor(*_fill(content, tensors, device), check_invariants=True)
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](_fill(item, tensors, device) for item in content)
    tensor = tensors[content].clone()  # or it would keep the file open
    if kind == "array":
        return tensor.numpy()
    return tensor.to(device) if kind == "device_tensor" else tensor
