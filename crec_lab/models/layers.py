"""The building blocks that the three modules share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class NormScale(nn.Module):
    """NS(x) = γ ⊙ x / ‖x‖, which puts inputs of very different sizes on one footing."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((size,), 20.0))

    def forward(self, x: Tensor) -> Tensor:
        return self.scale * F.normalize(x, dim=-1)


class BatchNorm(nn.BatchNorm1d):
    """Over all leading axes. A single row has no spread, so it uses the running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        if len(rows) > 1:
            return super().forward(rows).view_as(x)
        mean, variance = self.running_mean, self.running_var
        return F.batch_norm(rows, mean, variance, self.weight, self.bias, eps=self.eps).view_as(x)


class Attention(nn.Module):
    """a_i = softmax_i(w · tanh(W [v_i; q])): how much the phrase q is about each slot v_i."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(size + width, width)
        self.logit = nn.Linear(width, 1)

    def forward(self, slots: Tensor, phrase: Tensor) -> Tensor:
        phrase = phrase[:, None].expand(-1, slots.shape[1], -1)
        hidden = self.hidden(torch.cat([slots, phrase], dim=-1)).tanh()
        return self.logit(hidden).squeeze(-1).softmax(dim=1)


class Match(nn.Module):
    """Match(v, q) = cos(MLP(v), MLP(q)): both sides meet in one space."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.visual, self.phrase = _mlp(size, width), _mlp(width, width)

    def forward(self, visual: Tensor, phrase: Tensor) -> Tensor:
        return F.cosine_similarity(self.visual(visual), self.phrase(phrase))


def _mlp(size: int, width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(size, width),
        BatchNorm(width),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(width, width),
        BatchNorm(width),
    )
