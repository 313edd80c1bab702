"""What a continual method may expect of a model, and the losses that all models share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from crec_lab.batching.batch import Batch
from crec_lab.benchmark import Benchmark
from crec_lab.class_text import KeepsItsText
from crec_lab.config import Settings
from crec_lab.errors import InputError, require_choice

MODULES = ("subject", "location", "relation")
METHOD_MARK = "method_digest"  # a buffer of a saved model whose scores need its method's memory


class Shapes(NamedTuple):
    """What the data decides about a model."""

    words: int
    low_channels: int
    high_channels: int
    attribute_weights: list[float]
    vocabulary: Sequence[str] = ()  # the word behind each token
    tasks: int = 1
    text_channels: int = 0  # of an expression's vector, if the features have one

    @classmethod
    def of(cls, benchmark: Benchmark) -> "Shapes":
        features, words = benchmark.objects.features, benchmark.vocabulary.words
        low, high = features.low.shape[-1], features.high.shape[-1]
        weights = benchmark.attributes.weights.tolist()
        text = benchmark.encode_texts([]).shape[1]
        return cls(len(words), low, high, weights, words, len(benchmark.tasks), text)

    def require_fit(self, benchmark: Benchmark) -> None:
        given = Shapes.of(benchmark)
        same_words = tuple(self.vocabulary) in ((), given.vocabulary)
        channels = attrgetter("low_channels", "high_channels", "text_channels")
        if not same_words or channels(self) != channels(given):
            raise InputError(
                f"This model has {'other features' if same_words else 'another vocabulary'} than "
                "the benchmark, so it would misread it. Give the benchmark that it was made for."
            )


class ModuleScore(NamedTuple):
    score: Tensor  # (pairs,): s_m
    attention: Tensor  # (pairs, the cells or slots that the module looked at)


class Output(NamedTuple):
    """A model's result, with a row for each pair. `Output(score)` is enough for your own model.

    Attributes:
        score: (pairs,), how well the expression fits the region.
        modules: a `score` and an `attention` each for subject, location and relation.
        module_weights: (pairs, 3), the weights w of the three modules.
        word_attention: (pairs, 3, words), each module's attention α on the words.
        attribute_logits: (pairs, attributes), for words such as "red".
        match: (pairs,), the part of the score that a vision-language model gives.
    """

    score: Tensor
    modules: tuple[ModuleScore, ...] = ()
    module_weights: Tensor | None = None
    word_attention: Tensor | None = None
    attribute_logits: Tensor | None = None
    match: Tensor | None = None


Signal = Callable[[Output, Batch], Tensor]  # what to take the gradient of


class Backbone(nn.Module, KeepsItsText):
    """A torch module that scores pairs of a region and an expression.

    A subclass adds its layers and `forward`. The layers under an attribute named `subject`,
    `location` or `relation` form that module.

    Args:
        shapes: what the data decides: `words`, `vocabulary`, `low_channels`, `high_channels`,
            `text_channels` and `tasks`. Online, `tasks` counts the windows.
        settings: the run's settings, as attributes such as `width`.
    """

    reads_whole_images: ClassVar[bool] = False
    reads_rivals: ClassVar[bool] = False
    reads_text_vectors: ClassVar[bool] = False  # True: it needs a vision-language model
    attribute_weights: Tensor

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__()
        if self.reads_text_vectors and not shapes.text_channels:
            raise InputError(
                "The backbones aligned, adapter and linear, and so the method closed-form, need "
                "the features of a vision-language model. Add --features "
                "hf:google/owlvit-base-patch32, or choose the backbone mattnet and another method."
            )
        self.shapes, self.settings, self.margin = shapes, settings, settings.margin
        self.task_progress = 0.0  # the share of the task's epochs that is done; set by the trainer
        self.score_bonus: Callable[[Output, Batch], Tensor | float] | None = None  # a method's
        self.register_buffer("attribute_weights", torch.tensor(shapes.attribute_weights))

    def forward(self, batch: Batch) -> Output:
        """Returns an `Output` with a score for each pair of the `batch`."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        """Returns a tensor (examples,) of losses for the `batch`. Train on their mean."""
        return self.loss_of(self(batch), batch)

    def loss_of(self, output: Output, batch: Batch) -> Tensor:
        """Returns the losses (examples,) from the model's `output` for a `batch`.

        To change the loss, override this and not `loss`, since EWC takes its gradients.
        """
        return self.ranking_loss(output.score) + self.attribute_loss(output, batch)

    def ranking_loss(self, scores: Tensor) -> Tensor:
        """Returns a loss (n,) that is 0 if the right pair beats both wrong ones by the margin.

        `scores` is a tensor (3n,), in the order of a training batch.
        """
        right, wrong_region, wrong_expression = scores.chunk(3)
        return self.hinge(right, wrong_region) + self.hinge(right, wrong_expression)

    def hinge(self, right: Tensor, wrong: Tensor) -> Tensor:
        """Returns max(0, margin + `wrong` − `right`), for two tensors of scores."""
        return F.relu(self.margin + wrong - right)

    def attribute_loss(self, output: Output, batch: Batch) -> Tensor:
        """Returns a loss (examples,) for the `output`'s guesses of the `batch`'s attribute words.

        It is scaled so that its mean is the mean over the examples that have such words.
        """
        if output.attribute_logits is None:
            return output.score.new_zeros(len(batch.ids))
        logits = output.attribute_logits[: len(batch.ids)]
        errors = F.binary_cross_entropy_with_logits(logits, batch.attributes, reduction="none")
        labelled = batch.attributes.amax(dim=1)
        scale = len(labelled) / labelled.sum().clamp(min=1)
        return (errors * self.attribute_weights).mean(dim=1) * labelled * scale

    def example_gradients(self, batch: Batch, signal: Signal) -> Iterator[dict[str, Tensor]]:
        """Yields ∂`signal`/∂θ for the examples of a `batch`, by parameter name.

        Each tensor's first axis is the examples. Here it holds one example at a time.
        """
        theta = {name: p.detach().requires_grad_() for name, p in self.named_parameters()}
        for position in range(len(batch.ids)):
            example = batch.one_example(position)
            value = signal(functional_call(self, theta, (example,)), example).sum()
            gradients = torch.autograd.grad(value, list(theta.values()), materialize_grads=True)
            yield {name: gradient[None] for name, gradient in zip(theta, gradients, strict=True)}

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        """Loads a `state_dict`, with `strict` and `assign` as in torch.

        It refuses weights that would give other scores in this model.
        """
        marks = [state.get(METHOD_MARK) for state in (state_dict, dict(self.named_buffers()))]
        theirs, ours = (None if mark is None else mark.tolist() for mark in marks)
        if strict and theirs != ours:
            raise InputError(
                "One of these models scores with its method's memory, which a state_dict lacks. "
                "Use run.model(stage), or torch.save the whole model. To copy only the weights, "
                "add strict=False."
            )
        return super().load_state_dict(state_dict, strict, assign)

    def word_embedding(self) -> nn.Embedding:
        """Returns the model's first `nn.Embedding`, which holds the word vectors."""
        for layer in self.modules():
            if isinstance(layer, nn.Embedding):
                return layer
        raise InputError("word_vectors and dmm++ need a backbone with an nn.Embedding of words.")

    def parameter_groups(self) -> dict[str, list[str]]:
        """Returns the parameters' names, under "subject", "location", "relation" and "shared"."""
        groups: dict[str, list[str]] = {group: [] for group in (*MODULES, "shared")}
        for name, _ in self.named_parameters():
            groups[owner_of(name)].append(name)
        return groups


def owner_of(name: str) -> str:
    """The module that a parameter or buffer belongs to, or "shared"."""
    first = name.partition(".")[0]
    return first if first in MODULES else "shared"


def module_state(model: Backbone, module: str) -> dict[str, Tensor]:
    """Copies one module's weights and BatchNorm statistics.

    Args:
        model: a `Backbone`, without a wrapper.
        module: "subject", "location" or "relation"; "language" or "shared" is all the rest.

    Returns:
        Tensors by name. `model.load_state_dict(state, strict=False)` puts them back.
    """
    require_choice("module", module, (*MODULES, "language", "shared"))
    if not isinstance(model, Backbone):  # a wrapper renames the layers, so none would be put back
        raise InputError(
            f"module_state needs a Backbone, not a {type(model).__name__}. Keep the model from "
            "before you wrapped it, and use that here and for load_state_dict."
        )
    owner = module if module in MODULES else "shared"
    weights = {name: value for name, value in model.state_dict().items() if name != METHOD_MARK}
    state = {name: value.clone() for name, value in weights.items() if owner_of(name) == owner}
    if not state:
        raise InputError(f"This backbone has no layers under an attribute named {module}.")
    return state
