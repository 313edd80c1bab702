"""Labels for the subject module's attribute branch, from a word rule instead of a parser."""

from collections import Counter, defaultdict
from itertools import takewhile

import numpy as np

from crec_lab.benchmark import Attributes
from crec_lab.data.dataset import Dataset
from crec_lab.data.vocabulary import tokenize

MAX_ATTRIBUTES = 50


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


COLOURS = _words(
    "beige black blue bright brown dark gray green orange pink purple red white yellow"
)
# What follows one of these describes another object, or a place.
LINKS = _words(
    "above at behind below beside between by from holding in near next of on over that to "
    "under w wearing which who with"
)
UNINFORMATIVE = _words(
    "a an the this and or is are not no s it its his her one two other same only just very most "
    "thing picture pic photo image part piece half side corner edge area row end "
    "left right top bottom middle center centre front back upper lower far leftmost rightmost "
    "topmost lowest highest closest nearest farthest furthest closer foreground background up "
    "down out off big bigger biggest large larger largest small smaller smallest little tall "
    "taller tallest short shorter long first second third fourth last 1st 2nd 3rd"
)


def describing_words(text: str) -> set[str]:
    """The words before the first link, and a colour right after "in": "tall man in red"."""
    words = tokenize(text)
    head = list(takewhile(lambda word: word not in LINKS, words))
    rest = words[len(head) :]
    worn = COLOURS.intersection(rest[1:2]) if rest[:1] == ["in"] else frozenset()
    return (set(head) | worn) - UNINFORMATIVE


def find_attributes(dataset: Dataset) -> Attributes:
    nouns = {word for category in dataset.categories for word in tokenize(category.name)}
    nouns -= COLOURS  # "orange" is both
    words_of_ref: dict[int, set[str]] = defaultdict(set)
    for example in dataset.examples:
        if example.split == "train":
            words_of_ref[example.ref_id] |= describing_words(example.text) - nouns

    counts = Counter(word for words in words_of_ref.values() for word in words)
    kept = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_ATTRIBUTES]
    kept = kept or ["<none>"]  # a layer needs at least one output
    column = {word: position for position, word in enumerate(kept)}
    labels = np.zeros((len(dataset.examples), len(kept)), dtype=bool)
    for id, example in enumerate(dataset.examples):
        for word in words_of_ref.get(example.ref_id, ()):
            if word in column:
                labels[id, column[word]] = True

    rarity = np.array([max(counts[word], 1) ** -0.5 for word in kept], dtype=np.float32)
    weights = 1 + 9 * (rarity - rarity.min()) / (np.ptp(rarity) or 1)
    return Attributes(kept, weights, labels)
