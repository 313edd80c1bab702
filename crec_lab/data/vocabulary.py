"""Words to numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import regex

from crec_lab.data.dataset import Dataset

PAD, UNKNOWN = 0, 1
_LETTERS = regex.compile(r"[\p{L}\p{N}_]\w*")  # with their combining marks
_BOUNDARY = regex.compile(r"\b", regex.WORD | regex.V1)  # Unicode's, for scripts without spaces
_PLAIN_WORD = re.compile(r"\w+")  # quicker, but it would end at a combining mark


def tokenize(text: str, any_script: bool = True) -> list[str]:
    """Lower-case words, without punctuation. In Chinese or Thai, each character is a word."""
    text = unicodedata.normalize("NFKC", text).lower()
    if text.isascii() or not any_script:
        return _PLAIN_WORD.findall(text)
    return [word for run in _LETTERS.findall(text) for word in _BOUNDARY.split(run) if word]


def tokens_to_keep(dataset: Dataset) -> int:
    """Words; or three times as many characters, where expressions have no spaces."""
    words = 20 if dataset.name == "refcocog" else 10
    texts = (example.text for example in dataset.examples if not example.text.isascii())
    unspaced = any(len(tokenize(run)) > 1 for text in texts for run in _LETTERS.findall(text))
    return 3 * words if unspaced else words


@dataclass(frozen=True)
class Vocabulary:
    words: tuple[str, ...]
    max_tokens: int
    any_script: bool = field(default=True, repr=False)  # False: it is from a run of format 1

    @classmethod
    def of(cls, dataset: Dataset, min_count: int, max_tokens: int) -> "Vocabulary":
        """The category words and the frequent words of the training split, over all tasks."""
        counts = Counter(
            word for e in dataset.examples if e.split == "train" for word in tokenize(e.text)
        )
        words = {word for word, count in counts.items() if count >= min_count}
        words |= {word for category in dataset.categories for word in tokenize(category.name)}
        return cls(("<pad>", "<unk>", *sorted(words)), max_tokens)

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    def read(self, text: str) -> list[str]:
        return tokenize(text, self.any_script)[: self.max_tokens]

    def unread(self, text: str) -> list[str]:
        return tokenize(text, self.any_script)[self.max_tokens :]

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """Shape (texts, max_tokens). A text with no words becomes one unknown word."""
        rows = []
        for text in texts:
            tokens = [self.index.get(word, UNKNOWN) for word in self.read(text)] or [UNKNOWN]
            rows.append(tokens + [PAD] * (self.max_tokens - len(tokens)))
        return np.array(rows, dtype=np.int64)
