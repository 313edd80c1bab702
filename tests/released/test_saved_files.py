import json

import pandas as pd
import pytest

import crec_lab
from crec_lab.cli import main
from crec_lab.lab.features.vision_language import VisionLanguageModel
from crec_lab.lab.runs.provenance import own_caveats

ERASING = "erasing(backbone=cm-att-erase)"
FORMAT_AND_COUNT = {"950b083": (1, 7), "ce77c95": (2, 14), "f6b2918": (3, 5), "9327224": (4, 6)}


def test_records_open_whole(home, release):
    runs = crec_lab.load_runs("runs")
    version, count = FORMAT_AND_COUNT[release]
    assert len(runs) == count
    for run in runs:
        record = json.loads((run.folder / "run.json").read_text())
        assert record.pop("format_version") == version
        assert [*run.data["caveats"], *own_caveats(run)] == record["data"].pop("caveats")
        for name, saved in record.items():
            assert_holds(getattr(run, name), saved)


def assert_holds(opened, saved):
    """A migration may add fields, and changes none."""
    if isinstance(saved, dict):
        for key in saved:
            assert_holds(opened[key], saved[key])
    elif isinstance(saved, list):
        for pair in zip(opened, saved, strict=True):
            assert_holds(*pair)
    else:
        assert opened == saved


@pytest.mark.parametrize("release", ["f6b2918"], indirect=True)
def test_a_stage_whose_plain_attribute_was_not_saved_is_refused(home, program):
    [run] = (run for run in crec_lab.load_runs("runs") if run.method == "HeadPerTask")
    assert run.model(2).active == 1
    with pytest.raises(crec_lab.InputError, match="no longer gives the answers"):
        run.model(1)


@pytest.mark.parametrize("release", ["f6b2918"], indirect=True)
@pytest.mark.parametrize("with_images", [True, False])
def test_the_store_of_a_users_function_is_known_again(home, program, with_images):
    stores = sorted(home.glob("cache/features/*"))
    for image in [] if with_images else home.glob("data/*.png"):
        image.unlink()
    benchmark = program.load("data", program.mean_colours)
    [run] = (run for run in crec_lab.load_runs("runs") if run.method == "lexicon")
    table = crec_lab.answers_table(run, benchmark)
    assert table.correct.tolist() == run.checkpoint()["correct"].tolist()
    assert sorted(home.glob("cache/features/*")) == stores


@pytest.mark.parametrize("release", ["9327224"], indirect=True)
def test_a_models_vectors_are_taken_over_after_a_check(home, program, monkeypatch):
    pytest.importorskip("transformers")
    [file], encoded = home.glob("cache/features/texts-*/0.npy"), []

    def encode(self, texts, original=VisionLanguageModel.text_vectors):
        encoded.extend(texts)
        return original(self, texts)

    monkeypatch.setattr(VisionLanguageModel, "text_vectors", encode)
    stores = set(home.glob("cache/features/*/low.npy"))
    benchmark = program.load("data", "hf:owl", image_size=32)
    assert benchmark.objects.features.low.filename in stores and len(encoded) == 1
    assert {copy.read_bytes() for copy in home.glob("cache/features/texts-*/0.npy")} == {
        file.read_bytes()
    }


@pytest.mark.parametrize("release", ["9327224"], indirect=True)
def test_labels_and_caveats_become_facts(home):
    runs = {run.name: run for run in crec_lab.load_runs("runs")}
    assert runs["er"].shown == {"capacity": 5} and list(runs["NeverMoves"].caveats) == [
        "stood_still"
    ]
    assert [name for name, run in runs.items() if run.code["has_own_code"]] == [
        "KeepsTheFirst",
        "NeverMoves",
    ]


@pytest.mark.parametrize("with_images", [True, False])
def test_the_feature_store_is_used_as_it_is(home, program, with_images):
    before = {file: file.read_bytes() for file in home.glob("cache/features/*/*.npy")}
    for image in [] if with_images else home.glob("data/*.png"):
        image.unlink()
    assert program.load("data").objects.features.low.filename in before
    assert before == {file: file.read_bytes() for file in home.glob("cache/features/*/*.npy")}


def test_the_report_has_every_run(home):
    main(["report", "runs"])
    table, runs = pd.read_csv("runs/report/runs.csv"), crec_lab.load_runs("runs")
    assert dict(zip(table.method, table.LA, strict=True)) == pytest.approx(
        {run.method: run.metrics()["LA"] for run in runs}, abs=0.001
    )


@pytest.mark.parametrize(
    ("release", "name", "method", "control", "views"),
    [
        ("950b083", "forgetting", "dmm", "quantity", [1, "LA", "BWT", "matrix"]),
        ("950b083", "grounding", "EveryHook(per_task=3)", "view", ["Task by task", "Why"]),
        ("950b083", "buffer", "dmm", "rule", ["m-em", "n-em", "random", "high"]),
        ("950b083", "buffer", "gdumb", "view", ["stored", "quotas", "coverage"]),
        ("950b083", "importance", ERASING, "view", ["movement", "layers", "module weights"]),
        ("ce77c95", "forgetting", "lwf", "quantity", ["matrix", "errors"]),
        ("ce77c95", "grounding", "lexicon", "view", ["Task by task", "Why"]),
        ("ce77c95", "buffer", "der++", "view", ["stored", "quotas"]),
        ("ce77c95", "importance", "si", "view", ["movement", "layers", "module weights"]),
    ],
    indirect=["release"],
)
def test_each_explorer_shows_them(home, program, name, method, control, views):
    explorer = getattr(crec_lab, f"explore_{name}")(crec_lab.load_runs("runs"))
    explorer.controls["method"].value = method
    if name == "grounding":
        explorer.controls["where"].value = "any example"
        explorer.controls["expression"].value = "red ball"
    for view in views:
        explorer.controls[control].value = view
        assert explorer.figure is not None, explorer.caption.value


def test_they_stand_in_one_table_with_todays_runs(home, program):
    benchmark = program.load("data")
    new = crec_lab.run("mas", benchmark, width=4, epochs=1)
    runs = [run for run in crec_lab.load_runs("runs") if run.data["source"]["features"] == "pixels"]
    runs.append(new)
    assert len(crec_lab.summary_table(runs)) == len(runs)
    assert crec_lab.explore_grounding(runs).figure is not None
    assert crec_lab.explore_tasks(crec_lab.load_benchmark(**runs[0].data["source"])).figure


@pytest.mark.parametrize("release", ["950b083"], indirect=True)
def test_the_scores_of_a_buffer_without_a_rule_can_still_be_drawn(home):
    [run] = (run for run in crec_lab.load_runs("runs") if run.method == "gdumb")
    assert crec_lab.plot_buffer(run, "scores").axes[0].get_xlabel() == "Selection score"


@pytest.mark.parametrize("release", ["ce77c95"], indirect=True)
def test_each_methods_memory_is_there(home):
    kept = {run.method: run.checkpoint()["method"] for run in crec_lab.load_runs("runs")}
    assert kept["lexicon"]["sums"][0][-1, -1] == 48  # the training examples
    assert "subject.fuse.weight" in kept["lwf"]["teacher"]["copy of the model"]
    assert kept["si"]["importance"].shape == kept["si"]["anchor"].shape
    assert list(kept["der++"]["scores"]) == kept["der++"]["buffer"]
    assert kept["Distilled(pull=2)"]["sizes"].maxlen == 1
