"""The words and appearances that lexicon relates, and a picture of what it predicts."""

from collections.abc import Sequence

import torch
from torch import Tensor

from crec_lab.batching.loader import Loader
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.data.dataset import SPLITS
from crec_lab.errors import InputError, require_choice, require_integer
from crec_lab.extras.bags import appearance, bag_of_words
from crec_lab.lab.features.pixels import COLOUR_PIXELS, SHAPE_PIXELS
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.style import fixed_style
from crec_lab.models.backbone import Backbone, Shapes


def words_and_appearances(
    benchmark: Benchmark, task: int, split: str = "train"
) -> tuple[Tensor, Tensor]:
    """Returns the two sides of lexicon's regression, for a `split` of a `benchmark`'s `task`.

    Tasks count from 1. The word counts x are (examples, words), and y is (examples, features).
    """
    require_integer("task", task, 1, len(benchmark.tasks))
    require_choice("split", split, SPLITS)
    loader = Loader(benchmark, Backbone(Shapes.of(benchmark), Settings()))
    batch = loader.load(benchmark.tasks[task - 1].ids[split]).positives()
    return bag_of_words(batch.tokens, len(benchmark.vocabulary.words)), appearance(batch)


@fixed_style
def plot_appearances(w: Tensor, benchmark: Benchmark, expressions: Sequence[str]) -> Picture:
    """Returns a figure of the pixels that the matrix `w` predicts for each of the `expressions`.

    `w` is a tensor (words, features), and the `benchmark` must have the features "pixels".
    """
    if benchmark.source["features"] != "pixels":
        raise InputError("Only the features `pixels` can be shown as pictures. Use the scenes.")
    if isinstance(expressions, str) or not 1 <= len(expressions) <= 8:
        raise InputError('Give a list of 1 to 8 expressions, such as ["red car", "dog"].')
    tokens = torch.as_tensor(benchmark.vocabulary.encode(expressions)).long()
    x, grid = bag_of_words(tokens, len(benchmark.vocabulary.words)), benchmark.source["grid"]
    cells = (x @ w.float()).view(len(x), grid, grid, -1)
    figure = Picture(2.7)
    figure.margins(0.5, 0.1, 0.45, 0.1, hspace=0.1, wspace=0.1)
    rows = figure.subplots(2, len(x), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for text, pixels, (above, below) in zip(expressions, cells, rows.T, strict=True):
        ink, shape = pixels.split([3 * COLOUR_PIXELS**2, SHAPE_PIXELS**2], dim=2)
        above.imshow(_joined(shape, SHAPE_PIXELS).numpy(), cmap="gray")
        below.imshow((1 - _joined(ink, COLOUR_PIXELS)).clamp(0, 1).numpy())
        above.set_title(f"“{text[:14]}”", size=9.5)
    rows[0, 0].set_ylabel("shape")
    rows[1, 0].set_ylabel("colour")
    for axes in rows.flat:
        axes.spines[:].set_visible(False)
        figure.keep_colours(axes)
    return figure


def _joined(cells: Tensor, side: int) -> Tensor:
    grid = len(cells)
    pixels = cells.reshape(grid, grid, side, side, -1).transpose(1, 2)
    return pixels.reshape(grid * side, grid * side, -1)
