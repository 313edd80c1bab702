"""The three modules, and their weighted sum."""

import numpy as np

from crec_lab.batching.batch import Batch
from crec_lab.models.fast.by_hand.language import language
from crec_lab.models.fast.by_hand.layers import (
    batch_norm,
    dot,
    fold,
    gather,
    linear_and_norm,
    rest_of_match,
    scatter_sum,
    unit_features,
)
from crec_lab.models.fast.by_hand.subject import subject
from crec_lab.models.fast.by_hand.tape import Array, Backward, Tape


def mattnet(tape: Tape, batch: Batch) -> tuple[list[Array], Backward]:
    """The outputs, with a row for each pair. The closure takes the gradients of the first six.

    Those are the score, the module weights, the attribute logits and each module's score. The
    attention on words, cells and neighbours follows.
    """
    regions, count = batch.regions, len(batch.regions.low)
    region, expression = (rows.numpy() for rows in batch.pairs)
    (phrases, weights, on_words), back_language = language(tape, batch.tokens.numpy())
    hidden, back_first = linear_and_norm(tape, "*.match.phrase.0", "*.match.phrase.1", phrases)
    said, back_rest = rest_of_match(tape, "*.match.phrase", hidden)
    said, weights = gather(said, expression), gather(weights, expression)

    (looks, logits, on_cells), back_subject = subject(tape, regions, phrases[0], region, expression)
    x = unit_features(regions.location[:, None], regions.peer_offsets.reshape(count, 1, -1))
    places, back_location = _encode(tape, "location", "box_norm", x)
    x = unit_features(regions.context_features, regions.context_offsets)
    neighbours, back_relation = _encode(tape, "relation", "feature_norm", x)

    present = gather(regions.context_mask.numpy().T, region)
    around = gather(neighbours.reshape(len(neighbours), -1, count), region)
    fits = np.einsum("fsp,fp->sp", around, said[2]) * present
    slot = fits.argmax(axis=0)
    chosen, is_there = slot * count + region, present[slot, np.arange(len(slot))]
    seen = np.array([looks, gather(places, region), gather(neighbours, chosen) * is_there])
    scores = dot(seen, said)

    def backward(dscore: Array, dweights: Array, dlogits: Array, *dmodules: Array) -> None:
        dscores, expressions = (dscore * weights + np.array(dmodules))[:, None], phrases.shape[2]
        dphrases = back_first(back_rest(scatter_sum(seen * dscores, expression, expressions)))
        dseen = said * dscores
        dphrases[0] += back_subject(dseen[0], scatter_sum(dlogits.T, region, count))
        back_location(scatter_sum(dseen[1], region, count))
        back_relation(scatter_sum(dseen[2] * is_there, chosen, neighbours.shape[1]))
        back_language(dphrases, scatter_sum(dscore * scores + dweights.T, expression, expressions))

    outputs = [dot(weights, scores), weights.T.copy(), logits.T.take(region, 0), *scores.copy()]
    outputs += [on_words.transpose(2, 0, 1).take(expression, 0), on_cells.T.copy()]
    return [*outputs, (fits == fits.max(axis=0)).T.astype(np.float32, order="C")], backward


def _encode(tape: Tape, module: str, first_norm: str, x: Array) -> tuple[Array, Backward]:
    """Nothing lies between `encode` and Match's first layer, so the two multiply into one."""
    mlp, norms = f"{module}.match.visual", [f"{module}.{first_norm}", f"{module}.offset_norm"]
    encode, back_fold = fold(tape, tape[f"{module}.encode.weight"], norms)
    first, inner_bias = tape[f"{mlp}.0.weight"], tape[f"{module}.encode.bias"]
    bias = first @ inner_bias + tape[f"{mlp}.0.bias"]
    hidden, back_norm = batch_norm(tape, f"{mlp}.1", first @ encode @ x, bias)
    visual, back_rest = rest_of_match(tape, mlp, hidden)

    def backward(dvisual: Array) -> None:
        dhidden, dbias = back_norm(back_rest(dvisual))
        dboth = tape.outer(dhidden, x)
        tape.add(f"{mlp}.0.weight", dboth @ encode.T + dbias[..., None] * inner_bias)
        tape.add(f"{mlp}.0.bias", dbias)
        tape.add(f"{module}.encode.weight", back_fold(first.T @ dboth))
        tape.add(f"{module}.encode.bias", dbias @ first)

    return visual, backward
