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
from crec_lab.lab.migrations import upgrade_header
from crec_lab.lab.support.files import file_hash, write_whole
from crec_lab.lab.support.records import damaged, missing, require_readable

FORMAT_VERSION = 5
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_FACTORIES = {kind.__name__: kind for kind in (int, float, list, set, dict, Counter, deque)}

Tensors = dict[int, tuple[str, torch.Tensor]]  # by id(), so that one with two names is saved once
Place = tuple[str, str]  # a file's name, and a key in it


def save_checkpoint(path: Path, content: dict[str, Any], beside: Path | None = None) -> None:
    """Tensors that the checkpoint `beside` it has too, such as frozen weights, are left out."""
    tensors: Tensors = {}
    outline = {name: _outline(value, name, tensors) for name, value in content.items()}
    named = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.values()}
    _, there, hashes = _read(beside) if beside else ({}, {}, {})
    held = {_content(tensor): place for place, tensor in there.values()}
    repeats = {key: place for key, t in named.items() if (place := held.get(_content(t)))}
    needs = {name: hashes[name] for name, _ in repeats.values() if name in hashes}
    needs |= {beside.name: file_hash(beside)} if beside and repeats else {}
    header = {"format_version": FORMAT_VERSION, "outline": outline}
    header |= {"elsewhere": repeats, "needs": needs}
    own = {key: tensor.clone() for key, tensor in named.items() if key not in repeats}
    write_whole(path, safetensors.torch.save(own, {k: json.dumps(v) for k, v in header.items()}))


def load_checkpoint(path: Path, device: str = "cpu", sha256: str = "") -> dict[str, Any]:
    """Tensors that were saved from an accelerator go to `device`. `sha256` is the file's."""
    outline, found, _ = _read(path, sha256)
    tensors = {key: tensor for key, (_, tensor) in found.items()}
    with _reading(path):
        return {name: _fill(value, tensors, device) for name, value in outline.items()}


def _read(
    path: Path, sha256: str = ""
) -> tuple[dict[str, Any], dict[str, tuple[Place, torch.Tensor]], dict[str, str]]:
    """The outline; by its keys, each tensor with its place; and the hashes of the other files."""
    with _reading(path), safe_open(path, "pt") as file:
        require_readable(path, int(file.metadata()["format_version"]), FORMAT_VERSION)
        header = upgrade_header(file.metadata())
        places = header["elsewhere"] | {key: (path.name, key) for key in file.keys()}  # noqa: SIM118
    for name, expected in (header["needs"] | {path.name: sha256}).items():
        with _reading(other := path.with_name(name)):
            if expected and file_hash(other) != expected:
                raise InputError(
                    f"{other} is not the file that this run saved. Put that one back, or delete "
                    f"the folder {path.parent} and train again."
                )
    found = {}
    for name in {name for name, _ in places.values()}:
        with _reading(path.with_name(name)), safe_open(path.with_name(name), "pt") as file:
            for key, (home, at) in places.items():
                if home == name:  # a copy, or the tensor would keep the file open
                    found[key] = (home, at), file.get_tensor(at).clone()
    return header["outline"], found, header["needs"]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise missing(path)
    try:
        yield
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error


def _content(tensor: torch.Tensor) -> bytes:
    return hashlib.sha256(safetensors.torch.save({"": tensor})).digest()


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
