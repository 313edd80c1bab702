"""A linear ranker on a vision-language model's vectors. docs/closed-form.md explains it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crec_lab.batching.batch import Batch
from crec_lab.config import Settings
from crec_lab.extras.aligned import region_vectors
from crec_lab.models.backbone import Backbone, Output, Shapes

# Words that tell a box from its neighbours. Those joined by a slash count as one.
PLACE_WORDS = (
    "left/leftmost right/rightmost top bottom front/foreground back/background middle/mid "
    "center/centre far/farthest/furthest first second/2nd third/3rd corner side behind "
    "closest/closer nearest close near lower upper next under big/large small/little "
    "smaller/smallest bigger/larger largest/biggest tall/taller/tallest half/partial cut up down "
    "between not on to from of with"
)
LARGE, BESIDE_THE_LARGEST = 0.05, 0.3  # a large box has this share of the image, or of its largest
TEMPERATURE = 0.1  # of a difference between two cosines
RANDOM_FEATURES = 1024
MATCH_SIZE, POSITION_SIZE, ORDER_SIZE = 8, 9, 12


class Linear(Backbone):
    """The score is w · φ, for fixed features φ of a region and an expression. Only w is learned.

    `shapes` and `settings` are a `Backbone`'s.
    """

    reads_rivals = reads_text_vectors = True
    word_groups: Tensor
    projections: Tensor

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        groups = [group.split("/") for group in PLACE_WORDS.split()]
        is_in = [[word in group for group in groups] for word in shapes.vocabulary]
        self.register_buffer("word_groups", torch.tensor(is_in).float())
        self.register_buffer("projections", torch.randn(2, shapes.text_channels, RANDOM_FEATURES))
        places = (1 + len(groups)) * (POSITION_SIZE + ORDER_SIZE)
        self.weight = nn.Parameter(
            torch.zeros(MATCH_SIZE * POSITION_SIZE + places + RANDOM_FEATURES)
        )

    def forward(self, batch: Batch) -> Output:
        return Output(self.features(batch) @ self.weight)

    @torch.no_grad()
    def features(self, batch: Batch) -> Tensor:
        """Returns φ for each pair of the `batch`, in shape (pairs, features)."""
        by_region, by_expression = batch.pairs.by_region, batch.pairs.by_expression
        v, t = F.normalize(region_vectors(batch)), F.normalize(batch.text_vectors)
        large, large_rivals = largeness(batch)
        match, gate = matches(batch, v, t, large, large_rivals)
        position = by_region(positions(batch.regions.location))
        place = torch.cat([position, by_region(orders(batch, large_rivals))], dim=1)
        words = F.pad(self.word_groups[batch.tokens].amax(dim=1), (1, 0), value=1)
        p, q = self.projections
        appearance = by_region(v @ p) * by_expression(t @ q) / len(p) ** 0.5
        gated = torch.cat([products(by_expression(words), place), appearance], dim=1)
        return torch.cat([products(match, position), gate[:, None] * gated], dim=1)


def matches(
    batch: Batch, v: Tensor, t: Tensor, large: Tensor, large_rivals: Tensor
) -> tuple[Tensor, Tensor]:
    """How well a box fits the words, compared with its large rivals; and the gate.

    The gate is near 1 for a large box of the category that fits best.
    """
    by_region, rivals = batch.pairs.by_region, batch.rivals
    t = batch.pairs.by_expression(t)
    own = (by_region(v) * t).sum(dim=1)
    vectors = F.normalize(rivals.features[..., -t.shape[1] :], dim=2)
    theirs = torch.einsum("prc,pc->pr", by_region(vectors), t)
    theirs = theirs.where(by_region(large_rivals > 0.5), -1)
    best = own.maximum(theirs.amax(dim=1))
    best_peer = own.maximum(theirs.where(by_region(rivals.is_peer), -1).amax(dim=1))
    behind, category_behind = (own - best) / TEMPERATURE, (best_peer - best) / TEMPERATURE
    large = by_region(large)
    fits, gate = behind.exp(), large * category_behind.exp()
    parts = [behind, category_behind, fits, category_behind.exp(), large, large * fits, gate]
    return torch.stack([*parts, large * (behind - category_behind)], dim=1), gate


def positions(location: Tensor) -> Tensor:
    """A constant, and where a box lies in its image, from −1 to 1."""
    middle, sides = 2 * coordinates(location) - 1, 2 * location[:, [0, 2]] - 1
    return F.pad(torch.cat([middle, middle[:, :2] ** 2, sides], dim=1), (1, 0), value=1)


def orders(batch: Batch, large_rivals: Tensor) -> Tensor:
    """Whether a box is first, last, between or second among the large boxes of its category."""
    peers = (large_rivals * batch.rivals.is_peer)[..., None]
    offsets = coordinates(batch.regions.location)[:, None] - coordinates(batch.rivals.location)
    before = (peers * torch.sigmoid(40 * offsets)).sum(dim=1)  # a soft count, along each coordinate
    after = peers.sum(dim=1) - before
    first, last = (-2 * before).exp(), (-2 * after).exp()
    between = ((1 - first) * (1 - last))[:, :2]
    second = (-2 * (torch.cat([before[:, :1], after[:, :1]], dim=1) - 1) ** 2).exp()
    return torch.cat([first, last, between, second], dim=1)


def coordinates(location: Tensor) -> Tensor:
    """The centre's x and y, the bottom edge and the size, each from 0 to 1."""
    left, top, right, bottom, area = location.unbind(dim=-1)
    return torch.stack([(left + right) / 2, (top + bottom) / 2, bottom, area.sqrt()], dim=-1)


def largeness(batch: Batch) -> tuple[Tensor, Tensor]:
    """How large each region is, from 0 to 1, and each of its rivals. Few describe a tiny box."""
    areas = torch.cat([batch.regions.location[:, None, 4], batch.rivals.location[..., 4]], dim=1)
    threshold = (BESIDE_THE_LARGEST * areas.amax(dim=1, keepdim=True)).clamp(1e-6, LARGE)
    large = 1 - 1 / (1 + (areas / threshold) ** 4)
    return large[:, 0], large[:, 1:]


def products(first: Tensor, second: Tensor) -> Tensor:
    """For each row, every number of the first times every number of the second."""
    return (first[:, :, None] * second[:, None, :]).flatten(1)
