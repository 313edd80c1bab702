import random

import pytest
import torch

from crec_lab import MEM, NEM
from crec_lab.buffer import assess, quotas, rank, trim

ASSESSED = {
    "id": torch.tensor([10, 11, 12, 13]),
    "loss": torch.tensor([0.0, 0.0, 0.2, 0.3]),
    "subject_weight": torch.tensor([0.2, 0.7, 0.9, 0.1]),
    "random_rank": torch.tensor([2, 3, 1, 0]),
}


def test_quotas_by_hand():
    assert quotas([60357, 16748, 16087], 120) == [78, 21, 21]  # 77.7, 21.6 and 20.7
    assert quotas([1, 1, 1], 10, available=[2, 50, 50]) == [2, 4, 4]
    assert quotas([3, 4], 120) == [3, 4]


@pytest.mark.parametrize("seed", range(30))
def test_quotas_sum_to_the_capacity_and_stay_within_one_of_the_exact_share(seed):
    rng = random.Random(seed)
    sizes, capacity = [rng.randint(1, 500) for _ in range(rng.randint(1, 10))], rng.randint(1, 200)
    given, total = quotas(sizes, capacity), min(capacity, sum(sizes))
    assert sum(given) == total
    assert all(abs(k - total * size / sum(sizes)) < 1 for k, size in zip(given, sizes, strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_the_buffer_stays_full_and_old_tasks_only_lose_their_tail(seed):
    rng, kept, sizes = random.Random(seed), [], []
    for _ in range(8):
        sizes.append(rng.choice([1, 2, rng.randint(1, 90)]))
        kept = trim([*kept, list(range(sizes[-1]))], sizes, 20)
        assert sum(map(len, kept)) == min(20, sum(sizes))
        assert all(ranking == list(range(len(ranking))) for ranking in kept)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (NEM(), [10, 11, 12, 13]),  # by loss; the tie goes by the random rank
        (MEM(), [10, 11, 13, 12]),  # by 0, 0, 0.18 and 0.03; likewise
        (MEM(ties="weight"), [11, 10, 13, 12]),  # the tie goes to the larger w_sub
        (MEM(selection="high"), [12, 13, 10, 11]),
        (MEM(selection="random"), [13, 12, 10, 11]),
    ],
)
def test_rankings_by_hand(method, expected):
    assert method.ranking(ASSESSED | {"score": method.score(ASSESSED)}) == expected


def test_each_example_is_assessed_by_its_own_loss_and_its_own_words(benchmark, model_and_loader):
    model, loader = model_and_loader
    ids = benchmark.tasks[1].ids["train"]
    batches = [loader.load(ids[12:5:-1]), loader.load(ids[:5])]
    assessed, expected = assess(model, batches), []
    for batch in batches:
        for position, id in enumerate(batch.ids.tolist()):
            right, *wrong = model.eval()(batch).score[position :: len(batch.ids)].tolist()
            alone = model(loader.candidate_batch([id])[0]).module_weights[0, 0].item()
            expected.append((id, sum(max(0, 0.2 + score - right) for score in wrong), alone))
    found = torch.stack([assessed[name] for name in ("id", "loss", "subject_weight")], dim=1)
    torch.testing.assert_close(found, torch.tensor(expected))


def test_a_random_ranking_heeds_neither_scores_nor_ties():
    torch.manual_seed(0)
    firsts = [rank(torch.arange(4.0), torch.arange(4), "random")[0] for _ in range(400)]
    assert torch.stack(firsts).bincount().tolist() == pytest.approx([100] * 4, abs=30)
