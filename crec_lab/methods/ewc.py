"""Elastic weight consolidation (Kirkpatrick et al., 2017)."""

from collections.abc import Iterable

from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.buffer import sample
from crec_lab.methods.mas import MAS
from crec_lab.regularizers import fisher_information


class EWC(MAS):
    """MAS's penalty, with the Fisher information as importance. `strength` is λ."""

    def estimate(self, batches: Iterable[Batch]) -> Tensor:
        return fisher_information(self.model, batches)

    def _importance_ids(self, ids: list[int], count: int) -> list[int]:
        """Whole images, as in training, where a wrong expression is mostly of the same image."""
        by_image: dict[int, list[int]] = {}
        for id in ids:
            by_image.setdefault(self.examples[id].image, []).append(id)
        return [id for image in sample([*by_image.values()], count) for id in image][:count]
