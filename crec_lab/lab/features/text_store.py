"""The vectors of a dataset's expressions, which are computed once and kept in the cache."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crec_lab.lab.features.vision_language import VisionLanguageModel, loaded_once
from crec_lab.lab.support.bars import Bar
from crec_lab.lab.support.digests import digest
from crec_lab.lab.support.files import make_once, write_whole
from crec_lab.lab.support.places import cache_folder
from crec_lab.lab.support.records import damaged, prepared

TEXTS_IN_A_FILE = 1024  # after a kill, only the unfinished file is made again


class TextStore:
    """A benchmark's `encode_texts`. It loads the model only for words that it does not hold."""

    def __init__(self, texts: Sequence[str], model: VisionLanguageModel) -> None:
        ordered = sorted(set(texts) - {""}, key=lambda text: (len(text), text))  # less padding
        stored = (vector for file in _stored_files(ordered, model) for vector in _read(file))
        self.model_name, self.channels = model.name, model.channels[0]
        self.known = dict(zip(ordered, stored, strict=True))
        self.known[""] = np.zeros(self.channels, np.float16)  # where no wrong expression exists

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := sorted({text for text in texts if text not in self.known}):
            self.known |= zip(new, loaded_once(self.model_name).text_vectors(new), strict=True)
        return np.array([self.known[text] for text in texts], np.float16).reshape(-1, self.channels)


def _stored_files(texts: list[str], model: VisionLanguageModel) -> list[Path]:
    entry = Path("features", f"texts-{digest(model.identity['weights_sha256'], texts)[:16]}")
    folder = prepared(entry) or cache_folder() / entry
    files = {start: folder / f"{start}.npy" for start in range(0, len(texts), TEXTS_IN_A_FILE)}

    def encode() -> None:
        missing = [start for start, file in files.items() if not file.exists()]
        for start in Bar(missing, "Expressions", leave=False, disable=None):
            np.save(content := io.BytesIO(), model.text_vectors(texts[start:][:TEXTS_IN_A_FILE]))
            write_whole(files[start], content.getvalue())

    make_once(folder, lambda: all(file.exists() for file in files.values()), encode)
    return list(files.values())


def _read(file: Path) -> np.ndarray:
    try:
        return np.load(file)
    except (ValueError, EOFError) as error:
        raise damaged(file) from error
