"""Capitals, rare words, testA and testB reach a user's backbone and the table of answers."""

import numpy as np
import PIL.Image
import pytest
import torch
from torch import nn

import crec_lab
from crec_lab import InputError
from crec_lab.data.boxes import iou
from crec_lab.lab.datasets.subset import write_subset
from tests.support import QUICK, assert_identical, assert_survives_interruptions, pets, write_refer

SPLITS = ["train", "train", "train", "train", "val", "testA", "testB"]
HEARD = []


def write(folder, raw="The {}, Zorblat's!"):
    instances = pets()
    refs = [
        {
            "ref_id": item["id"],
            "ann_id": item["id"],
            "image_id": item["image_id"],
            "split": SPLITS[item["image_id"] // 2],
            "sentences": [{"sent_id": item["id"], "sent": side, "raw": raw.format(side)}],
        }
        for item in instances["annotations"]
        for side in [("left", "right")[item["id"] % 2]]
    ]
    return crec_lab.load_benchmark(write_refer(folder, instances, refs), tasks="dog, cat")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return write(tmp_path_factory.mktemp("written") / "pets")


class Listens(crec_lab.MAttNet):
    def forward(self, batch):
        HEARD.append((self.training, set(batch.texts())))
        return super().forward(batch)


def test_a_backbone_hears_the_words_as_written_everywhere(written):
    run = crec_lab.run("dmm", written, backbone=Listens, **QUICK)
    for training in (True, False):
        heard = set().union(*(texts for mode, texts in HEARD if mode == training)) - {""}
        assert heard == {"The left, Zorblat's!", "The right, Zorblat's!"}
    typed = "The LEFT one, " + "very " * 12 + "fluffy"
    crec_lab.plot_reasons(run, 0, typed)
    assert HEARD[-1] == (False, {typed})
    crec_lab.ground(run, PIL.Image.new("RGB", (96, 64)), "A Dog?", [(1, 1, 30, 30, "dog")])
    assert HEARD[-1] == (False, {"A Dog?"})


def test_other_written_words_are_another_run_of_the_same_data(written, tmp_path):
    other = write(tmp_path / "pets", raw="{}?")
    first, second = (crec_lab.run("finetune", data, **QUICK) for data in (written, other))
    assert first.folder != second.folder and first.data["content"] == second.data["content"]


def test_a_subset_keeps_the_written_words_and_the_parts_of_test(written, tmp_path):
    write_subset(written.dataset, [10, 12], tmp_path / "pets", "unc")
    subset = crec_lab.load_dataset(tmp_path / "pets")
    assert sorted(subset.test_parts.values()) == ["testA", "testA", "testB", "testB"]
    assert subset.as_written[subset.examples[0]] == "The left, Zorblat's!"


def test_the_answers_name_the_image_the_box_and_the_part_of_test(written):
    table = crec_lab.answers_table(crec_lab.run("finetune", written, **QUICK))
    assert table.groupby("split").image_id.agg(set).to_dict() == {
        "testA": {10, 11},
        "testB": {12, 13},
    }
    row = table.set_index("sentence_id").loc[23]
    assert (row.task, row.expression, row.target_category) == (
        "cat",
        "The right, Zorblat's!",
        "cat",
    )
    assert [row.target_x, row.target_y, row.target_width, row.target_height] == [60, 19, 30, 20]
    assert row.target_score == row.scores[1] and len(row.scores) == 2


def test_the_answers_are_those_behind_the_runs_accuracy(runs, benchmark):
    run = runs[2]
    table = crec_lab.answers_table(run, stage=1)
    by_task = 100 * table.groupby("task", sort=False).correct.mean()
    assert by_task.tolist() == pytest.approx(run.accuracy[1])
    assert table.equals(crec_lab.answers_table(run.model(1), benchmark, split="test"))
    assert table.correct.equals(table.picked_score == table.target_score)
    sides = ("x", "y", "width", "height")
    target, picked = (table[[f"{box}_{s}" for s in sides]] for box in ("target", "picked"))
    assert table.iou.tolist() == iou(target, picked).tolist()
    assert table.correct.equals(table.iou > 0.999)
    assert np.array_equal(picked, benchmark.objects.boxes.xywh[run.checkpoint(1)["choice"]])
    for wrong in ([run], run.model()):
        with pytest.raises(InputError, match="Give one run, or a model and its benchmark"):
            crec_lab.answers_table(wrong)


def test_a_modules_whole_state_can_be_put_back(runs):
    then, model, final = runs[2].model(1), runs[2].model(), runs[2].model().state_dict()
    state = crec_lab.module_state(then, "subject")
    assert any(name.endswith("running_var") for name in state)
    model.load_state_dict(state, strict=False)
    assert_identical(model.subject.state_dict(), then.subject.state_dict())
    assert_identical(dict(model.state_dict()), dict(final) | state)
    for module in ("location", "relation", "language"):
        model.load_state_dict(crec_lab.module_state(then, module), strict=False)
    assert_identical(model.state_dict(), then.state_dict())
    then.load_state_dict(final)
    assert_identical(state, crec_lab.module_state(model, "subject"))  # it was a copy
    with pytest.raises(InputError, match="no layers under an attribute named subject"):
        crec_lab.module_state(crec_lab.Backbone(model.shapes, model.settings), "subject")


class WithEncoder(crec_lab.MAttNet):
    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.encoder = nn.Linear(500, 1000).requires_grad_(False)  # 2 MB


def test_frozen_weights_are_saved_once(tiny, tmp_path):
    options = QUICK | {"backbone": WithEncoder, "batch_size": 4}
    run = assert_survives_interruptions("lwf", tiny, tmp_path, **options)  # a teacher has them too
    sizes = [(run.folder / f"stage-{stage}.safetensors").stat().st_size for stage in range(3)]
    assert sizes[0] > 2e6 and max(sizes[1:]) < 2e5
    assert torch.equal(run.model().encoder.weight, run.model(0).encoder.weight)
    (run.folder / "stage-0.safetensors").unlink()
    with pytest.raises(InputError, match="stage-0.safetensors"):
        run.model()
