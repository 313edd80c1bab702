"""Starts the embedding from a file of GloVe vectors."""

from collections.abc import Mapping

import torch
from torch import nn

from crec_lab.errors import InputError
from crec_lab.lab.support.files import using
from crec_lab.lab.support.places import user_path


@torch.no_grad()
def load_word_vectors(embedding: nn.Embedding, index: Mapping[str, int], path: str) -> None:
    """Fills the last columns of each listed word; the other columns keep their random start."""
    found = 0
    file = user_path(path)
    with using(file), file.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, start=1):
            word, _, values = line.partition(" ")
            # A few of GloVe's entries have a space in them, and go on with a letter.
            if word not in index or values[:1].isalpha():
                continue
            try:
                vector = torch.tensor([float(value) for value in values.split()])
            except ValueError as error:
                raise InputError(
                    f"Line {number} of {path} is not a word and its numbers."
                ) from error
            if not vector.isfinite().all():
                raise InputError(f"Line {number} of {path} has a number that is not finite.")
            if not 0 < len(vector) <= embedding.embedding_dim:
                raise InputError(
                    f"Line {number} of {path} has {len(vector)} numbers, and the width is "
                    f"{embedding.embedding_dim}. Raise the width, or use shorter vectors."
                )
            embedding.weight[index[word], -len(vector) :] = vector
            found += 1
    if not found:
        raise InputError(f"{path} has none of the vocabulary. Give a GloVe text file, in UTF-8.")
