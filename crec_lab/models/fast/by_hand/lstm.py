"""Both directions of the LSTM at once, on packed words."""

from typing import Any

import numpy as np

from crec_lab.models.fast.by_hand.tape import Array, Backward, Tape

NAMES = [
    [
        f"language.lstm.cells.{part}_l0{way}"
        for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    ]
    for way in ("", "_reverse")
]


def lstm(tape: Tape, words: tuple[Array, Array], sizes: list[int]) -> tuple[Array, Backward]:
    """The states have the shape (2, width, columns). Each step is one product with [x; h; 1]."""
    (width, count), dtype = words[0].shape, words[0].dtype
    of_x, of_h = slice(width), slice(width, 2 * width)
    parts: list[Any] = [of_x, of_h, -1, -1]  # the columns of each of NAMES
    weight = np.empty((2, 4 * width, 2 * width + 1), dtype)
    inputs, states = np.zeros((2, 2 * width + 1, count), dtype), np.empty((2, width, count), dtype)
    for way, names in enumerate(NAMES):
        weight[way, :, of_x], weight[way, :, of_h] = tape[names[0]], tape[names[1]]
        weight[way, :, -1], inputs[way, of_x] = tape[names[2]] + tape[names[3]], words[way]
    inputs[:, -1] = 1
    # σ(z) = (tanh(z / 2) + 1) / 2, so one tanh serves all four gates.
    halved = 0.5 * weight
    halved[:, 2 * width : 3 * width] *= 2

    steps: list[tuple[Any, ...]] = []
    start, before = 0, None
    for size, next_size in zip(sizes, [*sizes[1:], 0], strict=True):
        now = slice(start, start := start + size)
        z = halved @ inputs[..., now]
        gates = np.tanh(z, z).reshape(2, 4, width, size)
        candidate = gates[:, 2].copy()
        z *= 0.5
        z += 0.5
        memory = gates[:, 0] * candidate
        if before is not None:
            memory += gates[:, 1] * before
        squashed = np.tanh(memory)
        states[..., now] = state = gates[:, 3] * squashed
        steps.append((now, gates, candidate, before, squashed, state))
        inputs[:, of_h, start : start + next_size] = state[..., :next_size]
        before = memory[..., :next_size]

    def backward(dstates: Array) -> Array:
        dgates, dinputs, after = [], [], None
        transposed = weight[..., :-1].swapaxes(1, 2)
        for now, gates, candidate, before, squashed, state in reversed(steps):
            dstate = dstates[..., now].copy()
            if after is not None:
                dstate[..., : after.shape[2]] += dinputs[-1][:, of_h]
            dmemory = dstate * (gates[:, 3] - state * squashed)
            if after is not None:
                dmemory[..., : after.shape[2]] += after
            dz = 1 - gates
            dz *= gates
            dz[:, 0] *= dmemory * candidate
            dz[:, 1] *= 0 if before is None else dmemory * before
            dz[:, 2] *= 4 * dmemory * gates[:, 0]
            dz[:, 3] *= dstate * squashed
            after = dmemory * gates[:, 1]
            dgates.append(dz.reshape(2, 4 * width, -1))
            dinputs.append(transposed @ dgates[-1])
        dweight = tape.outer(np.concatenate(dgates[::-1], axis=2), inputs)
        for way, names in enumerate(NAMES):
            for name, columns in zip(names, parts, strict=True):
                tape.add(name, dweight[..., way, :, columns].copy())
        return np.concatenate([dinput[:, of_x] for dinput in dinputs[::-1]], axis=2)

    return states, backward
