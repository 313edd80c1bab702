"""Saves nested containers of tensors as safetensors with a JSON outline: nothing is pickled."""

import hashlib
import json
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from crec_lab.errors import InputError
from crec_lab.lab.migrations import tensors_elsewhere
from crec_lab.lab.support.files import write_whole
from crec_lab.lab.support.records import damaged, require_readable

FORMAT_VERSION = 4
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_FACTORIES = {kind.__name__: kind for kind in (int, float, list, set, dict, Counter, deque)}

Tensors = dict[int, tuple[str, torch.Tensor]]  # by id(), so that one with two names is saved once
Place = tuple[str, str]  # a file's name, and a key in it


def save_checkpoint(path: Path, content: dict[str, Any], beside: Path | None = None) -> None:
    """Tensors that the checkpoint `beside` it has too, such as frozen weights, are left out."""
    tensors: Tensors = {}
    outline = {name: _outline(value, name, tensors) for name, value in content.items()}
    named = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.values()}
    held = {_content(t): place for place, t in _read(beside)[1].values()} if beside else {}
    repeats = {key: place for key, t in named.items() if (place := held.get(_content(t)))}
    header = {"format_version": FORMAT_VERSION, "outline": outline, "elsewhere": repeats}
    own = {key: tensor.clone() for key, tensor in named.items() if key not in repeats}
    write_whole(path, safetensors.torch.save(own, {k: json.dumps(v) for k, v in header.items()}))


def load_checkpoint(path: Path, device: str = "cpu") -> dict[str, Any]:
    """Tensors that were saved from an accelerator go to `device`."""
    outline, found = _read(path)
    tensors = {key: tensor for key, (_, tensor) in found.items()}
    with _reading(path):
        return {name: _fill(value, tensors, device) for name, value in outline.items()}


def _read(path: Path) -> tuple[dict[str, Any], dict[str, tuple[Place, torch.Tensor]]]:
    """The outline; and by its keys, each tensor with the place where it is stored."""
    with _reading(path), safe_open(path, "pt") as file:
        header = file.metadata()
        require_readable(path, int(header["format_version"]), FORMAT_VERSION)
        outline, places = json.loads(header["outline"]), tensors_elsewhere(header)
        places |= {key: (path.name, key) for key in file.keys()}  # noqa: SIM118
    found = {}
    for name in {name for name, _ in places.values()}:
        with _reading(path.with_name(name)), safe_open(path.with_name(name), "pt") as file:
            for key, (home, at) in places.items():
                if home == name:  # a copy, or the tensor would keep the file open
                    found[key] = (home, at), file.get_tensor(at).clone()
    return outline, found


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (SafetensorError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error


def _content(tensor: torch.Tensor) -> tuple[object, ...]:
    values = tensor.flatten().view(torch.uint8).numpy()
    return tensor.dtype, tensor.shape, hashlib.sha256(values.data).digest()


def _outline(value: Any, where: str, tensors: Tensors) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"array": _key_of(torch.from_numpy(value.copy()), tensors)}
    if isinstance(value, torch.Tensor) and value.is_sparse:
        parts = value.coalesce().indices(), value.coalesce().values(), tuple(value.shape)
        return {"sparse": _outline(parts, where, tensors)}
    if isinstance(value, torch.Tensor):
        return {"tensor" if value.is_cpu else "device_tensor": _key_of(value, tensors)}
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


def _key_of(tensor: torch.Tensor, tensors: Tensors) -> str:
    return tensors.setdefault(id(tensor), (str(len(tensors)), tensor))[0]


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
    if kind == "device_tensor":
        tensors[content] = tensors[content].to(device)
    return tensors[content].numpy() if kind == "array" else tensors[content]
