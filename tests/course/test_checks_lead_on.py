"""What a check ticks runs in its notebook, and what it advises leads to a tick."""

import random
import re

import matplotlib.pyplot as plt
import nbformat
import pytest
import torch

import crec_lab
from crec_lab import course
from crec_lab.config import Settings
from crec_lab.course.exercises import EXERCISES
from crec_lab.course.exercises.rules import broken_rules
from crec_lab.course.handout import solutions
from tests.course.answers import ALSO_RIGHT, OPTIMIZER, OTHER_TYPES, REPLAYED_MEAN, SCHEDULE
from tests.course.test_exercises import SOLVED, define
from tests.support import change_the_scenes_recipe

NOTEBOOKS = {path.stem: nbformat.read(path, 4).cells for path in solutions()}
WITH_EXERCISES = [name for name, cells in NOTEBOOKS.items() if any(c.id in SOLVED for c in cells)]


def penalty_from_a_vector(theta, anchor, importance, weights):
    total = torch.zeros(1)
    for group in theta:
        total += weights.get(group, 1) * importance[group] @ (theta[group] - anchor[group]) ** 2 / 2
    return total


def asks_for_stiffness(losses, replayed, theta, anchor, stiffness, strength):
    if stiffness is None:
        return losses.mean()
    return ALSO_RIGHT["dmm_loss"](losses, replayed, theta, anchor, stiffness, strength)


OTHER_ANSWERS = [
    ALSO_RIGHT | {"dmm_loss": asks_for_stiffness},
    OTHER_TYPES | {"penalty": penalty_from_a_vector},  # its loop over numbers would take minutes
]
SHORTER = {
    "seeds=[0, 1, 2]": "seeds=[0]",
    "seeds=[0, 1, 2, 3, 4]": "seeds=[0]",
    "each in [0, 1, 2]": "each in [0]",
    "[:150]": "[:10]",
    "ids, 150": "ids, 10",
    "(0.0001, 0.0003, 0.001, 0.003, 0.01)": "[0.003]",
}


@pytest.mark.parametrize("notebook", WITH_EXERCISES)
def test_other_right_answers_run_in_the_notebooks_own_cells(notebook, one_worker, monkeypatch):
    """The solutions' own answers do so under nbval."""
    change_the_scenes_recipe(monkeypatch, epochs=1)
    monkeypatch.setattr(course, "use", lambda *answers, method=None, **_: method or answers[0])
    for name in [name for name in dir(crec_lab) if name.startswith(("plot_", "explore_"))]:
        monkeypatch.setattr(crec_lab, name, lambda *_, **__: None)
    monkeypatch.setattr(course, "diagram", lambda *_: None)
    code = [cell for cell in NOTEBOOKS[notebook] if cell.cell_type == "code"]
    exercises = [cell.id for cell in code if cell.id in SOLVED]
    uses = [
        next(n for n, c in enumerate(code) if re.search(rf"course\.use\({name}\b", c.source))
        for name in exercises
    ]
    # A cell that only defines a class is followed by the one that trains it.
    last = max(uses) + code[max(uses)].source.rstrip().endswith(("return batch", "(shares)"))
    for answers in OTHER_ANSWERS:
        names = {"__name__": "__main__"}
        for cell in code[: last + 1]:
            if cell.id in answers:
                assert EXERCISES[cell.id].judge(answers[cell.id]).status == "right"
                names[cell.id] = answers[cell.id]
            elif "course.check(" not in cell.source:
                source = re.sub(r"in range\((8|40|600)\)", "in range(1)", cell.source)
                for whole, short in SHORTER.items():
                    source = source.replace(whole, short)
                exec(source, names)
    plt.close("all")


def verdict(name, source):
    return EXERCISES[name].judge(define(name, source))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("transplant", "dict(final)", "final"),
        ("add_to_reservoir", "list(kept)", "kept"),
        ("add_examples", "new_a = a + x.T @ x", "a += x.T @ x\n    new_a = a"),
        ("backward_transfer", "change = a - ", "change = a\n    change -= 1 * "),
        ("fisher", "gradients.square()", "gradients.square_()"),
        (
            "penalty",
            "costs = importance[group] * (theta[group] - anchor[group])",
            "theta[group] -= anchor[group]\n        costs = importance[group] * theta[group]",
        ),
        ("dmm_loss", "if replayed == 0:", "if False:"),
    ],
)
def test_the_line_that_a_hint_offers_gives_the_tick(name, old, new):
    assert old in SOLVED[name]
    source = SOLVED[name].replace(old, new)
    [line] = re.findall("Start with `(.*?)`", verdict(name, source).advice)
    assert verdict(name, source.replace("### BEGIN SOLUTION", line)).status == "right"


@pytest.mark.parametrize(
    "start", ["torch.tensor(0.0, requires_grad=True)", "torch.tensor(0)", "torch.zeros(1).long()"]
)
def test_a_sum_in_place_is_named_as_that(start):
    source = SOLVED["penalty"].replace("total = 0", f"total = {start}")
    advice = verdict("penalty", source.replace("total = total +", "total +=")).advice
    assert "`total = total + part`" in advice and "argument" not in advice.splitlines()[0]
    assert verdict("penalty", source).status == "right"


# A beginner's change to the training loop, and a part of the advice that undoes it.
LOOP_MISTAKES = {
    ("optim.Adam", "optim.SGD"): "Use torch.optim.Adam",
    (", lr=rate", ", lr=0.01"): "lr=rate",
    ("        loss = ", f"        {SCHEDULE}\n        loss = "): "above the loop, with LinearLR",
    (
        "    for batch in batches:\n",
        f"    for batch in batches:\n        {OPTIMIZER}\n",
    ): "Make one, ",
    ("        schedule.step()\n", ""): "call schedule.step()",
    ("        optimizer.zero_grad()\n", ""): "zero_grad()",
    ("loss(batch).mean()", "loss(batch).sum()"): "mean",
    ("return losses", "return np.mean(losses)"): "list",
}


@pytest.mark.filterwarnings("ignore:Detected call of")
@pytest.mark.parametrize("seed", range(20))
def test_each_advice_on_a_loop_with_three_mistakes_undoes_one(seed):
    made = random.Random(seed).sample(sorted(LOOP_MISTAKES), 3)
    while made:
        source = SOLVED["train_task"]
        for old, new in made:
            source = source.replace(old, new)
        advice = verdict("train_task", source).advice.splitlines()[0]
        left = [mistake for mistake in made if LOOP_MISTAKES[mistake] not in advice]
        assert left != made, advice
        made = left


def test_the_advice_on_a_set_and_on_an_empty_mean_leads_to_the_tick():
    keeps = "class MyMethod(crec_lab.Replay):\n    def end_task(self, task):\n"
    keeps += "        ids = {*self.buffer, *task.ids[:5]}\n        self.buffer = ids\n"
    advice = verdict("MyMethod", keeps).advice
    assert "end_task, line 4: self.buffer = ids" in advice
    keeps = keeps.replace("self.buffer = ids", re.findall("`(.*?)`", advice)[0])
    advice = verdict("MyMethod", keeps + REPLAYED_MEAN).advice
    assert "loss, line 7: return losses" in advice and "learning rate" not in advice
    [condition] = re.findall("`(.*?)`", advice)
    guarded = f"(losses[batch.replayed].mean() {condition} else 0)"
    mended = keeps + REPLAYED_MEAN.replace("losses[batch.replayed].mean()", guarded)
    assert verdict("MyMethod", mended).status == "right"


def test_the_advice_on_the_cosine_as_it_is_printed_leads_to_the_tick():
    printed = "def zero_shot_scores(t, v):\n    return t @ v.T / (t.norm({0}) * v.norm({0}))"
    for arguments in ("", "dim=1", "dim=1, keepdim=True"):
        advice = verdict("zero_shot_scores", printed.format(arguments)).advice
        assert "F.normalize(x, dim=1) to both before the product, and divide by nothing" in advice
    followed = printed.partition("return")[0] + "return F.normalize(t, dim=1) @ F.normalize(v).T"
    assert verdict("zero_shot_scores", followed).status == "right"


def test_numbers_that_are_no_ids_do_not_count_as_kept_examples(whole_scenes):
    class Bookkeeping(crec_lab.Replay):
        def __post_init__(self):
            super().__post_init__()
            self.sizes, self.counts, self.losses = [], {}, {}

        def end_task(self, task):
            self.buffer = random.sample(self.buffer + task.ids, 20)
            self.sizes.append(len(task.ids))
            self.categories = [self.examples[id].category for id in self.buffer]
            self.positions, self.lengths = [*range(20)], torch.arange(20)
            self.losses = {id: (0.5, self.examples[id].category) for id in self.buffer}
            for id in task.ids:
                kind = self.examples[id].category
                self.counts[kind] = self.counts.get(kind, 0) + 1

    run = crec_lab.run(Bookkeeping, crec_lab.load_benchmark(), epochs=1, width=8)
    benchmark, settings = crec_lab.load_benchmark(), Settings(**run.settings)
    assert not [*broken_rules(run, benchmark, settings)]
