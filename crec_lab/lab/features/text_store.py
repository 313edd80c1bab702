"""The vectors of a dataset's expressions, which are computed once and kept in the cache."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from crec_lab.errors import InputError
from crec_lab.lab.features.hub import model_digest
from crec_lab.lab.features.on_demand import OnDemand
from crec_lab.lab.features.vision_language import loaded_once
from crec_lab.lab.migrations import earlier_text_vectors
from crec_lab.lab.support.bars import Bar
from crec_lab.lab.support.digests import digest
from crec_lab.lab.support.files import file_hash, make_once, write_whole
from crec_lab.lab.support.places import cache_folder
from crec_lab.lab.support.records import prepared, read_record, write_record

FORMAT_VERSION = 2
TEXTS_IN_A_FILE = 1024  # after a kill, only the unfinished file is made again


class TextStore:
    """A benchmark's `encode_texts`. It loads the model only for words that it does not hold."""

    def __init__(self, texts: Sequence[str], extractor: OnDemand) -> None:
        ordered = sorted(set(texts) - {""}, key=lambda text: (len(text), text))  # less padding
        stored = (vector for file in _stored_files(ordered, extractor) for vector in np.load(file))
        self.model, self.files, self.channels = (
            extractor.model,
            extractor.files,
            extractor.channels[0],
        )
        self.known = dict(zip(ordered, stored, strict=True))
        self.known[""] = np.zeros(self.channels, np.float16)  # where no wrong expression exists

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := sorted({text for text in texts if text not in self.known}):
            if model_digest(self.model) != self.files:
                raise InputError(
                    f"The files of {self.model} have changed. Load the benchmark again."
                )
            self.known |= zip(new, loaded_once(self.model).text_vectors(new), strict=True)
        return np.array([self.known[text] for text in texts], np.float16).reshape(-1, self.channels)


def _stored_files(texts: list[str], extractor: OnDemand) -> list[Path]:
    """A file that is missing, damaged or another store's is made again."""
    key = digest(extractor.files, texts)
    entry, starts = Path("features", f"texts-{key[:16]}"), range(0, len(texts), TEXTS_IN_A_FILE)

    def lacking(folder: Path) -> list[int]:
        return [start for start in starts if not _is_intact(folder / f"{start}.npy", key)]

    ready = prepared(entry)
    folder = ready if ready and not lacking(ready) else cache_folder() / entry

    def encode() -> None:
        weights, vectors_of = extractor.identity["weights_sha256"], extractor.load().text_vectors
        for start in Bar(lacking(folder), "Expressions", leave=False, disable=None):
            rows, file = range(len(texts))[start:][:TEXTS_IN_A_FILE], folder / f"{start}.npy"
            vectors = earlier_text_vectors(weights, texts, rows, vectors_of)
            if vectors is None:
                vectors = vectors_of(texts[rows.start : rows.stop])
            np.save(content := io.BytesIO(), vectors)
            write_whole(file, content.getvalue())
            write_record(file.with_suffix(".json"), _description(file, key), FORMAT_VERSION)

    make_once(folder, lambda: not lacking(folder), encode)
    return [folder / f"{start}.npy" for start in starts]


def _description(file: Path, key: str) -> dict[str, str]:
    return {"store": key, "file": file.name, "sha256": file_hash(file)}


def _is_intact(file: Path, key: str) -> bool:
    with suppress(InputError):
        return read_record(file.with_suffix(".json"), FORMAT_VERSION) == _description(file, key)
    return False
