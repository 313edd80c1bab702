"""The pieces of a model or a method that the notebooks work with."""

import inspect
import pkgutil
import textwrap
from collections.abc import Iterable
from typing import Any

import pandas as pd
import torch
from IPython.display import Markdown
from torch import Tensor

from crec_lab import buffer, regularizers
from crec_lab.batching.batch import Batch
from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.analysis.answers_table import answers_table
from crec_lab.methods.method import Method, Task
from crec_lab.models.backbone import MODULES, Backbone
from crec_lab.models.modes import measuring
from crec_lab.models.wrappers import backbone_in


def source(code: Any) -> Markdown:
    """Displays the source of `code`: a class, a function, or a name such as "buffer.rank"."""
    found = _named(code) if isinstance(code, str) else code
    text = textwrap.dedent(inspect.getsource(found))
    return Markdown(f"`{found.__module__.replace('.', '/')}.py`\n\n```python\n{text}```")


def _named(name: str) -> Any:
    try:
        return pkgutil.resolve_name(f"crec_lab.{name}")
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f'crec_lab has no {name!r}. Give a name such as "buffer.rank".') from error


def answers(model: Backbone, benchmark: Benchmark, split: str = "test") -> pd.DataFrame:
    """Returns a short form of `answers_table`, for a `model` on a `split` of the `benchmark`.

    The index is the example's id. The columns are text, task (from 1), target, picked, correct
    and the three module weights.
    """
    table = answers_table(model, benchmark, split=split).set_index("id")
    numbers = {task.name: number for number, task in enumerate(benchmark.tasks, start=1)}
    columns = {
        "text": [benchmark.dataset.examples[id].text for id in table.index],
        "task": table.task.map(numbers),
        "target": table.target_category,
        "picked": table.picked_category.fillna(""),
    }
    return table.assign(**columns)[[*columns, "correct", *(f"w_{m}" for m in MODULES)]]


def gradients(model: Backbone, batches: Iterable[Batch], of: str) -> list[Tensor]:
    """Computes each example's own gradient.

    Args:
        model: a backbone. It is measured in evaluation mode, and left as it was.
        batches: such as `loader.batches(ids)`.
        of: "score" for the right pair's score, or "loss".

    Returns:
        A list with a tensor (examples, parameters) for each batch.
    """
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
    """Cuts a `vector` (parameters,) by the modules of the `model`.

    Returns a dict of four vectors: "subject", "location", "relation" and "shared".
    """
    model = backbone_in(model)
    pieces = regularizers.by_name(model, vector)
    groups = model.parameter_groups().items()
    return {
        g: torch.cat([vector[:0], *(pieces[n].flatten() for n in names)]) for g, names in groups
    }


def assessment(method: Method, task: Task) -> tuple[Tensor, Tensor, Tensor]:
    """Calls `buffer.assess` on a `task`, from inside a hook of your `method`.

    Returns three tensors (examples,): the ids, the ranking losses and the subject weights.
    """
    assessed = buffer.assess(method.model, method.batches(task.ids))
    return assessed["id"], assessed["loss"], assessed["subject_weight"]
