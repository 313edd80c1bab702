"""Pretrained models through transformers. Once one is downloaded, nothing goes to the network."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from crec_lab.errors import InputError
from crec_lab.lab.support.bars import Bar
from crec_lab.lab.support.digests import files_digest
from crec_lab.lab.support.places import user_path

MEGABYTES = {
    "facebook/detr-resnet-50": 167,
    "facebook/dinov2-small": 88,
    "google/owlvit-base-patch32": 613,
    "google/siglip-base-patch16-224": 813,
    "google/vit-base-patch16-224": 346,
}
FEWEST_TOKENS = 10

Model = TypeVar("Model")

log = logging.getLogger(__name__)
# Or the hub's client sends a request even when it loads from disk. It reads this on import.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Or transformers lists the weights that it does not need, which reads like an error.
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


def pretrained(kind: str, name: str, processor_kind: str = "AutoImageProcessor") -> tuple[Any, Any]:
    """The model and its processor. `name` is a model on huggingface.co, or a folder."""

    def load(transformers: Any, source: str, **options: bool) -> tuple[Any, Any]:
        processor = getattr(transformers, processor_kind).from_pretrained(source, **options)
        # Without its files, transformers makes a tokenizer that has only the special tokens.
        if hasattr(processor, "tokenizer") and len(processor.tokenizer) < FEWEST_TOKENS:
            raise OSError("its tokenizer's files are missing")
        model, report = getattr(transformers, kind).from_pretrained(
            source, dtype="float32", output_loading_info=True, **options
        )
        # transformers has filled these at random. The pooler is never used.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise InputError(
                f"{name} lacks {len(missing)} of its weights, such as {missing[0]}. Get a whole "
                "copy, or a model that was trained for this job."
            )
        return model.eval(), processor

    size = f"{MEGABYTES[name]} MB" if name in MEGABYTES else "it may be large"
    return _from_disk_or_hub(name, load, f"Downloading {name} ({size}). This happens once.")


def model_type(name: str, known: tuple[str, ...]) -> str:
    """Which of the `known` types the model has. It does not download the weights."""

    def load(transformers: Any, source: str, **options: bool) -> Any:
        return transformers.AutoConfig.from_pretrained(source, **options)

    if (found := _from_disk_or_hub(name, load).model_type) not in known:
        raise InputError(
            f"{name} is a model of the type {found}. Choose one of these: {', '.join(known)}."
        )
    return found


def model_digest(name: str) -> str:
    """A digest of all the model's files. It is empty if its weights are not on this computer."""
    folder = user_path(name) if user_path(name).is_dir() else _downloaded(name)
    files = sorted(file for file in folder.glob("[!.]*") if file.is_file()) if folder else []
    return files_digest(files) if files else ""


def kept_while_unchanged(load: Callable[..., Model]) -> Callable[..., Model]:
    """Keeps the last model that `load(name, ...)` gave, until its files change."""
    kept = lru_cache(maxsize=1)(lambda _digest, *arguments: load(*arguments))
    return lambda name, *options: kept(model_digest(name), name, *options)


def _downloaded(name: str) -> Path | None:
    with suppress(ImportError, ValueError):  # without transformers, or with no valid name
        from huggingface_hub import try_to_load_from_cache

        for weights in ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"):
            if isinstance(file := try_to_load_from_cache(name, weights), str):
                return Path(file).parent
    return None


def _from_disk_or_hub(name: str, load: Callable[..., Any], note_on_download: str = "") -> Any:
    try:
        import timm  # noqa: F401  # DETR's backbone
        import transformers
    except ImportError as error:
        raise InputError(
            f"{name} needs transformers and timm. Run `make env`, or in the lab's folder: "
            'pip install ".[photographs]"'
        ) from error
    if Bar.is_widget:  # a saved notebook would reopen their bars as errors
        transformers.logging.disable_progress_bar()
    folder = user_path(name)

    def attempt(source: str, offline: bool) -> Any:
        return load(transformers, source, local_files_only=offline, trust_remote_code=False)

    try:
        if folder.is_dir():
            return attempt(str(folder), offline=True)
        # By its name, transformers would ask the hub for adapters. A broken copy is mended below.
        with suppress(Exception):
            config = transformers.utils.cached_file(name, "config.json", local_files_only=True)
            return attempt(str(Path(str(config)).parent), offline=True)
        if note_on_download:
            log.warning(note_on_download)
        return attempt(name, offline=False)
    except InputError:
        raise
    except Exception as error:  # the hub's client raises many kinds
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load {name} ({reason}). Check the name and the connection to huggingface.co, "
            "or give a folder that holds the model."
        ) from error
