"""Files that an earlier release saved. Never regenerate these; add a folder for a new format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import crec_lab
from crec_lab import InputError
from crec_lab.evaluation import predict
from crec_lab.lab.features.store import open_store
from crec_lab.lab.runs import checkpoints
from tests.released import program_950b083 as program
from tests.support import assert_identical

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1"


@pytest.fixture
def copied_run(tmp_path):
    return shutil.copytree(FORMAT_1 / "run", tmp_path / "run")


def test_a_format_1_run_opens_and_its_model_answers_as_it_did(scenes):
    [run] = crec_lab.load_runs(FORMAT_1)
    benchmark = crec_lab.load_benchmark(**run.data["source"] | {"data": scenes})
    assert benchmark.fingerprint == run.data["fingerprint"], "the scenes or the vocabulary changed"
    saved = run.checkpoint()
    answers = predict(run.model(), benchmark, saved["ids"])
    assert (answers.choice == saved["choice"]).mean() > 0.98  # rounding may turn a near tie
    assert run.metrics()["LA"] == pytest.approx(100 * saved["correct"].mean())
    assert len(saved["method"]["buffer"]) == run.options["capacity"]


def test_a_format_2_run_opens_and_its_model_answers_as_it_did():
    [run] = crec_lab.load_runs(FORMAT_1.with_name("format-2"))
    benchmark, saved = (
        program.load(FORMAT_1.with_name("release-950b083") / "data"),
        run.checkpoint(),
    )
    answers = predict(run.model(), benchmark, saved["ids"])
    assert answers.choice.tolist() == saved["choice"].tolist()
    assert (run.settings["optimizer"], run.code["method"]) == ("sgd", "crec_lab.methods.er:ER")


def test_a_format_2_checkpoint_opens_with_its_sparse_sums():
    [run] = crec_lab.load_runs(FORMAT_1.with_name("checkpoint-format-2"))
    data, saved = FORMAT_1.with_name("release-950b083") / "data", run.checkpoint()
    benchmark = crec_lab.load_benchmark(
        data / "coco.json", expressions=data / "said.csv", features="labels", min_word_count=1
    )
    answers = predict(run.model(), benchmark, saved["ids"])
    assert answers.choice.tolist() == saved["choice"].tolist()
    pairs_of_words, _, _ = saved["method"]["sums"]
    assert pairs_of_words.is_sparse
    assert pairs_of_words[-1, -1] == sum(len(task.ids["train"]) for task in benchmark.tasks)


def test_a_format_3_online_run_opens_with_the_weights_that_it_saved_once():
    [run] = crec_lab.load_runs(FORMAT_1.with_name("format-3"))
    benchmark, saved = (
        program.load(FORMAT_1.with_name("release-950b083") / "data"),
        run.checkpoint(),
    )
    assert (run.folder / "stage-2.safetensors").stat().st_size < 100_000
    assert saved["method"]["frozen"].equal(torch.arange(25_000.0))
    assert predict(run.model(), benchmark, saved["ids"]).choice.tolist() == saved["choice"].tolist()
    assert run.online and run.history[-1]["mix"] == [0, 1]


def test_a_format_1_store_opens():
    """It holds the tiny annotations' boxes on a red image and a white one."""
    features = open_store(FORMAT_1 / "features")
    assert [array.shape for array in features] == [(4, 1, 12), (4, 1, 36), (4, 36), (2, 1, 12)]
    assert features.low[:, 0, :3].tolist() == [[0, 1, 1]] * 3 + [[0, 0, 0]]


def test_a_tensor_is_saved_once_in_a_chain_of_checkpoints(tmp_path):
    kept = []
    for stage in range(6):
        kept.append(torch.full((10_000,), float(stage)))
        before = tmp_path / str(stage - 1) if stage else None
        checkpoints.save_checkpoint(tmp_path / str(stage), {"kept": kept, "last": kept[-1]}, before)
        assert 40_000 < (tmp_path / str(stage)).stat().st_size < 41_500
    opened = checkpoints.load_checkpoint(tmp_path / "5")
    assert_identical(opened["kept"], kept)
    assert opened["last"] is opened["kept"][-1]
    (tmp_path / "2").unlink()
    with pytest.raises(InputError, match="2 is missing"):
        checkpoints.load_checkpoint(tmp_path / "5")


@pytest.mark.parametrize(("swapped", "opened"), [(0, 2), (2, 2)])
def test_another_runs_stage_is_refused(tiny, tmp_path, swapped, opened):
    run, other = crec_lab.compare(["frozen"], tiny, seeds=[0, 1], workers=1, folder=tmp_path)
    shutil.copy(other.folder / f"stage-{swapped}.safetensors", run.folder)
    with pytest.raises(InputError, match="safetensors is not the file that"):
        run.checkpoint(opened)


def test_empty_arrays_and_columns_are_saved(tmp_path):
    content = {"kept": [np.array([], dtype=int), torch.ones(1, 4)[:, 0], torch.zeros(0, 3)]}
    for name, before in (("a", None), ("b", tmp_path / "a")):
        checkpoints.save_checkpoint(tmp_path / name, content, before)
    assert_identical(checkpoints.load_checkpoint(tmp_path / "b"), content)


def test_equal_tensors_come_back_apart(tmp_path):
    for name, before in (("a", None), ("b", tmp_path / "a")):
        checkpoints.save_checkpoint(tmp_path / name, {"x": [torch.ones(2), torch.ones(2)]}, before)
    first, second = checkpoints.load_checkpoint(tmp_path / "b")["x"]
    first += 1
    assert second.tolist() == [1, 1]


def test_newer_formats_are_refused_by_name(copied_run, monkeypatch):
    [run] = crec_lab.load_runs(copied_run)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT_VERSION", 7)
        checkpoints.save_checkpoint(copied_run / "stage-1.safetensors", {})
    with pytest.raises(InputError, match="format version 7"):
        run.model(1)
    record = copied_run / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 8}))
    with pytest.raises(InputError, match="format version 8"):
        crec_lab.load_runs(copied_run)


@pytest.mark.parametrize("name", ["run.json", "stage-1.safetensors"])
def test_a_damaged_file_is_named(copied_run, name):
    (copied_run / name).write_bytes((copied_run / name).read_bytes()[:-40])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        crec_lab.load_runs(copied_run)[0].model(1)


def test_containers_come_back_as_they_were(tmp_path):
    weights = torch.arange(6.0).view(2, 3)
    content = {"a": {1: (None, "x"), (2, 3): {4}}, "b": [weights, weights.T, weights.numpy(), 0.1]}
    checkpoints.save_checkpoint(tmp_path / "file", content)
    assert_identical(checkpoints.load_checkpoint(tmp_path / "file"), content)
