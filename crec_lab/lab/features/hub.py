"""Pretrained models through transformers. Once one is downloaded, nothing goes to the network."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from crec_lab.errors import InputError
from crec_lab.lab.support.files import user_path

MEGABYTES = {
    "facebook/detr-resnet-50": 167,
    "facebook/dinov2-small": 88,
    "google/vit-base-patch16-224": 346,
}

log = logging.getLogger(__name__)
# Or the hub's client sends a request even when it loads from disk. It reads this on import.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def pretrained(kind: str, name: str) -> tuple[Any, Any]:
    """The model and its image processor. `name` is a model on huggingface.co, or a folder."""
    try:
        import timm  # noqa: F401  # DETR's backbone
        import transformers
    except ImportError as error:
        raise InputError(
            f"{name} needs transformers and timm. Run `make env`, or in the lab's folder: "
            'pip install ".[photographs]"'
        ) from error
    folder = user_path(name)
    is_folder = folder.is_dir()
    source = str(folder) if is_folder else name

    def load(offline: bool) -> tuple[Any, Any]:
        with _quiet(transformers.logging, with_bars=not offline):
            options = {"local_files_only": offline, "trust_remote_code": False}
            processor = transformers.AutoImageProcessor.from_pretrained(source, **options)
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

    try:
        if not is_folder:
            with suppress(OSError):
                return load(offline=True)
            size = f"{MEGABYTES[name]} MB" if name in MEGABYTES else "the bar shows its size"
            log.warning("Downloading %s (%s). This happens once.", name, size)
        return load(offline=is_folder)
    except InputError:
        raise
    except Exception as error:  # the hub's client raises many kinds
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load {name} ({reason}). Check the name and the connection to huggingface.co, "
            "or give a folder that holds the model."
        ) from error


@contextmanager
def _quiet(logs: Any, with_bars: bool) -> Iterator[None]:
    """transformers lists the weights that it does not need, which reads like an error."""
    level, had_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    if not with_bars:
        logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(level)
        if had_bars:
            logs.enable_progress_bar()
