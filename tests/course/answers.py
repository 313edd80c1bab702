"""For each exercise, a right answer that is unlike the notebook's, and plausible slips."""

import random
from collections import Counter, OrderedDict, defaultdict, deque
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import torch
from pycocotools import mask
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import crec_lab

MODULES = ("subject", "location", "relation")


def ranking_loss(right, *wrong_and_margin):
    *wrong, margin = wrong_and_margin
    loss = torch.nn.MarginRankingLoss(margin, reduction="none")
    return sum(loss(right, scores, torch.ones_like(right)) for scores in wrong)


def paired_interval(first, second, t):
    d, n = [x - y for x, y in zip(first, second, strict=True)], len(first)
    s = (sum((x - sum(d) / n) ** 2 for x in d) / (n - 1)) ** 0.5
    return [sum(d) / n + sign * t * s / n**0.5 for sign in (-1, 1)]


def module_weights(importance):
    means = np.array([importance[module].numpy().mean() for module in MODULES])
    return dict(zip(MODULES, means / means.sum(), strict=True))


def penalty(theta, anchor, importance, weights):
    weights = weights | {"shared": 1.0}
    return sum(w / 2 * importance[m] @ (anchor[m] - theta[m]) ** 2 for m, w in weights.items())


def dmm_loss(losses, replayed, theta, anchor, stiffness, strength):
    total = sum(part.mean() for part in losses.tensor_split([len(losses) - replayed]) if len(part))
    return total if anchor is None else total + strength / 2 * stiffness @ (theta - anchor) ** 2


class FirstFew(crec_lab.Method):
    buffer = ()

    def make_batch(self, ids):
        return self.load(ids, self.buffer)

    def end_task(self, task):
        self.buffer = [*self.buffer, *task.ids[:5]]


def steps(a, value, chosen):
    rows = [[value(i, j) for j in range(len(a)) if chosen(i, j)] for i in range(len(a))]
    return sum(sum(row) / len(row) for row in rows if row) / sum(map(bool, rows))


class Counting(crec_lab.Replay):
    def __post_init__(self):
        super().__post_init__()
        self.seen, self.last = Counter(), deque(maxlen=3)
        self.of_kind = defaultdict(lambda: defaultdict(list))

    def end_task(self, task):
        for id in task.ids:
            self.seen[kind := self.examples[id].category] += 1
            self.of_kind[kind][task.name] += [id] * (self.seen[kind] == 1 and kind % 2 == 0)
        self.last.append(task.name)
        self.buffer = [
            id for kind in self.of_kind.values() for ids in kind.values() for id in ids[:3]
        ]


def pixels(box):
    return {(box[0] + x, box[1] + y) for x in range(box[2]) for y in range(box[3])}


def penalty_from_zeros(theta, anchor, importance, weights):
    total = torch.zeros(1)
    for group in theta:
        for now, then, omega in zip(theta[group], anchor[group], importance[group], strict=True):
            total += weights.get(group, 1) * omega * (now - then) ** 2 / 2
    return total


def dmm_loss_by_mask(losses, replayed, theta, anchor, stiffness, strength):
    is_old = torch.arange(len(losses)) >= len(losses) - replayed
    total = losses[~is_old].mean().view(1).double()
    if replayed:
        total = (
            total + losses[is_old].mean() + strength * (stiffness * (theta - anchor) ** 2).sum() / 2
        )
    return total


def through_numpy(size):
    return lambda batches: torch.tensor(size(np.vstack(batches).astype(float)).mean(axis=0))


def train_by_hand(model, batches, rate):
    """Adam's equations, on all the weights as one vector."""
    weights, losses, mean, square = [*model.parameters()], [], 0, 0
    for step, batch in enumerate(batches, start=1):
        losses.append(loss := model.loss(batch).mean())
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        gradient = parameters_to_vector(gradients)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        move = mean / (1 - 0.9**step) / ((square / (1 - 0.999**step)).sqrt() + 1e-8)
        moved = parameters_to_vector(weights) - rate * (1 - (step - 1) / len(batches)) * move
        vector_to_parameters(moved.detach(), weights)
    return losses


def train_clearing_last(model, batches, rate):
    optimizer, losses = torch.optim.Adam(model.parameters(), rate), []
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / len(batches))
    for batch in batches:
        (loss := model.loss(batch).mean()).backward()
        optimizer.step(), schedule.step(), model.zero_grad()
        losses.append(loss.item())
    return np.array(losses)


def replay_by_slices(model, loader, batches, stored, count, rate):
    class TwoMeans:
        parameters, zero_grad = model.parameters, model.zero_grad

        def loss(self, ids):
            old = random.sample(stored, min(count, len(stored)))
            each = model.loss(loader.load(ids, old))
            return sum(part.mean() for part in each.tensor_split([len(ids)]) if len(part))

    return train_clearing_last(TwoMeans(), batches, rate)


def gradients_by_backward(model, examples):
    rows = []
    for example in examples:
        model.zero_grad()
        model(example).score.sum().backward()
        rows.append([0 * p.detach() if p.grad is None else p.grad for p in model.parameters()])
    return torch.stack([*map(parameters_to_vector, rows)])


def gradients_in_double(model, examples):
    grad = partial(torch.autograd.grad, inputs=[*model.parameters()], materialize_grads=True)
    return torch.stack([parameters_to_vector(grad(model(x).score)) for x in examples]).double()


class LowRankOfMatrices(torch.nn.Module):
    """Here D starts at zero, and U does not."""

    def __init__(self, inputs, outputs, rank):
        super().__init__()
        self.d, self.u = map(
            torch.nn.Parameter, (torch.zeros(inputs, rank), torch.rand(rank, outputs))
        )

    def forward(self, x):
        return x @ (self.d @ self.u)


def low_rank_in_sequence(inputs, outputs, rank):
    up = torch.nn.Linear(rank, outputs, False)
    up.weight.data *= 0
    return torch.nn.Sequential(torch.nn.Linear(inputs, rank, False), up)


def categorical(scores, temperature):
    return torch.distributions.Categorical(logits=scores / temperature)


# A third way, with other types and shapes.
OTHER_TYPES = {
    "train_task": train_by_hand,
    "train_with_replay": lambda *given: tuple(replay_by_slices(*given)),
    "example_gradients": gradients_in_double,
    "distillation_loss": lambda old, new, t: (
        torch.nn.functional.cross_entropy(new / t, (old / t).softmax(1))
        - categorical(old, t).entropy().mean()
    ).view(1),
    "LowRank": low_rank_in_sequence,
    "transplant": lambda final, old, module: OrderedDict(
        (name, (old if name.split(".")[0] == module else final)[name].clone()) for name in old
    ),
    "keep_easiest": lambda loss, w, ties, count: (by := ties.argsort())[
        (w * loss)[by].argsort(stable=True)
    ][:count],
    "add_to_reservoir": lambda kept, id, slot, capacity: np.array(
        [*kept, id] if len(kept) < capacity else np.where(np.arange(capacity) == slot, id, kept)
    ),
    "iou": lambda a, b: Fraction(len(pixels(a) & pixels(b)), len(pixels(a) | pixels(b))),
    "ranking_loss": lambda s, r, e, m: torch.stack([r, e]).add(m).sub(s).maximum(0 * s).sum(0),
    "last_accuracy": lambda a, sizes: torch.tensor(a[-1] @ sizes / sum(sizes)),
    "backward_transfer": lambda a: np.array(
        (np.tril(a - a.diagonal(), -1).sum(1)[1:] / np.arange(1, len(a))).mean()
    ),
    "paired_interval": lambda a, b, t: (
        (a - b).mean() + t * pd.Series(a - b).sem() * np.array([-1, 1])
    ),
    "forgotten": lambda right, task: torch.tensor(right[task].diagonal() & ~right[-1]).nonzero()[
        :, 0
    ],
    "fisher": through_numpy(np.square),
    "mas_importance": through_numpy(np.abs),
    "module_weights": lambda omega: {
        m: float(omega[m].mean()) / sum(omega[k].mean().item() for k in MODULES) for m in MODULES
    },
    "penalty": penalty_from_zeros,
    "dmm_loss": dmm_loss_by_mask,
    "add_examples": lambda a, b, x, y: [
        (old + torch.einsum("ki,kj->ij", x, rows)).double() for old, rows in ((a, x), (b, y))
    ],
    "ridge_regression": lambda a, b, ridge: torch.Tensor(
        np.linalg.inv(a.numpy() + ridge * np.eye(len(a))) @ b.numpy()
    ),
    "zero_shot_scores": lambda t, v: torch.cosine_similarity(t[:, None], v, dim=2).double(),
    "average_weights": lambda old, new, share: OrderedDict(
        (name, (old[name] + share * (new[name] - old[name])).double()) for name in sorted(old)
    ),
    "MyMethod": Counting,
}

ALSO_RIGHT = {
    "train_task": train_clearing_last,
    "train_with_replay": replay_by_slices,
    "example_gradients": gradients_by_backward,
    "distillation_loss": lambda old, new, t: torch.distributions.kl_divergence(
        categorical(old, t), categorical(new, t)
    ).mean(),
    "LowRank": LowRankOfMatrices,
    "transplant": lambda final, old, module: (
        old | {name: value for name, value in final.items() if name.find(module)}
    ),
    "keep_easiest": lambda loss, weight, ties, count: np.lexsort((ties, weight * loss))[:count],
    "add_to_reservoir": lambda kept, id, slot, capacity: (
        kept + [id] if len(kept) < capacity else (kept[:slot] + [id] + kept[slot + 1 :])[:capacity]
    ),
    "iou": lambda a, b: mask.iou([a], [b], [False])[0, 0],
    "ranking_loss": ranking_loss,
    "last_accuracy": lambda a, sizes: float(np.repeat(a[-1], sizes).mean()),
    "backward_transfer": lambda a: steps(a, lambda i, j: a[i][j] - a[j][j], lambda i, j: j < i),
    "paired_interval": paired_interval,
    "forgotten": lambda right, task: [k for k, t in enumerate(task) if right[t, k] > right[-1, k]],
    "fisher": lambda batches: (rows := torch.vstack(batches)).T.matmul(rows).diag() / len(rows),
    "mas_importance": lambda batches: torch.stack([abs(r) for b in batches for r in b]).mean(0),
    "module_weights": module_weights,
    "penalty": penalty,
    "dmm_loss": dmm_loss,
    "add_examples": lambda a, b, x, y: (
        sum(map(torch.outer, x, x), a),
        sum(map(torch.outer, x, y), b),
    ),
    "ridge_regression": lambda a, b, ridge: (
        (a + torch.diag(torch.full([len(a)], ridge))).inverse() @ b
    ),
    "zero_shot_scores": lambda t, v: t @ v.T / torch.outer(t.norm(dim=1), v.norm(dim=1)),
    "average_weights": lambda old, new, share: {
        name: torch.stack([old[name], new[name]], -1) @ torch.tensor([1.0 - share, share])
        for name in new
    },
    "MyMethod": FirstFew,
}

REPLAYED_MEAN = """    def loss(self, batch):
        losses = self.model.loss(batch)
        return losses[~batch.replayed].mean() + losses[batch.replayed].mean()
"""
OPTIMIZER = "optimizer = torch.optim.Adam(model.parameters(), lr=rate)"
SCHEDULE = "schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))"
UNINDENTED = (
    "\n    if True:\n        optimizer.zero_grad()"  # the rest of the step follows the loop
)
# Text of the notebook's solution, what a student might write instead, and a part of the advice.
SLIPS = {
    "train_task": [
        ("optimizer.zero_grad()", "pass", "zero_grad"),
        ("loss.backward()", "pass", "never move"),
        ("optimizer.step()", "optimizer.step", "never move"),
        ("loss.backward()", "loss.backward(), optimizer.zero_grad()", "in that order"),
        ("schedule.step()", "pass", "never steps"),
        ("schedule.step()", "schedule.step", "never steps"),
        (SCHEDULE, "schedule = type('NoSchedule', (), {'step': list})", "never falls"),
        ("\n        optimizer.zero_grad()", UNINDENTED, "Indent every line"),
        ("loss.item()", "loss.item", "Add the brackets"),
        (".mean()", "", "Take their mean"),
        (".mean()", ".sum() / len(batch)", "counts a batch's fields"),
        ("lr=rate", "lr=0.006", "rate is 0.006"),
        (", lr=rate", "", "Give Adam lr=rate"),
        ("optim.Adam", "optim.SGD", "is SGD"),
        ("optimizer, 1, 0, len(batches)", "optimizer", "gives the rates"),
        ("optimizer.step()\n        schedule.step()", "schedule.step(), optimizer.step()", "early"),
        ("        loss = ", f"        {SCHEDULE}\n        loss = ", "inside the loop"),
        ("        loss = ", f"        {OPTIMIZER}\n        loss = ", "new optimiser"),
        ("return losses", "return np.mean(losses)", "mean over all steps"),
        ("return losses", "return sum(losses)", "Return a list"),
        ("model.loss(batch)", "model(batch)", "not model(batch)"),
        ("model.parameters()", "model.parameters", "with the brackets"),
        ("    return losses", "        return losses", "after the first step"),
        (
            "    return losses",
            "    raise NotImplementedError",
            "Line 14, `raise NotImplementedError`",
        ),
    ],
    "train_with_replay": [
        ("each[~batch.replayed].mean()", "each.mean()", "includes the old"),
        ("if stored:", "if True:", "only `if stored`"),
        ("if stored:", "if False:", "left out"),
        (
            "loss + each[batch.replayed].mean()",
            "loss + each[batch.replayed].mean().item()",
            "tensors",
        ),
        ("~batch.replayed", "not batch.replayed", "Write ~"),
        ("buffer.sample(stored, count)", "stored", "buffer.sample(stored, count)"),
        ("buffer.sample(stored, count)", "stored[:count]", "in each step"),
        ("buffer.sample", "random.sample", "may be short"),
        ("ids, buffer.sample(stored, count)", "ids + buffer.sample(stored, count)", "two lists"),
        ("loader.load(ids, buffer.sample(stored, count))", "ids", "Give it to loader.load"),
        ("optimizer.zero_grad()", "pass", "zero_grad"),
        ("schedule.step()", "pass", "never steps"),
    ],
    "example_gradients": [
        (
            "score = model(example).score",
            "run = lambda theta: torch.func.functional_call(model, theta, example).score.sum()\n"
            "        score = torch.func.grad(run)(dict(model.named_parameters()))",
            "torch.func cannot",
        ),
        (", materialize_grads=True", "", "materialize_grads=True"),
        ("materialize_grads", "allow_unused", "materialize_grads=True"),
        (".flatten()", "", "Flatten each"),
        ("list(model.parameters())", "model.parameters()", "only once"),
        ("model(example).score", "model.loss(example)", "gradient of the score"),
        ("model(example).score", "model(example).sum()", "Take its .score"),
        ("torch.stack", "torch.cat", "torch.stack"),
        ("torch.stack(rows)", "rows", "return a tensor"),
    ],
    "distillation_loss": [
        ("(p * (p / q)", "(q * (q / p)", "swapped"),
        ("p / q", "q / p", "sign"),
        (" / temperature", "", "temperature is missing"),
        ("softmax(dim=1)", "softmax(dim=0)", "over the candidates"),
        (".sum(dim=1)", "", "Sum over them"),
        ("divergences.mean()", "divergences", "then take the mean"),
        ("(new / ", "(new.detach() / ", "No gradient"),
    ],
    "LowRank": [
        ("super().__init__()", "pass", "super().__init__()"),
        (", bias=False", "", "bias=False"),
        ("nn.init.zeros_(self.up.weight)", "pass", "before any training"),
        ("(self.up.weight)", "(self.up.weight), nn.init.zeros_(self.down.weight)", "cannot learn"),
        ("self.up(self.down(x))", "self.down(self.up(x))", "from inputs to rank"),
        ("self.down(x)", "self.down(x).relu()", "not linear"),
        ("return self.up", "self.up", "must return"),
        ("return self.up", "nn.init.zeros_(self.up.weight)\n        return self.up", "in forward"),
        ("(self.up.weight)", "(self.up.weight), nn.init.ones_(self.down.weight)", "random values"),
    ],
    "transplant": [
        ("dict(final)", "final", "changes its argument final"),
        ("dict(final)", "{}", "module alone"),
        ('name.startswith(module + ".")', "module in name", "middle of a name"),
        ('name.startswith(module + ".")', "name == module", "Nothing is replaced"),
    ],
    "keep_easiest": [
        (", ties[k]", ",", "given order"),
        ("(subject_weight * loss)", "loss", "loss alone"),
        ("order[:count]", "order", "every position"),
    ],
    "add_to_reservoir": [
        ("list(kept)", "kept", "kept = kept.copy()"),
        ("len(new) < capacity", "len(new) <= capacity", "must not grow"),
        ("slot < capacity", "slot <= capacity", "capacity - 1"),
    ],
    "add_examples": [
        ("a + x.T @ x\n    new_b = b + ", "x.T @ x\n    new_b = ", "drops the old sums"),
        ("x.T @ x", "x @ x.T", "one row for each word"),
        ("new_a = a + x.T @ x", "a += x.T @ x\n    new_a = a", "changes its argument"),
    ],
    "ridge_regression": [
        ("ridge * identity", "ridge", "diagonal alone"),
        ("ridge * identity", "identity", "ignores the argument"),
        ("torch.linalg.solve(invertible, b)", "invertible @ b", "its inverse"),
    ],
    "iou": [
        (" - both)", ")", "twice"),
        ("max(0, ", "(", "Clip each side"),
        ("return both", "both", "return"),
        ("height = max(0, ", "height = (", "Only one side"),
        ("a[0] + a[2]", "a[0] + a[3]", "Work this case"),
        ("    width =", "    raise NotImplementedError\n    width =", "Line 4, `raise"),
        ("a[3] + b[2]", "a[4] + b[2]", "IndexError"),
    ],
    "ranking_loss": [
        (".clamp(min=0)", "", "max(0"),
        ("on_regions + on_expressions", "(on_regions + on_expressions).mean()", "each example"),
        ("- right)", "- right.detach())", "No gradient"),
        ("(margin + wrong_region - right).clamp(min=0)", "torch.max(0, margin - right)", ".clamp"),
        ("(margin + wrong_region - right).clamp(min=0)", "max(0, wrong_region - right)", ".clamp"),
    ],
    "last_accuracy": [
        ("right / sizes.sum()", "final.mean()", "plain mean"),
        ("a[-1]", "a[:, -1]", "last column"),
    ],
    "backward_transfer": [
        ("a - np.diagonal(a)", "np.diagonal(a) - a", "sign"),
        ("change[i, :i]", "change[:i, i]", "swapped"),
        ("np.diagonal(a)", "np.diagonal(a)[:, None]", "a[j, j]"),
        ("change[i, :i].mean()", "change[i, :i].sum() / (i - 1)", "count from 1"),
        ("change[i, :i].mean()", "1 / (i - 1) * sum(change[i, :i])", "count from 1"),
        ("len(a))", "len(a) + 1)", "count from 1"),
    ],
    "paired_interval": [
        ("ddof=1", "", "ddof"),
        (" / np.sqrt(len(differences))", "", "√n"),
        ("np.sqrt(len(differences))", "(len(differences) ^ 0.5)", "`**`"),
        ("differences.std", "(differences ^ 2).std", "`**`"),
    ],
    "forgotten": [
        ("learned & ", "", "never learned"),
        ("correct[task, np.arange(len(task))]", "correct.max(axis=0)", "lucky"),
        ("task, np.arange(len(task))", "task", "whole rows"),
        ("np.flatnonzero", "", "not a mask"),
        ("np.flatnonzero", "np.where", "tuple"),
        ("& wrong_now)", "& wrong_now) * 1.0", "whole numbers"),
        ("np.flatnonzero(learned & wrong_now)", "(*np.flatnonzero(learned & wrong_now),)", "axes"),
    ],
    "zero_shot_scores": [
        ("unit_texts @", "texts @", "Normalise the texts too"),
        ("dim=1", "dim=0", "the columns"),
        ("unit_texts @ unit_regions.T", "unit_regions @ unit_texts.T", "a row for each text"),
        ("@ unit_regions.T", "* unit_regions", "every text with every region"),
        ("unit_regions.T", "unit_regions.T.detach()", "No gradient"),
    ],
    "average_weights": [
        ("(1 - share) * ", "", "add up to 1"),
        ("averaged = {}", "averaged = pretrained", "changes its argument"),
        ("averaged = {}", "averaged = 0.5 * pretrained", "one by one"),
    ],
    "fisher": [
        (" / count", "", "the sum"),
        ("total / count", "torch.cat(batches).square().mean()", "dim=0"),
        ("sum(dim=0)", "sum()", "dim=0"),
        ("total / count", "torch.cat(batches).mean(0) ** 2", "square of the mean"),
    ],
    "mas_importance": [
        ("abs()", "square()", "EWC"),
        (
            "sum(gradients.abs().sum(dim=0) for gradients in batches)",
            "torch.cat(batches).sum(0).abs()",
            "cancel",
        ),
    ],
    "module_weights": [(".mean()", ".sum()", "most parameters"), (" / total", "", "total")],
    "penalty": [
        (" / 2", "", "½"),
        ("group, 1)", "group, 0)", "shared"),
        ("weights.get(group, 1)", "weights[group]", "weight 1"),
        ("costs.sum", "costs.mean", "mean"),
        ("costs.sum()", "costs", ".sum()"),
        (".square()", "", "not squared"),
        (".square()", " ^ 2", "`**`"),
        ("total = 0", 'total, weights["shared"] = 0, 1', "`weights = weights.copy()`"),
    ],
    "dmm_loss": [
        ("new.mean() + old.mean()", "losses.mean()", "too little weight"),
        ("0.5 * ", "", "½"),
        (".square()).sum()", ".square())", ".sum()"),
        ("* penalty", "* penalty.item()", "No gradient"),
        ("* penalty", "* torch.tensor(penalty.tolist())", "torch.tensor"),
        ("replayed == 0", "False", "stiffness are None"),
        (
            "if replayed == 0:\n        return losses.mean()",
            "anchor = theta if anchor is None else anchor",
            "stiffness are None",
        ),
        ("return losses.mean()", "return losses[:-replayed].mean()", "empty slice"),
    ],
    "MyMethod": [
        ("< self.capacity", "< 200", "limit is 20"),
        ("< self.capacity", "< len(task.ids)", "limit is 20"),
        ("count[word] += 1", "count[word] += one", "in end_task, line 26"),
        (
            "    def end_task",
            "    def begin_task(self, task):\n"
            "        return task._replace(epochs=3 * task.epochs)\n"
            "    def end_task",
            "3.0 times finetuning's steps",
        ),
        ("self.buffer + random", "random", "last task alone"),
        ("def end_task", "def end_tasks", "Did you mean end_task?"),
        (
            "        words = {",
            "        self.hard = task.ids[:9]\n        words = {",
            "all that you keep",
        ),
        (
            "        words = {",
            "        self.hard = [(0, id) for id in task.ids[:9]]\n        words = {",
            "self.hard",
        ),
        (
            "[word] += 1",
            "[word] += 1\n        self.buffer = set(self.buffer)",
            "line 27: self.buffer = set(",
        ),
        ("    def loss(self, batch):\n", REPLAYED_MEAN, "no row is replayed"),
        ("def end_task", "def after_task", "exactly as finetuning"),
        (
            "+ random.sample(task.ids,",
            "+ random.sample(range(len(task.ids)),",
            "Are they positions?",
        ),
        (
            "        words = {",
            "        self.all = [*task.ids]\n        words = {",
            "in self.all and self.buffer",
        ),
        ("(crec_lab.Replay)", "(crec_lab.MAS, crec_lab.Replay)", "super().end_task(task)"),
        (
            "    def end_task",
            "    def __post_init__(self):\n        self.mine = []\n    def end_task",
            "super().__post_init__()",
        ),
        (
            "crec_lab.Replay):",
            "crec_lab.Method):\n    buffer = []",
            "never replayed",
        ),
    ],
}
