"""Each kind of mistake, on every built-in method: it trains as asked, or the cause is named."""

from collections import OrderedDict, defaultdict, deque
from copy import deepcopy
from itertools import permutations

import pytest
import torch
from torch import nn

import crec_lab
from crec_lab import InputError
from crec_lab.lab.experiments.method_checks import clashes
from crec_lab.lab.method_names import METHODS
from crec_lab.lab.support.digests import benchmark_digest
from crec_lab.methods.options import option_defaults
from tests.support import assert_identical, assert_survives_interruptions, pets, write_pets

CLASSES = list(dict.fromkeys(kind for kind, _ in METHODS.values() if not kind.is_frozen))
CLASSES.remove(crec_lab.ClosedForm)  # which takes no gradient step
TINY = {"width": 4, "epochs": 1, "batch_size": 4, "progress": False}
SMALL = {"memory_epochs": 2, "importance_samples": 2}

every_method = pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)


def train(kind, benchmark, **more):
    options = {name: value for name, value in SMALL.items() if name in option_defaults(kind)}
    return crec_lab.run(kind, benchmark, **TINY | options | more)


def changing(kind, hook, change):
    """A subclass that changes the model in its second call of the hook; joint's has one."""

    def changed(self, argument):
        self.calls = getattr(self, "calls", 0) + 1
        if self.calls == (1 if self.merges_tasks or hook == "extend_model" else 2):
            change(self.model)
        return getattr(kind, hook)(self, argument)

    return type("Mine", (kind,), {hook: changed})


@every_method
@pytest.mark.parametrize("hook", ["begin_task", "make_batch", "end_task"])
def test_a_layer_added_during_training_is_refused(tiny, kind, hook):
    grown = changing(kind, hook, lambda model: model.language.projection.append(nn.Linear(4, 4)))
    with pytest.raises(InputError, match="language.projection.3 was added.*in extend_model"):
        train(grown, tiny)


@every_method
@pytest.mark.parametrize(
    ("hook", "change"),
    [("extend_model", nn.Module.half), ("begin_task", lambda model: model.subject.bfloat16())],
)
def test_weights_in_another_precision_are_refused(tiny, kind, hook, change):
    with pytest.raises(InputError, match=r'weights in torch.b?float16.*precision="bfloat16"'):
        train(changing(kind, hook, change), tiny)


@every_method
def test_mixed_precision_trains(tiny, kind):
    assert not train(kind, tiny, precision="bfloat16").caveats


@pytest.fixture(scope="module")
def lonely(tmp_path_factory):
    """Each image has one object, and each task one training ref."""
    instances = pets(6)
    instances["annotations"] = instances["annotations"][::2]
    return crec_lab.load_benchmark(**write_pets(tmp_path_factory.mktemp("lonely"), instances))


@every_method
@pytest.mark.parametrize("backbone", ["mattnet", "mattnet-plain", "cm-att-erase"])
@pytest.mark.slow
def test_the_smallest_batch_trains(lonely, kind, backbone):
    assert [len(task.ids["train"]) for task in lonely.tasks] == [1, 1]
    options = {name: 1 for name in ("capacity", "replay_size") if name in option_defaults(kind)}
    run = train(kind, lonely, backbone=backbone, batch_size=1, epochs=2, **options)
    assert not run.caveats


@every_method
def test_a_run_in_which_nothing_moves_says_so(tiny, kind, caplog):
    [caveat] = train(kind, tiny, learning_rate=0).caveats.values()
    assert "no weight moved. Raise learning_rate" in caveat and caveat in caplog.text


def test_a_clip_of_zero_is_no_clip_and_a_tiny_one_is_named(tiny):
    none, loose, tight = (train(crec_lab.Finetune, tiny, gradient_clip=c) for c in (0, 1e30, 1e-30))
    assert_identical(none.checkpoint(), loose.checkpoint())
    assert "gradient_clip" in tight.caveats["stood_still"]


@every_method
@pytest.mark.parametrize("optimizer", [torch.optim.LBFGS, torch.optim.SparseAdam, dict])
def test_an_optimiser_that_cannot_serve_is_named(tiny, kind, optimizer):
    with pytest.raises(InputError, match=f"The optimizer .*{optimizer.__name__} failed"):
        train(kind, tiny, optimizer=optimizer)


def test_a_ridge_that_is_too_small_is_named(tiny):
    with pytest.raises(InputError, match="ridge=1e-30 .* Raise it"):
        train(crec_lab.Lexicon, tiny, ridge=1e-30)


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    words = [" ".join(f"{side}{n}" for n in range(150)) for side in "ab"]
    instances = pets()
    instances["categories"] += [{"id": 3, "name": " ".join(f"w{n}" for n in range(9000))}]
    return crec_lab.load_benchmark(**write_pets(tmp_path_factory.mktemp("words"), instances, words))


@every_method
def test_a_large_vocabulary_trains_or_is_refused_by_name(wordy, kind, monkeypatch):
    monkeypatch.setenv("MEM_LIMIT", str(4 * 10**9))
    if kind is crec_lab.Lexicon:
        with pytest.raises(InputError, match="vocabulary of 9,304 words.*--min-word-count"):
            train(kind, wordy)
    else:
        assert train(kind, wordy).model().shapes.words == 9304


class Leftmost(crec_lab.Backbone):
    def forward(self, batch):
        return crec_lab.Output(-batch.per_pair()[0].location[:, 0])


@every_method
def test_a_backbone_without_parameters_is_evaluated_but_not_trained(tiny, kind):
    with pytest.raises(InputError, match="no parameters to train.*frozen"):
        train(kind, tiny, backbone=Leftmost)
    assert crec_lab.evaluate(crec_lab.new_model(tiny, backbone=Leftmost), tiny).tolist() == [50, 50]


def test_a_model_that_is_frozen_whole_is_named(tiny):
    frozen = changing(crec_lab.Finetune, "begin_task", lambda model: model.requires_grad_(False))
    with pytest.raises(InputError, match="all are frozen"):
        train(frozen, tiny)


def test_no_method_changes_the_benchmark(tiny):
    class Vandal(crec_lab.Method):
        def end_task(self, task):
            for batch in (self.load(task.ids), self.load(task.ids, all_candidates=True)):
                for tensor in (batch.ids, batch.tokens, batch.attributes, *batch.regions):
                    tensor.fill_(1)
            task.ids.clear()
            self.examples.reverse()
            self.examples.pop()
            self.model.attribute_weights.zero_()

    before = benchmark_digest(tiny)
    train(Vandal, tiny)
    assert benchmark_digest(tiny) == before


def test_copies_of_the_model_are_restored_from_any_container(tiny, tmp_path):
    class Teachers(crec_lab.Method):
        def __post_init__(self):
            self.last, self.by_name, self.ordered = (
                deque(maxlen=1),
                defaultdict(list),
                OrderedDict(),
            )

        def end_task(self, task):
            self.last.append(deepcopy(self.model).eval().requires_grad_(False))
            self.by_name[task.name].append(self.last[0])
            self.ordered[task.name] = self.last[0]

        def loss(self, batch):
            teachers = [*self.last, *sum(self.by_name.values(), []), *self.ordered.values()]
            gaps = [self.model(batch).score - teacher(batch).score for teacher in teachers]
            return super().loss(batch) + sum(gap.square().mean() for gap in gaps)

    run = assert_survives_interruptions(Teachers, tiny, tmp_path, 3, **TINY | {"epochs": 2})
    last = run.checkpoint()["method"]["last"]
    assert last.maxlen == 1
    assert_identical(last[0]["copy of the model"], run.checkpoint()["model"])


PARTS = {
    "MAS": "penalty", "EWC": "penalty", "SI": "penalty", "LwF": "penalty",
    "ER": "buffer", "MEM": "buffer", "GDumb": "buffer", "AGEM": "buffer",
    "DERPlusPlus": "buffer", "DMMPlusPlus": "buffer", "Lexicon": "sums",
}  # fmt: skip
OFF = {"MAS": "strength", "EWC": "strength", "SI": "strength", "LwF": "strength"}
OFF |= {"Lexicon": "lexicon_weight"}


@pytest.fixture(scope="module")
def pets_in_three_kinds(tmp_path_factory):
    """The two objects of an image differ in kind, so that lexicon has something to add."""
    instances = pets()
    instances["categories"].append({"id": 3, "name": "bowl"})
    for item in instances["annotations"][::2]:
        item["category_id"] = 3
    files = write_pets(tmp_path_factory.mktemp("kinds"), instances)
    return crec_lab.load_benchmark(**files, tasks="cat, bowl+dog")


def pairs():
    for first, second in permutations(PARTS, 2):
        bases = getattr(crec_lab, first), getattr(crec_lab, second)
        if not (issubclass(*bases) or issubclass(*bases[::-1])):
            yield pytest.param(bases, id=f"{first}+{second}")


@pytest.mark.slow
@pytest.mark.parametrize("bases", list(pairs()))
def test_two_methods_in_one_class_both_act_or_are_refused(pets_in_three_kinds, bases):
    tiny = pets_in_three_kinds
    both, names = type("Both", bases, {}), [base.__name__ for base in bases]
    kinds = [PARTS[name] for name in names]
    if kinds[0] == kinds[1]:
        with pytest.raises(InputError, match=r"In Both, \w+ and \w+ each have"):
            train(both, tiny)
        return
    epochs = 6 if "SI" in names else 1  # it gives the first steps on these features no credit
    length = {"memory_epochs": 3 * epochs} if "GDumb" in names else {"epochs": epochs}
    run = train(both, tiny, **length)
    assert not [*clashes(both)]
    if "buffer" in kinds:
        assert run.stages[-1]["old_examples_read"] > 0
    for option in (OFF[name] for name in names if name in OFF):
        assert train(both, tiny, **length, **{option: 0}).history != run.history


def test_a_hook_that_hides_another_bases_is_refused(tiny):
    class Mine(crec_lab.Replay):
        def end_task(self, task):
            self.buffer = task.ids[:2]

    with pytest.raises(InputError, match=r"Mine.end_task does not call super\(\), so MAS.end_task"):
        train(type("Both", (Mine, crec_lab.MAS), {}), tiny)
    assert not [clash for kind in (Mine, *CLASSES) for clash in clashes(kind)]
