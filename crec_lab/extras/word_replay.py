"""Word replay, or "babble": phrases drawn from each category's word counts.

Finetuning mostly forgets which words name which category, and word counts remember just that.
So the phrases can stand in for old expressions.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from crec_lab.batching.batch import Batch, Pairs
from crec_lab.data.dataset import Example
from crec_lab.data.vocabulary import PAD
from crec_lab.models.backbone import Backbone
from crec_lab.models.modes import evaluating

PHRASES, NEGATIVES = 128, 4  # in each step; regions of other categories that a phrase is tried on


def add_words(counts: Tensor, batches: Iterable[Batch], examples: Sequence[Example]) -> None:
    """Adds each example's words to its category's row of `counts`, shape (categories, words)."""
    for batch in batches:
        tokens = batch.pairs.by_expression(batch.tokens)[: len(batch.ids)].cpu()
        rows = _categories(batch, examples)[:, None]
        counts.index_put_((rows, tokens), (tokens != PAD).float(), accumulate=True)


def with_drawn_phrases(batch: Batch, categories: Tensor, counts: Tensor) -> tuple[Batch, Tensor]:
    """Pairs each new phrase with one of the batch's targets of its category, then with negatives.

    Also returns which negatives are of another category, in shape (PHRASES, NEGATIVES).
    """
    # A category is drawn by its size, however many rows it has here; the power lifts rare ones.
    chance = counts.sum(dim=1)[categories] ** 0.75 / categories.bincount()[categories]
    rows = chance.multinomial(PHRASES * (1 + NEGATIVES), replacement=True).view(PHRASES, -1)
    drawn, device = categories[rows], batch.ids.device
    words = counts[drawn[:, 0]].multinomial(batch.tokens.shape[1], replacement=True).to(device)
    like = torch.randint(len(batch.tokens), (PHRASES,))  # the lengths are those of real expressions
    phrase_of_pair = torch.arange(PHRASES, device=device).repeat_interleave(1 + NEGATIVES)
    phrases = batch._replace(
        tokens=words.masked_fill(batch.tokens[like] == PAD, PAD),
        text_vectors=torch.zeros_like(batch.text_vectors[like]),  # no encoder has read these
        image_of_expression=batch.image_of_expression[like],
        pairs=Pairs(batch.pairs.region[rows.flatten()], phrase_of_pair),
    )
    return phrases, (drawn[:, 1:] != drawn[:, :1]).to(device)


def word_replay_loss(
    model: Backbone, batch: Batch, examples: Sequence[Example], counts: Tensor
) -> Tensor:
    """The subject module alone must rank the category first: a drawn "left" means nothing."""
    phrases, is_negative = with_drawn_phrases(batch, _categories(batch, examples), counts)
    said = [
        [model.shapes.vocabulary[t] for t in row if t != PAD] for row in phrases.tokens.tolist()
    ]
    phrases = phrases._replace(wording=tuple(map(" ".join, said)))
    with evaluating(model):
        output = model(phrases)
    score = output.score.view(PHRASES, -1)
    if output.modules:
        subject_weight = output.module_weights.view(PHRASES, -1, 3)[:, 0, :1]
        score = subject_weight * output.modules[0].score.view(PHRASES, -1)
    return (model.hinge(score[:, :1], score[:, 1:]) * is_negative).mean()


def _categories(batch: Batch, examples: Sequence[Example]) -> Tensor:
    return torch.tensor([examples[id].category for id in batch.ids.tolist()])
