import re

import numpy as np
import pytest

import crec_lab
from crec_lab.cli import main
from crec_lab.lab.datasets.scenarios.grammar import translate
from crec_lab.lab.datasets.scenes.icons import CATEGORIES, COLOURS
from crec_lab.lab.support.digests import benchmark_digest
from tests.support import QUICK, tiny_annotations, write_refer


@pytest.fixture(scope="module", params=["languages", "clues"])
def stream(request, benchmark):
    return crec_lab.load_benchmark(**benchmark.source | {"tasks": request.param})


@pytest.mark.parametrize(
    ("noun", "english", "german", "spanish"),
    [
        ("dog", "left dog", "der linke Hund", "el perro de la izquierda"),
        ("cow", "the red cow", "die rote Kuh", "la vaca roja"),
        ("glasses", "blue glasses", "die blaue Brille", "las gafas azules"),
        ("bed", "smallest bed", "das kleinste Bett", "la cama más pequeña"),
        (
            "car",
            "car just above the carrot",
            "das Auto direkt über der Karotte",
            "el coche justo encima de la zanahoria",
        ),
        (
            "cup",
            "the cup just left of the traffic light",
            "die Tasse direkt links neben der Ampel",
            "la taza justo a la izquierda del semáforo",
        ),
        (
            "cat",
            "cat just below the person",
            "die Katze direkt unter dem Menschen",
            "el gato justo debajo de la persona",
        ),
    ],
)
def test_translations_agree_in_gender_and_case(noun, english, german, spanish):
    said = [translate(english, noun, language) for language in ("English", "German", "Spanish")]
    assert said == [english, german, spanish]


def test_no_two_kinds_or_colours_share_a_translation():
    texts = [(f"{colour} {noun}", noun) for noun in CATEGORIES for colour in COLOURS]
    for language in ("German", "Spanish"):
        assert len({translate(*text, language) for text in texts}) == len(texts)


def test_a_stream_parts_the_same_examples_and_keeps_their_features(stream, benchmark):
    ids = sorted(id for task in stream.tasks for part in task.ids.values() for id in part)
    assert ids == list(range(len(benchmark.dataset.examples)))
    assert np.array_equal(stream.targets, benchmark.targets)
    assert stream.objects.features.low.filename == benchmark.objects.features.low.filename
    assert benchmark_digest(crec_lab.load_benchmark(**stream.source)) == benchmark_digest(stream)


def test_each_task_has_its_own_words(stream):
    signs = {
        "English": "^(?!(der|die|das|el|la|las) )",
        "German": "^(der|die|das) ",
        "Spanish": "^(el|la|las) ",
        "position": "^(?!.* just ).*(left|right|top|bottom|highest|lowest)",
        "colour": "|".join(COLOURS),
        "size": "biggest|largest|smallest",
        "relation": " just ",
    }
    for task in stream.tasks:
        assert all(
            re.search(signs[task.name], stream.dataset.examples[id].text)
            for id in task.ids["train"]
        )
    assert max(len(e.text.split()) for e in stream.dataset.examples) <= stream.vocabulary.max_tokens


def test_a_stream_works_in_the_commands_and_explorers(stream, scenes, tmp_path, capsys):
    tasks, last = stream.source["tasks"], stream.tasks[-1]
    main(["splits", "--data", str(scenes), "--tasks", tasks])
    assert re.search(rf"{last.name} +{len(last.ids['train'])} ", capsys.readouterr().out)
    runs = crec_lab.compare(["dmm"], stream, folder=tmp_path, importance_samples=4, **QUICK)
    main(["report", str(tmp_path)])
    assert f"scenes, {len(stream.tasks)} {tasks}" in (tmp_path / "report/report.md").read_text()
    for name in ("forgetting", "grounding", "buffer", "importance"):
        assert getattr(crec_lab, f"explore_{name}")(runs).figure
    explorer = crec_lab.explore_tasks(stream)
    explorer.controls["view"].value, explorer.controls["task"].value = "Images", len(stream.tasks)
    assert last.name in explorer.caption.value


def test_other_data_is_told_that_it_has_no_streams_unless_a_category_has_the_name(tmp_path):
    instances, refs = tiny_annotations()
    with pytest.raises(crec_lab.InputError, match="need the built-in scenes"):
        crec_lab.count_tasks(
            crec_lab.load_dataset(write_refer(tmp_path, instances, refs)), "languages"
        )
    instances["categories"][0]["supercategory"] = "clues"
    own = crec_lab.load_dataset(write_refer(tmp_path, instances, refs))
    assert crec_lab.count_tasks(own, "clues").expressions.tolist() == [2, 0, 1]
