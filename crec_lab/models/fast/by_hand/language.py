"""The language network on the words that are there, without their padding."""

from typing import NamedTuple

import numpy as np

from crec_lab.data.vocabulary import PAD
from crec_lab.models.fast.by_hand.layers import gather, linear, scatter_sum, softmax
from crec_lab.models.fast.by_hand.lstm import lstm
from crec_lab.models.fast.by_hand.tape import Array, Backward, Tape


class Packing(NamedTuple):
    """The columns are all first words, then all second words; the longest expressions lead."""

    sizes: list[int]  # of each step
    place: Array  # of each column in the flattened (steps, expressions)
    column: Array  # of each place, or 0 for padding
    mirror: Array  # the column that lies as far from its expression's end as this from the start
    last: Array  # of each expression


def pack(present: Array) -> Packing:
    lengths = present.sum(axis=0)
    order = (-lengths).argsort(kind="stable")
    step, rank = present[:, order].nonzero()
    owner, column = order[rank], np.zeros(present.shape, int)
    column[step, owner] = np.arange(len(step))
    mirror = column[lengths[owner] - 1 - step, owner]
    last = column[lengths - 1, np.arange(len(lengths))]
    return Packing(np.bincount(step).tolist(), step * len(lengths) + owner, column, mirror, last)


class WordTape(Tape):
    """Puts the padding back before it sorts columns by example."""

    def __init__(self, tape: Tape, packing: Packing) -> None:
        vars(self).update(vars(tape))
        self.packing = packing

    def _by_example(self, columns: Array) -> Array:
        padded = scatter_sum(columns, self.packing.place, self.packing.column.size)
        return super()._by_example(padded)


def language(tape: Tape, tokens: Array) -> tuple[tuple[Array, Array, Array], Backward]:
    """The phrases (3, width, expressions), the module weights, and the attention."""
    present, table = tokens.T != PAD, tape["language.embedding.weight"]
    sizes, place, column, mirror, last = packing = pack(present)
    by_word, width, word_ids = WordTape(tape, packing), table.shape[1], tokens.T.take(place)

    embedded = table.take(word_ids, 0).T
    if (mask := tape.mask("language.projection.0", (width, present.size), table)) is not None:
        embedded = embedded * (mask := gather(mask, place))
    words, back_projection = linear(by_word, "language.projection.1", embedded)
    np.maximum(words, 0, out=words)
    read, back_lstm = lstm(by_word, (words, gather(words, mirror)), sizes)

    states = np.concatenate([read[0], gather(read[1], mirror)])
    logits, back_logits = linear(by_word, "language.word_attention", states)
    attention, back_attention = softmax(np.where(present, gather(logits, column), -np.inf))
    padded_words = gather(words, column)
    summary = gather(read, last).reshape(2 * width, -1)
    weight_logits, back_weight_logits = linear(tape, "language.module_weights", summary)
    weights, back_weights = softmax(weight_logits)

    def backward(dphrases: Array, dweights: Array) -> None:
        dlogits = back_attention(np.einsum("mfe,fte->mte", dphrases, padded_words))
        dread = back_logits(gather(dlogits.reshape(3, -1), place)).reshape(2, width, -1)
        dread[1] = gather(dread[1], mirror)
        dread[..., last] += back_weight_logits(back_weights(dweights)).reshape(2, width, -1)
        dahead, dback = back_lstm(dread)
        dwords = gather(np.einsum("mfe,mte->fte", dphrases, attention).reshape(width, -1), place)
        dwords += dahead
        dwords += gather(dback, mirror)
        dwords *= words > 0
        dembedded = back_projection(dwords)
        if mask is not None:
            dembedded *= mask
        tables = tape.examples or 1
        rows = place % tables * len(table) + word_ids
        dtable = np.zeros((tables, *table.shape), table.dtype)
        np.add.at(
            dtable.ravel(), (rows * width + np.arange(width)[:, None]).ravel(), dembedded.ravel()
        )
        tape.add("language.embedding.weight", dtable if tape.examples else dtable[0])

    return (np.einsum("mte,fte->mfe", attention, padded_words), weights, attention), backward
