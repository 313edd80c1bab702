"""The layers. Their arrays may have a first axis for the three modules."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from crec_lab.models.fast.by_hand.tape import Array, Backward, Tape, each, ones

EPSILON, MOMENTUM = 1e-5, 0.1  # BatchNorm's defaults


def linear(tape: Tape, name: str, x: Array) -> tuple[Array, Backward]:
    weight = tape[f"{name}.weight"]
    y = weight @ x
    y += tape[f"{name}.bias"][:, None]

    def backward(dy: Array) -> Array:
        tape.add(f"{name}.weight", tape.outer(dy, x))
        tape.add(f"{name}.bias", tape.total(dy))
        return weight.T @ dy

    return y, backward


def fold(tape: Tape, weight: Array, norms: Sequence[str]) -> tuple[Array, Backward]:
    """W ⊙ γ, with the scales of the NormScale layers side by side."""
    scales = [tape[f"{norm}.scale"] for norm in norms]
    scale = np.concatenate(scales)

    def backward(dfolded: Array) -> Array:
        dscale, start = dot(dfolded, weight), 0
        for norm, part in zip(norms, scales, strict=True):
            tape.add(f"{norm}.scale", dscale[..., start : (start := start + len(part))])
        return dfolded * scale

    return weight * scale, backward


def unit_features(*parts: Tensor) -> Array:
    """The unit vectors of tensors (regions, slots, size), one above the other."""
    (regions, slots, _), start = parts[0].shape, 0
    arrays = [part.numpy().swapaxes(0, 1) for part in parts]
    x = np.empty((slots, regions, sum(array.shape[2] for array in arrays)), arrays[0].dtype)
    for array in arrays:
        inverse = _inverse_root(_row_dots(array, array))
        np.multiply(array, inverse[..., None], x[..., start : (start := start + array.shape[2])])
    return x.reshape(slots * regions, -1).T


def unit(x: Array) -> tuple[Array, Backward]:
    inverse = _inverse_root(dot(x, x))[..., None, :]
    y = x * inverse

    def backward(dy: Array) -> Array:
        dx = y * dot(dy, y)[..., None, :]
        return np.multiply(np.subtract(dy, dx, dx), inverse, dx)

    return y, backward


def batch_norm(tape: Tape, name: str, x: Array, bias: Array) -> tuple[Array, Backward]:
    """Of x + bias; x is overwritten. The closure returns the gradients of both."""
    count, is_training = x.shape[-1], tape.normalises and x.shape[-1] > 1
    mean, variance = tape[f"{name}.running_mean"] - bias, tape[f"{name}.running_var"]
    if tape.is_final and not is_training:
        factor = (variance + EPSILON) ** -0.5 * tape[f"{name}.weight"]
        x *= factor[..., None]
        x += (tape[f"{name}.bias"] - mean * factor)[..., None]
        return x, NotImplemented
    old_mean, old_variance = mean, variance
    if is_training:
        mean = tape.total(x) / count
    x -= mean[..., None]
    if is_training:
        variance = _row_dots(x, x) / count
        tape[f"{name}.running_mean"] = old_mean + MOMENTUM * (mean - old_mean) + bias
        unbiased = MOMENTUM * count / (count - 1) * variance
        tape[f"{name}.running_var"] = (1 - MOMENTUM) * old_variance + unbiased
        for counter in each(f"{name}.num_batches_tracked"):
            tape[counter] = tape[counter].item() + 1
    inverse = (variance + EPSILON) ** -0.5
    slope = (inverse * tape[f"{name}.weight"])[..., None]
    y = x * slope
    y += tape[f"{name}.bias"][..., None]

    def backward(dy: Array) -> tuple[Array, Array]:
        dshift = tape.total(dy)
        dgain = _row_dots(dy, x) if is_training else tape.total(dy * x)
        dgain *= inverse
        tape.add(f"{name}.weight", dgain)
        tape.add(f"{name}.bias", dshift)
        if not is_training:
            return dy * slope, dshift * slope[..., 0]
        dx = x * (dgain * inverse / -count)[..., None]
        dx += dy
        dx -= (dshift / count)[..., None]
        dx *= slope
        return dx, 0 * dshift  # the batch's mean cancels the bias

    return y, backward


def linear_and_norm(tape: Tape, name: str, norm: str, x: Array) -> tuple[Array, Backward]:
    weight = tape[f"{name}.weight"]
    y, back_norm = batch_norm(tape, norm, weight @ x, tape[f"{name}.bias"])

    def backward(dy: Array) -> Array:
        dy, dbias = back_norm(dy)
        tape.add(f"{name}.weight", tape.outer(dy, x))
        tape.add(f"{name}.bias", dbias)
        return weight.swapaxes(-1, -2) @ dy

    return y, backward


def rest_of_match(tape: Tape, mlp: str, hidden: Array) -> tuple[Array, Backward]:
    """One side of Match, from after its first BatchNorm to the unit vector."""
    np.maximum(hidden, 0, out=hidden)
    if (mask := tape.mask(f"{mlp}.3", hidden.shape, hidden)) is not None:
        hidden *= mask
    y, back_second = linear_and_norm(tape, f"{mlp}.4", f"{mlp}.5", hidden)
    y, back_unit = unit(y)

    def backward(dy: Array) -> Array:
        dhidden = back_second(back_unit(dy))
        dhidden *= hidden > 0
        return dhidden if mask is None else np.multiply(dhidden, mask, dhidden)

    return y, backward


def softmax(logits: Array) -> tuple[Array, Backward]:
    """Down each column."""
    y = np.exp(logits - logits.max(axis=-2, keepdims=True))
    y /= y.sum(axis=-2, keepdims=True)
    return y, lambda dy: (dy - dot(dy, y)[..., None, :]) * y


def dot(a: Array, b: Array) -> Array:
    """Of each column."""
    return ones(a.shape[-2], a.dtype) @ (a * b)


def _row_dots(a: Array, b: Array) -> Array:
    return (a[..., None, :] @ b[..., None])[..., 0, 0]


def gather(x: Array, columns: Array) -> Array:
    return x.take(columns, -1, mode="clip")  # which skips the check of bounds


def scatter_sum(dy: Array, columns: Array, count: int) -> Array:
    """The gradient of gather."""
    dx = np.zeros((*dy.shape[:-1], count), dy.dtype)
    torch.from_numpy(dx).index_add_(-1, torch.from_numpy(columns), torch.from_numpy(dy))
    return dx


def _inverse_root(squares: Array) -> Array:
    return 1 / np.sqrt(np.maximum(squares, 1e-24))
