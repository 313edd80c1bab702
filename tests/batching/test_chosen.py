"""The words as they were written, and negatives that a method chooses."""

import pytest
import torch

import crec_lab
from crec_lab import InputError
from crec_lab.data.vocabulary import PAD
from crec_lab.extras.word_replay import add_words, word_replay_loss


def assert_texts_match_tokens(batch, benchmark):
    _, tokens = batch.per_pair()
    expected = torch.from_numpy(benchmark.vocabulary.encode(batch.texts()))
    assert tokens.equal(expected[:, : tokens.shape[1]])
    assert (expected[:, tokens.shape[1] :] == PAD).all()


def test_each_pair_has_its_text(model_and_loader, benchmark):
    _, loader = model_and_loader
    ids = benchmark.tasks[1].ids["train"][:20]
    batch = loader.load(ids[:14], ids[14:])
    assert batch.texts()[:40] == 2 * [benchmark.dataset.examples[id].text for id in ids]
    alone, everyone = loader.load(ids[:1]), loader.load(ids, all_candidates=True)
    for each in (batch, batch.positives(), batch.one_example(3), everyone, alone):
        assert_texts_match_tokens(each, benchmark)
    assert alone.texts()[2] == ""  # there is no other ref's expression


def test_drawn_phrases_have_texts_too(model_and_loader, benchmark):
    model, loader = model_and_loader
    examples, seen = benchmark.dataset.examples, []
    batch = loader.load(benchmark.tasks[1].ids["train"][:20])
    model.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    counts = torch.zeros(len(benchmark.dataset.categories), model.shapes.words)
    add_words(counts, [batch], examples)
    word_replay_loss(model, batch, examples, counts)
    assert_texts_match_tokens(seen[0], benchmark)


def test_the_targets_place_is_its_column(model_and_loader, benchmark):
    _, loader = model_and_loader
    ids = benchmark.tasks[0].ids["train"][::3]
    everyone = loader.load(ids, all_candidates=True)
    areas, _ = everyone.by_example(everyone.per_pair()[0].location[:, 4])
    own = loader.load(ids).positives().regions.location[:, 4]
    assert areas[range(len(ids)), everyone.target_place].equal(own)
    assert everyone.target_place.equal(loader.load(ids).target_place)
    assert (loader.candidate_batch(ids)[0].target_place == -1).all()


def test_chosen_negatives_replace_the_drawn_but_the_right_answer_never_does(
    model_and_loader, benchmark
):
    _, loader = model_and_loader
    ids, strangers = benchmark.tasks[0].ids["train"][:12], benchmark.tasks[1].ids["train"][:11]
    everyone, drawn = loader.load(ids, all_candidates=True), loader.load(ids, seed=1)
    areas, mask = everyone.by_example(everyone.per_pair()[0].location[:, 4])
    places = (everyone.target_place + 1) % mask.sum(dim=1)
    places[0] = everyone.target_place[0]
    batch = loader.load(ids, seed=1, wrong_regions=places, wrong_expressions=[ids[0], *strangers])
    got, usual = (each.per_pair()[0].location[12:24, 4] for each in (batch, drawn))
    assert got[1:].equal(areas[range(12), places][1:]) and got[0] == usual[0]
    assert batch.texts()[24:] == [drawn.texts()[24], *(benchmark.texts[id] for id in strangers)]
    assert batch.ids.tolist() == ids and loader.was_read[strangers].all()
    assert_texts_match_tokens(batch, benchmark)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"wrong_regions": [0]}, "a place for each of the 2"),
        ({"wrong_regions": [0, 99]}, "a place for each"),
        ({"wrong_regions": [0, -1]}, "a place for each"),
        ({"wrong_regions": torch.zeros(2)}, "a place for each"),
        ({"wrong_expressions": [5]}, "an id for each of the 2"),
        ({"wrong_expressions": ["left", "right"]}, "list of ids"),
        ({"wrong_regions": [0, 0], "all_candidates": True}, "no negatives to choose"),
    ],
)
def test_bad_negatives_are_refused(benchmark, chosen, message):
    with pytest.raises(InputError, match=message):
        crec_lab.Loader(benchmark, crec_lab.new_model(benchmark)).load([0, 1], **chosen)
