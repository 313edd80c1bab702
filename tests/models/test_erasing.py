import pytest
import torch

from crec_lab.batching.batch import Regions
from crec_lab.data.vocabulary import UNKNOWN
from crec_lab.models.backbone import ModuleScore, Output
from crec_lab.models.cm_att_erase import model as cm_att_erase
from crec_lab.models.cm_att_erase.erasing import erase_from_regions, erase_word, with_erased_pairs

N = 2000
cm_att_erase_only = pytest.mark.parametrize("backbone", ["cm-att-erase"])


def attention(weights, cells=(24,), location_slot=0, words=None):
    def peak(size, at):
        return torch.zeros(N, size).index_fill(1, torch.tensor(at), 1)

    modules = [
        ModuleScore(None, a) for a in (peak(49, cells), peak(6, [location_slot]), peak(5, [3]))
    ]
    return Output(None, modules, torch.tensor(weights).expand(N, 3), words, None)


def erased(output):
    """For each part of the regions that lost anything: how often each slot did."""
    torch.manual_seed(0)
    shapes = [(49, 2), (49, 3), (5,), (5, 5), (5, 5), (5, 3), (5,)]
    regions = erase_from_regions(Regions(*(torch.ones(N, *shape) for shape in shapes)), output)
    gone = {
        name: (part == 0).all(dim=-1).float().mean(0) for name, part in regions._asdict().items()
    }
    return {name: share for name, share in gone.items() if share.any()}


def test_a_word_is_erased_in_proportion_to_its_weighted_attention():
    torch.manual_seed(0)
    output = attention([0.7, 0.3, 0.0], words=torch.eye(4)[:3].expand(N, 3, 4))
    tokens = erase_word(torch.tensor([5, 6, 7, 0]).expand(N, 4), output)
    assert (tokens == UNKNOWN).float().mean(0) == pytest.approx([0.7, 0.3, 0, 0], abs=0.03)
    short = torch.tensor([5, 6, 0, 0]).expand(N, 4)
    assert torch.equal(erase_word(short, output), short)


def test_the_subject_loses_a_two_by_two_window_on_its_favourite_cell():
    gone = erased(attention([1.0, 0.0, 0.0]))
    assert gone.keys() == {"low", "high"} and torch.equal(gone["low"], gone["high"])
    assert gone["low"][24] == 1 and gone["low"].sum() == pytest.approx(4)
    assert gone["low"].view(7, 7)[2:5, 2:5].sum() == pytest.approx(4)


def test_location_and_relation_lose_their_favourite_slot():
    assert erased(attention([0.0, 1.0, 0.0])) == {"location": 1}
    [(name, share)] = erased(attention([0.0, 1.0, 0.0], location_slot=2)).items()
    assert (name, share.tolist()) == ("peer_offsets", [0, 1, 0, 0, 0])
    gone = {name: share.tolist() for name, share in erased(attention([0.0, 0.0, 1.0])).items()}
    assert gone == dict.fromkeys(["context_offsets", "context_features"], [0, 0, 0, 1, 0])


def test_the_module_is_drawn_by_its_weight():
    gone = erased(attention([0.5, 0.3, 0.2]))
    shares = [gone["low"][24], gone["location"], gone["context_offsets"][3]]
    assert shares == pytest.approx([0.5, 0.3, 0.2], abs=0.04)


@cm_att_erase_only
def test_the_seven_blocks_pair_the_right_rows(model_and_loader):
    model, loader = model_and_loader
    batch = loader.load(range(10))
    more = with_erased_pairs(batch, batch.positives(), model(batch.positives()))
    o, e = more.pairs.region.view(7, 10), more.pairs.expression.view(7, 10)
    assert torch.equal(o[[3, 4, 5]], o[[0, 1, 6]]) and torch.equal(e[[3, 5, 6]], e[[4, 0, 2]])
    assert o[5].min() >= len(batch.regions.low) and e[3].min() >= len(batch.tokens)
    assert ((more.tokens[e[3]] != more.tokens[e[0]]).sum(dim=1) <= 1).all()
    kept = more.regions.location[o[5]].any(dim=1)
    assert torch.equal(more.regions.location[o[5]][kept], more.regions.location[o[0]][kept])


@cm_att_erase_only
@pytest.mark.parametrize(
    ("training", "progress", "erases"),
    [(True, 0.3, False), (True, 1 / 3, True), (False, 0.9, False)],
)
def test_erasing_acts_only_in_training_after_a_third_of_the_task(
    model_and_loader, monkeypatch, training, progress, erases
):
    model, loader = model_and_loader
    calls = []
    monkeypatch.setattr(
        cm_att_erase, "with_erased_pairs", lambda *a: calls.append(a) or with_erased_pairs(*a)
    )
    model.train(training).task_progress = progress
    model.loss(loader.load(range(10)))
    assert bool(calls) == erases
