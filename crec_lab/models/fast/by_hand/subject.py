"""The subject module's visual side."""

import numpy as np

from crec_lab.batching.batch import Regions
from crec_lab.models.fast.by_hand.layers import (
    batch_norm,
    fold,
    gather,
    linear,
    rest_of_match,
    scatter_sum,
    softmax,
    unit,
    unit_features,
)
from crec_lab.models.fast.by_hand.tape import Array, Backward, Tape

MLP, ATTENTION = "subject.match.visual", "subject.attention"


def subject(
    tape: Tape, regions: Regions, phrase: Array, region: Array, expression: Array
) -> tuple[tuple[Array, Array, Array], Backward]:
    """Each pair's unit vector, each region's attribute logits, and each pair's attention."""
    (count, cells, low), width = regions.low.shape, len(phrase)
    x = unit_features(regions.low, regions.high)
    norms = "subject.low_norm", "subject.high_norm", "subject.attribute_norm"
    fuse, back_fuse = fold(tape, tape["subject.fuse.weight"], norms[:2])
    attributes, back_norm = batch_norm(
        tape, "subject.fuse_norm", fuse @ x, tape["subject.fuse.bias"]
    )
    directions, back_unit = unit(np.maximum(attributes, 0, out=attributes))

    # Match's first layer is linear, so it can come before the attention's sum, on each cell.
    weight = tape[f"{MLP}.0.weight"]
    if cells > 1:
        weight = np.concatenate([weight, tape[f"{ATTENTION}.hidden.weight"][:, :-width]])
    folded, back_fold = fold(tape, weight, norms[1:])
    of_cells = folded[:, :-width] @ x[low:]
    of_cells += folded[:, -width:] @ directions
    by_region = cells == 1 and tape.is_final and not (tape.normalises or tape.draws)
    of_pairs = of_cells.reshape(-1, cells, count)
    of_pairs = of_pairs if by_region else gather(of_pairs, region)
    seen, attention = of_pairs[:, 0], np.ones((1, len(region)), x.dtype)
    if cells > 1:
        (seen, attention), back_attend = _attend(tape, of_pairs, phrase, expression)
    hidden, back_first_norm = batch_norm(tape, f"{MLP}.1", seen, tape[f"{MLP}.0.bias"])
    visual, back_rest = rest_of_match(tape, MLP, hidden)
    visual = gather(visual, region) if by_region else visual

    mask = tape.mask("subject.classify.0", (width, count), x)
    pooling = (1 if mask is None else mask) / cells
    pooled = attributes.reshape(width, cells, count).sum(axis=1) * pooling
    logits, back_classifier = linear(tape, "subject.classify.1", pooled)

    def backward(dvisual: Array, dlogits: Array) -> Array | float:
        (dpairs, dbias), dphrase = back_first_norm(back_rest(dvisual)), 0.0
        tape.add(f"{MLP}.0.bias", dbias)
        if cells > 1:
            dpairs, dquery_weight, dphrase = back_attend(dpairs)
        dcells = scatter_sum(dpairs, region, count).reshape(of_cells.shape)
        dweight = back_fold(
            np.concatenate([tape.outer(dcells, x[low:]), tape.outer(dcells, directions)], -1)
        )
        tape.add(f"{MLP}.0.weight", dweight[..., :width, :])
        if cells > 1:
            dhidden = np.concatenate([dweight[..., width:, :], dquery_weight], -1)
            tape.add(f"{ATTENTION}.hidden.weight", dhidden)
        dattributes = back_unit(folded[:, -width:].T @ dcells)
        dattributes.reshape(width, cells, count)[:] += (back_classifier(dlogits) * pooling)[:, None]
        dattributes *= attributes > 0
        dfused, dbias = back_norm(dattributes)
        tape.add("subject.fuse.weight", back_fuse(tape.outer(dfused, x)))
        tape.add("subject.fuse.bias", dbias)
        return dphrase

    return (visual, logits, attention), backward


def _attend(
    tape: Tape, of_pairs: Array, phrase: Array, expression: Array
) -> tuple[tuple[Array, Array], Backward]:
    """`of_pairs` holds each cell's value, and below it its part of the attention's hidden layer."""
    width, logit_weight = len(phrase), tape[f"{ATTENTION}.logit.weight"]
    values, hidden = of_pairs[:width], of_pairs[width:]
    direction, back_unit = unit(phrase)
    weight = tape[f"{ATTENTION}.hidden.weight"][:, -width:]
    folded, back_fold = fold(tape, weight, ["subject.phrase_norm"])
    query = folded @ direction + tape[f"{ATTENTION}.hidden.bias"][:, None]
    hidden += gather(query, expression)[:, None]
    flat = np.tanh(hidden, hidden).reshape(width, -1)
    attention, back_softmax = softmax((logit_weight @ flat).reshape(hidden.shape[1:]))

    def backward(dseen: Array) -> tuple[Array, Array, Array]:
        dlogits = back_softmax(np.einsum("fcp,fp->cp", values, dseen))
        tape.add(f"{ATTENTION}.logit.weight", tape.outer(dlogits.reshape(1, -1), flat))
        dpairs = np.empty_like(of_pairs)
        np.multiply(dseen[:, None], attention, dpairs[:width])
        dhidden = np.multiply(hidden, hidden, dpairs[width:])
        np.subtract(1, dhidden, dhidden)
        dhidden *= dlogits
        dhidden *= logit_weight.reshape(width, 1, 1)
        dquery = scatter_sum(dhidden.sum(axis=1), expression, phrase.shape[1])
        tape.add(f"{ATTENTION}.hidden.bias", tape.total(dquery))
        return dpairs, back_fold(tape.outer(dquery, direction)), back_unit(folded.T @ dquery)

    return (np.einsum("fcp,cp->fp", values, attention), attention), backward
