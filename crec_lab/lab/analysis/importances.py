"""Which parameters a penalty protects, and how far they then moved."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from crec_lab.batching.loader import Loader
from crec_lab.benchmark import Benchmark
from crec_lab.buffer import sample
from crec_lab.lab.analysis.choosing_runs import one_seed
from crec_lab.lab.runs.rebuilding import benchmark_of
from crec_lab.lab.runs.run import Run
from crec_lab.models.backbone import MODULES
from crec_lab.regularizers import by_name, mas_importance, module_shares
from crec_lab.seeds import isolated, reseed

BINS = 10
IMPORTANCE_SAMPLES = 300


class Importances:
    """A method has importances if it keeps one value a parameter in `self.importance`."""

    def __init__(
        self, runs: Run | Iterable[Run], seed: int | None, benchmark: Benchmark | None
    ) -> None:
        self.runs, self.benchmark = one_seed(runs, seed), benchmark
        self.transplanted: dict[str, pd.DataFrame] = {}
        self.models = {method: run.model(-1, benchmark) for method, run in self.runs.items()}
        self.parameters: dict[str, list[Tensor]] = {}  # by method, then by stage
        self.importance: dict[str, list[Tensor]] = {}
        for method, run in self.runs.items():
            saved = [run.checkpoint(stage) for stage in range(len(run.stages))]
            names = [name for name, _ in self.models[method].named_parameters()]
            self.parameters[method] = [
                torch.cat([c["model"][n].flatten() for n in names]) for c in saved
            ]
            found = [checkpoint["method"].get("importance") for checkpoint in saved]
            zeros = torch.zeros_like(self.parameters[method][0])
            is_flat = [isinstance(f, Tensor) and f.shape == zeros.shape for f in found]
            if is_flat[-1]:  # online, a small first task can end before the first window does
                pairs = zip(found, is_flat, strict=True)
                self.importance[method] = [f if flat else zeros for f, flat in pairs]

    def by_layer(self, method: str, stage: int) -> dict[tuple[str, str], float]:
        """The mean importance in each (module, layer). A module's norms count as one layer."""
        layers: dict[tuple[str, str], list[Tensor]] = {}
        for name, values in by_name(self.models[method], self.importance[method][stage]).items():
            module, layer, *_ = [*name.split("."), "itself"]
            key = module, "norms" if layer.endswith("_norm") else layer
            layers.setdefault(key, []).append(values.flatten())
        return {key: torch.cat(values).mean().item() for key, values in layers.items()}

    def weights(self, method: str, stage: int) -> dict[str, float]:
        """Eq. 5, or the user's own. For a method with no importance, as W-IM would find it."""
        run, model = self.runs[method], self.models[method]
        if method in self.importance:
            importance = self.importance[method][stage]
        else:
            model = run.model(stage, self.benchmark)
            loader = Loader(benchmark_of(run, self.benchmark), model)
            with isolated(0):
                reseed(run.seed, "end", stage - 1)
                ids = loader.benchmark.tasks[stage - 1].ids["train"]
                ids = sample(ids, IMPORTANCE_SAMPLES)
                importance = mas_importance(model, loader.batches(ids))
        weights = dict.fromkeys(MODULES, 0.0) | {"language": 1.0}
        for module, share in module_shares(model, importance).items():
            own = run.options.get(f"hold_{module}")
            weights[module] = float(share if own is None else own)
        return weights

    def trained(self, method: str) -> Tensor:
        """Which parameters ever moved. With one cell, the attention over cells cannot."""
        return self.parameters[method][-1] != self.parameters[method][0]

    def movement(self, mover: str, judge: str, stage: int) -> np.ndarray:
        """The mean |Δθ| during the next task, for each tenth of the trained parameters."""
        moved = (self.parameters[mover][stage + 1] - self.parameters[mover][stage]).abs()
        trained = self.trained(judge)
        order = self.importance[judge][stage][trained].argsort(stable=True)
        return np.array([tenth.mean() for tenth in moved[trained][order].tensor_split(BINS)])
