"""This lab's own method with no buffer. docs/modules.md explains it.

A model mostly forgets which noun names which category. A regression from words to features needs
only three sums over the examples, and a later task only adds to them.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.errors import TUNED, InputError, require_number, require_positive
from crec_lab.extras.bags import appearance, bag_of_words, empty_sums
from crec_lab.extras.step_back import StepBack
from crec_lab.methods.hooks import Hook
from crec_lab.methods.method import Task
from crec_lab.models.backbone import Backbone, Output


@dataclass(eq=False, kw_only=True)
class Lexicon(StepBack):
    """Adds α · cos(the features that the words predict, the region's features) to every score.

    α is `lexicon_weight`. The prediction is a ridge regression, whose ρ is `ridge`.
    """

    lexicon_weight: float = TUNED  # α
    ridge: float = 1.0  # ρ

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("lexicon_weight", self.lexicon_weight)
        require_positive("ridge", self.ridge)
        self.sums: list[Tensor] = []  # A = Σ xxᵀ, B = Σ xyᵀ and C = Σ yyᵀ

    @staticmethod
    def working_bytes(words: int) -> int:
        """Returns the size of A for so many `words`, and of three copies in double precision."""
        return (4 + 3 * 8) * (2 * words + 1) ** 2

    def extend_model(self, model: Backbone) -> None:
        super().extend_model(model)
        model.register_forward_hook(Hook(self, "after_forward"))

    def begin_task(self, task: Task) -> Task:
        if not self.model.settings.online:
            self.learn_words(task.ids)
        return super().begin_task(task)

    def end_task(self, task: Task) -> None:
        if self.model.settings.online:  # a window's examples have all arrived only now
            self.learn_words(task.ids)
        super().end_task(task)

    def learn_words(self, ids: list[int]) -> None:
        """Adds the examples with these `ids` to the three sums, and solves the regression again."""
        words, device = self.model.shapes.words, self.model.settings.device
        sums = self.sums or empty_sums(self.load(ids[:1]), words)
        a, b, c = (total.cpu().to_dense() for total in sums)  # not every GPU has doubles
        for batch in map(Batch.positives, self.batches(ids)):
            x, y = bag_of_words(batch.tokens, words).cpu(), appearance(batch).cpu()
            a, b = self.add(a, b, x, y)
            c.addmm_(y.T, y)
        self.sums = [a.to_sparse(), b, c]  # most pairs of words never meet
        try:
            solved = whitened(self.regress(a.double(), b.double()), a, b, c)
        except torch.linalg.LinAlgError as error:
            raise InputError(f"ridge={self.ridge} leaves A with no inverse. Raise it.") from error
        self.meanings, self.mean, self.whitening = (part.to(device) for part in solved)

    def add(self, a: Tensor, b: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Returns `a` + xᵀx and `b` + xᵀy, for `x` (examples, words), `y` (examples, features)."""
        return a.addmm_(x.T.to_sparse(), x), b.addmm_(x.T, y)

    def regress(self, a: Tensor, b: Tensor) -> Tensor:
        """Returns W = (A + ρI)⁻¹B, a tensor (words, features), from the sums `a` and `b`."""
        return torch.linalg.solve(a.diagonal_scatter(a.diagonal() + self.ridge), b)

    def after_forward(self, _model: Backbone, inputs: tuple[Batch], output: Output) -> Output:
        """The model's forward hook. It passes the `output` and its `inputs` to `rescore`."""
        return self.rescore(output, *inputs)

    def rescore(self, output: Output, batch: Batch) -> Output:
        """Returns the `output` for a `batch`, with the lexicon's term added to each score."""
        if not self.sums:
            return output
        predicted = F.normalize(bag_of_words(batch.tokens, self.model.shapes.words) @ self.meanings)
        seen = F.normalize((appearance(batch) - self.mean) @ self.whitening)
        cosine = (batch.pairs.by_expression(predicted) * batch.pairs.by_region(seen)).sum(dim=1)
        return output._replace(score=output.score + self.lexicon_weight * cosine)


def whitened(w: Tensor, a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """W, centred and whitened; the mean appearance; and the matrix that whitens it."""
    count = a[-1, -1].double()  # x ends in a constant 1
    mean = b[-1].double() / count
    variances, axes = torch.linalg.eigh(c.double() / count - mean.outer(mean))
    whitening = axes / (variances + 0.1 * variances.mean() + 1e-9).sqrt()
    w[-1] -= mean
    return (w.double() @ whitening).float(), mean.float(), whitening.float()
