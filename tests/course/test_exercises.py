import linecache
import random
from dataclasses import dataclass

import nbformat
import numpy as np
import pytest
import torch

import crec_lab
from crec_lab import buffer, course, regularizers
from crec_lab.course.exercises import EXERCISES
from crec_lab.course.handout import handout_of, solutions
from crec_lab.course.judging import SLOW, FunctionExercise
from crec_lab.course.values import agrees
from crec_lab.course.verdicts import Verdict
from crec_lab.lab.runs.state import restore
from tests.course.answers import ALSO_RIGHT, OTHER_TYPES, SLIPS, Counting
from tests.notebooks import solution
from tests.support import QUICK


def answer_cells(notebooks):
    return {c.id: c.source for n in notebooks for c in n.cells if c.id in EXERCISES}


SOLVED = answer_cells(nbformat.read(path, 4) for path in solutions())
UNSOLVED = answer_cells(map(handout_of, solutions()))
FUNCTIONS = [name for name, kind in EXERCISES.items() if isinstance(kind, FunctionExercise)]


def define(name, source):
    names = {"np": np, "torch": torch, "crec_lab": crec_lab, "random": random}
    file = f"<cell {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(True), file  # as IPython does
    names |= {"dataclass": dataclass, "F": torch.nn.functional, "__name__": "__main__"}
    names |= {"nn": torch.nn, "buffer": buffer, "regularizers": regularizers}
    exec(compile(source, file, "exec"), names)
    return names[name]


def test_every_exercise_is_in_a_notebook_and_tested_here():
    assert SOLVED.keys() == EXERCISES.keys() == ALSO_RIGHT.keys() == SLIPS.keys()
    assert min(map(len, SLIPS.values())) >= 2


@pytest.mark.parametrize("name", EXERCISES)
def test_right_answers_pass_and_the_stub_is_not_attempted(name):
    judge = EXERCISES[name].judge
    for answer in (define(name, SOLVED[name]), ALSO_RIGHT[name], OTHER_TYPES[name]):
        assert judge(answer) == Verdict("right", SLOW if answer is OTHER_TYPES["penalty"] else "")
    assert judge(define(name, UNSOLVED[name])).status == "not attempted"


@pytest.mark.parametrize(
    ("name", "old", "new", "advice"), [(name, *slip) for name in SLIPS for slip in SLIPS[name]]
)
def test_a_slip_is_named_and_earns_no_point(name, old, new, advice, capsys):
    assert old in SOLVED[name]
    answer = define(name, SOLVED[name].replace(old, new))
    course.check(answer)
    verdict = capsys.readouterr().out.splitlines()[0]
    assert verdict.startswith("✗") and advice in verdict
    assert name == "MyMethod" or not course.passes(answer)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_known_mistake_gets_its_own_advice(name):
    for advice, mistake in EXERCISES[name].mistakes.items():
        assert EXERCISES[name].judge(mistake).advice.startswith(advice)


def test_an_error_names_the_students_line(tmp_path):
    (file := tmp_path / "cell.py").write_text("def iou(a, b):\n    return np.stack(a[0])\n")
    exec(compile(file.read_text(), file, "exec"), names := {"np": np, "__name__": "__main__"})
    assert "in iou, line 2: return np.stack(a[0])" in EXERCISES["iou"].judge(names["iou"]).advice


def test_counters_and_defaultdicts_are_saved_and_restored(benchmark):
    run, fresh = crec_lab.run(Counting, benchmark, **QUICK), Counting()
    fresh.model = run.model()
    restore(fresh, run.checkpoint()["method"])
    assert fresh.seen.total() == sum(len(task.ids["train"]) for task in benchmark.tasks)
    assert (fresh.of_kind["new"]["task"], fresh.last.maxlen) == ([], 3)


def test_review_names_a_broken_rule_and_stale_runs(benchmark, capsys):
    source = """
class MyMethod(crec_lab.Replay):
    def end_task(self, task):
        self.buffer = [*self.buffer, *task.ids[:6]]
"""
    method, edited = (define("MyMethod", text) for text in (source, source.replace("6", "60")))
    kept = crec_lab.run(method, benchmark)
    longer, larger = crec_lab.run(method, benchmark, epochs=16), crec_lab.run(edited, benchmark)
    for runs, kind in ((kept, method), (longer, method), (larger, edited), ([kept], edited)):
        course.review(runs, kind)
    expected = "keep the rules", "2.0 times", "the limit is 20", "Stale"
    assert all(map(str.__contains__, capsys.readouterr().out.splitlines(), expected))


def test_use_says_whose_code_runs(capsys):
    solved, unsolved = define("iou", SOLVED["iou"]), define("iou", UNSOLVED["iou"])
    assert course.use(solved) is solved
    assert course.use(solved, method=crec_lab.ER, instead="er") is crec_lab.ER
    assert capsys.readouterr().out == "Using your iou.\n" * 2
    assert course.use(unsolved)([0, 0, 4, 2], [2, 1, 4, 2]) == 2 / 14
    assert course.use(ALSO_RIGHT["penalty"], unsolved, method=crec_lab.ER, instead="er") == "er"
    assert capsys.readouterr().out.count("is used until you solve: iou.") == 2
    with pytest.raises(crec_lab.InputError, match="Unknown exercise 'print'"):
        course.check(print)


def test_agreement_minds_shapes():
    assert not agrees(torch.ones(2, 1), torch.ones(2))
    assert not agrees(torch.tensor(1.0), torch.ones(2))
    assert not agrees(float("nan"), 1.0)


@pytest.mark.parametrize(("name", "of"), [("fisher", "loss"), ("mas_importance", "score")])
def test_the_exercises_give_the_librarys_importance(model_and_loader, name, of):
    model, loader = model_and_loader
    batches = [loader.load(list(range(6))), loader.load([9, 12, 14])]
    method = crec_lab.EWC() if name == "fisher" else crec_lab.MAS()
    method.model = model
    own = define(name, SOLVED[name])(course.gradients(model, batches, of))
    torch.testing.assert_close(own, method.estimate(batches))


@pytest.mark.parametrize("answers", [ALSO_RIGHT, OTHER_TYPES], ids=["also right", "other types"])
def test_right_answers_give_the_librarys_lexicon(benchmark, answers):
    cells = nbformat.read(solution("lexicon"), 4).cells
    [cell] = [cell for cell in cells if "class MyLexicon" in cell.source]
    exec(cell.source.split("\n\n\n")[0], names := answers | {"crec_lab": crec_lab})
    own, usual = (
        crec_lab.run(method, benchmark, **QUICK).checkpoint()["method"]["meanings"]
        for method in (names["MyLexicon"], "lexicon")
    )
    torch.testing.assert_close(own @ own.T, usual @ usual.T, atol=0.02, rtol=0.01)


def test_a_used_up_generator_is_named_in_the_words_of_later_torch_versions_too():
    def answer(model, examples):
        raise RuntimeError("`inputs` argument to `grad()` cannot be empty.")

    assert "only once" in EXERCISES["example_gradients"].judge(answer).advice


def test_a_slow_answer_gets_its_tick_and_a_warning(capsys):
    def penalty(*given):
        return OTHER_TYPES["penalty"](*given)

    course.check(penalty)
    assert course.use(penalty) is penalty
    ticked, used = capsys.readouterr().out.splitlines()
    assert ticked.startswith("✓") and "very slow" in ticked and "very slow" in used


def test_an_own_method_needs_no_buffer_but_may_not_hoard_out_of_sight():
    class Shrinks(crec_lab.Replay):
        def end_task(self, task):
            self.model.subject.requires_grad_(False)

    class Hoards(crec_lab.Replay):
        everything = ""

        def end_task(self, task):
            self.everything += " ".join(map(str, task.ids)) + " "
            self.buffer = random.sample([*map(int, self.everything.split())], 20)

    judge = EXERCISES["MyMethod"].judge
    assert judge(Shrinks) == Verdict("right") and "kept somewhere else" in judge(Hoards).advice


def test_the_exercises_gradients_are_those_of_the_real_model(model_and_loader):
    model, loader = model_and_loader
    batch = loader.load(list(range(6)))
    examples = [batch.positives().one_example(k) for k in range(6)]
    own = define("example_gradients", SOLVED["example_gradients"])(model.eval(), examples)
    torch.testing.assert_close(own, course.gradients(model, [batch], "score")[0])


def test_the_divergence_is_the_one_worked_by_hand():
    old, new = torch.tensor([[0.75, 0.25]]).log(), torch.zeros(1, 2)
    assert EXERCISES["distillation_loss"].reference(old, new, 1) == pytest.approx(0.1308, abs=1e-4)
