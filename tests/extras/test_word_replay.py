import random
from collections import Counter

import torch

import crec_lab
from crec_lab.data.vocabulary import PAD
from crec_lab.extras.dmm_plus import cover
from crec_lab.extras.word_replay import add_words, with_drawn_phrases, word_replay_loss
from tests.support import QUICK


def test_cover_takes_every_group_first_and_then_goes_by_square_roots():
    assert sorted(cover("aaaaaabbbc", [0] * 6 + [1] * 3 + [2], [16, 4, 1], 7)) == list("aaaabbc")
    for seed in range(30):
        rng = random.Random(seed)
        groups, capacity = rng.choices(range(8), k=40), rng.randint(1, 50)
        kept = cover(range(40), groups, [groups.count(g) for g in range(8)], capacity)
        assert len(set(kept)) == min(40, capacity)
        assert len({groups[id] for id in kept}) == min(len(set(groups)), capacity)


def test_babble_uses_each_categorys_own_words(benchmark, model_and_loader):
    model, loader = model_and_loader
    examples, ids = benchmark.dataset.examples, list(range(60))
    batch = loader.load(ids)
    counts = torch.zeros(len(benchmark.dataset.categories), len(benchmark.vocabulary))
    add_words(counts, [batch], examples)
    said = Counter(
        (examples[id].category, word) for id in ids for word in examples[id].text.split()
    )
    found = {(c, benchmark.vocabulary.words[w]): counts[c, w] for c, w in counts.nonzero().tolist()}
    assert found == said

    categories = torch.tensor([examples[id].category for id in ids])
    babbled, is_negative = with_drawn_phrases(batch, categories, counts)
    category_of = dict(zip(batch.pairs.region[:60].tolist(), categories.tolist(), strict=True))
    regions = babbled.pairs.region.view(len(babbled.tokens), -1).tolist()
    for words, (own, *negatives), flags in zip(babbled.tokens, regions, is_negative, strict=True):
        assert words[0] != PAD and counts[category_of[own], words[words != PAD]].all()
        assert flags.tolist() == [category_of[rival] != category_of[own] for rival in negatives]

    statistics = [buffer.clone() for buffer in model.buffers()]
    word_replay_loss(model, batch, examples, counts).backward()
    assert all(map(torch.equal, statistics, model.buffers()))
    assert model.subject.fuse.weight.grad.any()
    assert all(parameter.grad is None for parameter in model.location.parameters())


def test_step_back_and_word_speed_do_what_they_say(benchmark):
    two = crec_lab.load_benchmark(**benchmark.source | {"tasks": "person, animal"})
    one_step = QUICK | {"epochs": 1, "batch_size": 1000}

    def change(**options):
        run = crec_lab.run("dmm++", two, **one_step, **options)
        before, after = (run.checkpoint(stage)["model"] for stage in (1, 2))
        return {name: after[name] - before[name] for name in before if "num_batches" not in name}

    plain, full = change(step_back=0, word_speed=1), change(step_back=0.25, word_speed=4)
    assert plain["language.embedding.weight"].any()
    for name in plain:
        factor = 0.75 * (4 if name == "language.embedding.weight" else 1)
        torch.testing.assert_close(full[name], factor * plain[name], atol=1e-4, rtol=1e-3)
