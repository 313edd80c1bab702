"""The exercises on measuring what is forgotten, and on comparing methods."""

from random import Random

import numpy as np
from torch import Tensor, tensor

from crec_lab import metrics
from crec_lab.course.exercises.draws import tenths
from crec_lab.course.judging import Arguments, FunctionExercise

State = dict[str, Tensor]
NAMES = ("subject.weight", "subject.running_mean", "location.weight", "language.subject.weight")
ACCURACY = np.array([[80.0, 40, 30], [60, 70, 45], [50, 62, 90]])
SWAPPED = (
    "Rows and columns are swapped. In a[i, j], i is the task just trained, and j the one tested."
)
COUNTING = (
    "The formulas count from 1, and Python from 0. So row i has i tasks before it. Divide by how "
    "many terms you added, and skip a row that has none."
)


def _matrix(rng: Random, size: int = 0) -> np.ndarray:
    size = size or rng.randint(3, 5)
    return np.array([rng.choices(range(100), k=size) for _ in range(size)], dtype=float)


def _with_row(rng: Random) -> Arguments:
    matrix = _matrix(rng)
    return matrix, np.array(rng.choices(range(1, 50), k=len(matrix)))


def _bwt(accuracy: np.ndarray, kind: str = "paper") -> float:
    ones = np.ones(len(accuracy))
    return metrics.summarize(accuracy, 0 * ones, ones, kind)["BWT"]


def paired_interval(first: np.ndarray, second: np.ndarray, t: float) -> tuple[float, float]:
    return _interval(first - second, t * (first - second).std(ddof=1) / len(first) ** 0.5)


def _interval(differences: np.ndarray, reach: float) -> tuple[float, float]:
    return differences.mean() - reach, differences.mean() + reach


def forgotten(correct: np.ndarray, task: np.ndarray) -> np.ndarray:
    return np.flatnonzero(correct[task, np.arange(len(task))] & ~correct[-1])


def _draw_forgotten(rng: Random) -> Arguments:
    correct = np.array([[rng.random() < 0.5 for _ in range(10)] for _ in range(4)])
    return correct, np.array(rng.choices(range(4), k=10))


def transplant(final: State, earlier: State, module: str) -> State:
    return final | {name: earlier[name] for name in earlier if name.startswith(f"{module}.")}


def _draw_states(rng: Random) -> Arguments:
    final, earlier = ({name: tenths(rng, 1) for name in NAMES} for _ in range(2))
    return final, earlier, rng.choice(["subject", "location", "language"])


EXERCISES = {
    "transplant": FunctionExercise(
        transplant,
        [({n: tensor([5.0]) for n in NAMES}, {n: tensor([1.0]) for n in NAMES}, "subject")],
        _draw_states,
        {
            "That is the reverse. Take the module from earlier, and all else from final.": (
                lambda final, earlier, module: transplant(earlier, final, module)
            ),
            "That is the module alone. The rest of the model comes from final.": (
                lambda _, earlier, module: transplant({}, earlier, module)
            ),
            "`in` also finds the word in the middle of a name. Use name.startswith.": (
                lambda final, old, module: final | {n: old[n] for n in old if module in n}
            ),
            "Nothing is replaced. A name only starts with the module's: see str.startswith.": (
                lambda final, *_: final
            ),
            "That always takes the subject module. Use the argument module.": (
                lambda final, earlier, _: transplant(final, earlier, "subject")
            ),
        },
        errors={
            "KeyError": "The keys are whole names, such as subject.weight. See str.startswith."
        },
    ),
    "last_accuracy": FunctionExercise(
        metrics.last_accuracy,
        [(ACCURACY, np.array([200, 100, 100]))],
        _with_row,
        {
            "That is the plain mean of the last row. Weigh each task by its size.": (
                lambda a, _: a[-1].mean()
            ),
            "That reads the last column. The last row is the one after the last task.": (
                lambda a, sizes: metrics.last_accuracy(a.T, sizes)
            ),
            "That divides by the number of tasks. Divide by the sum of the sizes.": (
                lambda a, sizes: (a[-1] * sizes).mean()
            ),
            "That is the weighted sum. Divide by the sum of the sizes.": lambda a, n: a[-1] @ n,
        },
    ),
    "backward_transfer": FunctionExercise(
        _bwt,
        [(ACCURACY,)],
        lambda rng: (_matrix(rng),),
        {
            SWAPPED: lambda a: _bwt(a.T),
            "Rows and columns are swapped: earlier tasks lie to the left of the diagonal.": (
                lambda a: np.mean([(a[:i, i] - a[i, i]).mean() for i in range(1, len(a))])
            ),
            "The sign is reversed: forgetting makes BWT negative.": lambda a: -_bwt(a),
            "That is the last stage alone, as some papers have it. Average over the stages.": (
                lambda a: _bwt(a, kind="gem")
            ),
            "Compare a task with its own diagonal entry a[j, j], not with a[i, i].": (
                lambda a: np.mean([(a[i, :i] - a[i, i]).mean() for i in range(1, len(a))])
            ),
            "That includes the task just learned. Earlier tasks are the columns :i.": (
                lambda a: np.mean([(a - a.diagonal())[i, : i + 1].mean() for i in range(1, len(a))])
            ),
            "In one mean over all cells, late stages count more. Average each row first.": (
                lambda a: (a - a.diagonal())[np.tril_indices(len(a), -1)].mean()
            ),
            "Those are the values of the stages. Return their mean.": (
                lambda a: metrics.backward_transfer(a)[1:]
            ),
            "The first stage has no earlier task, so it does not count. Divide by N - 1.": (
                lambda a: _bwt(a) * (len(a) - 1) / len(a)
            ),
            COUNTING: lambda a: np.mean(
                [(a - a.diagonal())[i, :i].sum() / (i - 1) for i in range(2, len(a))]
            ),
        },
        errors={"ZeroDivisionError": COUNTING, "IndexError": COUNTING},
    ),
    "paired_interval": FunctionExercise(
        paired_interval,
        [(np.array([71.0, 82, 93]), np.array([70.0, 80, 90]), 4.3)],
        lambda rng: (*_matrix(rng)[:2], rng.choice([2.78, 3.18])),
        {
            "NumPy's std divides by n. A sample's divides by n - 1: pass ddof=1.": (
                lambda a, b, t: _interval(a - b, t * (a - b).std() / len(a) ** 0.5)
            ),
            "That is the spread of single seeds. Divide by √n for that of their mean.": (
                lambda a, b, t: paired_interval(a, b, t * len(a) ** 0.5)
            ),
            "That ignores the pairing. Subtract seed by seed first, then take the spread.": (
                lambda a, b, t: _interval(
                    a - b, t * ((a.var(ddof=1) + b.var(ddof=1)) / len(a)) ** 0.5
                )
            ),
            "The sign is reversed: subtract second from first.": (
                lambda a, b, t: paired_interval(b, a, t)
            ),
            "That is the mean and the half-width. Return the two ends of the interval.": (
                lambda a, b, t: ((a - b).mean(), paired_interval(a, b, t)[1] - (a - b).mean())
            ),
            "That divides by n. Divide by √n.": lambda a, b, t: paired_interval(
                a, b, t / len(a) ** 0.5
            ),
        },
    ),
    "forgotten": FunctionExercise(
        forgotten,
        [(np.array([[1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 0, 1]], bool), np.array([0, 1, 1, 1]))],
        _draw_forgotten,
        {
            "That includes examples that were never learned.": (
                lambda correct, _: np.flatnonzero(~correct[-1])
            ),
            "A lucky answer at another time is not learning. Look just after its own task.": (
                lambda correct, _: np.flatnonzero(correct.any(axis=0) & ~correct[-1])
            ),
            "That looks after the first task for every example. Look after its own task.": (
                lambda correct, task: forgotten(correct, 0 * task)
            ),
            "correct[task] takes whole rows. Give a column for each row too, as in the hint.": (
                lambda correct, task: np.flatnonzero(correct[task] & ~correct[-1])
            ),
            "Return the positions, not a mask: see np.flatnonzero.": (
                lambda correct, task: np.isin(np.arange(len(task)), forgotten(correct, task))
            ),
        },
        gives_positions=True,
    ),
}
