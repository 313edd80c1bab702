"""What lexicon reads: an expression as a bag of words, and a region as one vector."""

import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.data.vocabulary import PAD

FIRST_WORDS = 3  # the noun is mostly among them, and a neighbour's noun is not
MOST_VALUES = 1024  # of an appearance; C has the square of this


def bag_of_words(tokens: Tensor, words: int) -> Tensor:
    """x: the counts of all words, the counts of the first words, and a constant 1."""
    present = (tokens != PAD).float()
    x = present.new_zeros(len(present), 2 * words + 1).scatter_add_(1, tokens, present)
    x.scatter_add_(1, words + tokens[:, :FIRST_WORDS], present[:, :FIRST_WORDS])
    x[:, -1] = 1
    return x


def appearance(batch: Batch) -> Tensor:
    """y: the features of all cells, or their mean if that would be too many."""
    cells = torch.cat([batch.regions.low, batch.regions.high], dim=2)
    return cells.flatten(1) if cells[0].numel() <= MOST_VALUES else cells.mean(dim=1)


def empty_sums(batch: Batch, words: int) -> list[Tensor]:
    x, y = bag_of_words(batch.tokens, words)[0], appearance(batch)[0]
    return [x.new_zeros(len(left), len(right)) for left, right in ((x, x), (x, y), (y, y))]
