"""Words to numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crec_lab.data.dataset import Dataset

PAD, UNKNOWN = 0, 1
_WORD = re.compile(r"\w+")


def tokenize(text: str) -> list[str]:
    """Lower-case words, without punctuation."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).lower())


@dataclass(frozen=True)
class Vocabulary:
    words: tuple[str, ...]
    max_tokens: int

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

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """Shape (texts, max_tokens). A text with no words becomes one unknown word."""
        rows = []
        for text in texts:
            words = tokenize(text)[: self.max_tokens]
            tokens = [self.index.get(word, UNKNOWN) for word in words] or [UNKNOWN]
            rows.append(tokens + [PAD] * (self.max_tokens - len(tokens)))
        return np.array(rows, dtype=np.int64)
