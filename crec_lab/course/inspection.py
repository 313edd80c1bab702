"""The pieces of a model or a method that the notebooks work with."""

import inspect
import pkgutil
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import torch
from IPython.display import Markdown
from torch import Tensor

from crec_lab import buffer, regularizers
from crec_lab.batching.batch import Batch
from crec_lab.benchmark import Benchmark
from crec_lab.data.dataset import SPLITS
from crec_lab.errors import InputError, require_choice
from crec_lab.evaluation import predict
from crec_lab.methods.method import Method, Task
from crec_lab.models.backbone import MODULES, Backbone
from crec_lab.models.modes import measuring
from crec_lab.models.wrappers import backbone_in


def source(code: Any) -> Markdown:
    """Displays a class or function, given as itself or by its dotted name below crec_lab."""
    found = _named(code) if isinstance(code, str) else code
    text = textwrap.dedent(inspect.getsource(found))
    return Markdown(f"`{found.__module__.replace('.', '/')}.py`\n\n```python\n{text}```")


def _named(name: str) -> Any:
    """Students' notebooks name what is in lab/ and extras/ without those folders."""
    for place in (name, f"lab.{name}", name.replace("methods.", "extras.")):
        with suppress(ImportError, AttributeError, ValueError):
            return pkgutil.resolve_name(f"crec_lab.{place}")
    raise InputError(f'crec_lab has no {name!r}. Give a name such as "buffer.quotas".')


def answers(model: Backbone, benchmark: Benchmark, split: str = "test") -> pd.DataFrame:
    """A row for each example, by id: what the model picked, and how it weighed its modules."""
    require_choice("split", split, SPLITS)
    tasks = [task.ids[split] for task in benchmark.tasks]
    ids, dataset = np.concatenate(tasks), benchmark.dataset
    choice, correct, weights, *_ = predict(model, benchmark, ids)
    names = np.array([category.name for category in dataset.categories])
    columns = {
        "text": [dataset.examples[id].text for id in ids],
        "task": np.repeat(range(1, len(tasks) + 1), [len(task) for task in tasks]),
        "target": names[[dataset.examples[id].category for id in ids]],
        "picked": np.where(choice >= 0, names[benchmark.candidates.boxes.category[choice]], ""),
        "correct": correct,
        **{f"w_{module}": weights[:, column] for column, module in enumerate(MODULES)},
    }
    return pd.DataFrame(columns, index=pd.Index(ids, name="id"))


def gradients(model: Backbone, batches: Iterable[Batch], of: str) -> list[Tensor]:
    """For each batch, a row for each example in order: the gradient of its "score" or "loss"."""
    require_choice("gradient", of, ("score", "loss"))
    model, matrices = backbone_in(model), []
    signal = model.loss_of if of == "loss" else lambda output, _: output.score
    with measuring(model, with_gradients=True):
        for batch in batches:
            pairs = batch if of == "loss" else batch.positives()
            # The plain loop, since the default backbone's shortcut sorts the examples.
            each = Backbone.example_gradients(model, pairs, signal)
            rows = [torch.cat([gradient.flatten() for gradient in one.values()]) for one in each]
            matrices.append(torch.stack(rows))
    return matrices


def by_module(model: Backbone, vector: Tensor) -> dict[str, Tensor]:
    """Cuts one value a parameter into subject, location, relation and shared."""
    model = backbone_in(model)
    pieces = regularizers.by_name(model, vector)
    groups = model.parameter_groups().items()
    return {
        g: torch.cat([vector[:0], *(pieces[n].flatten() for n in names)]) for g, names in groups
    }


def assessment(method: Method, task: Task) -> tuple[Tensor, Tensor, Tensor]:
    """The ids of the task's examples, their ranking losses and their subject weights."""
    assessed = buffer.assess(method.model, method.batches(task.ids))
    return assessed["id"], assessed["loss"], assessed["subject_weight"]
