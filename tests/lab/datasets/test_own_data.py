import json
import shutil

import pytest

import crec_lab
from crec_lab import InputError
from crec_lab.lab.support import limits
from tests.support import QUICK, tiny_annotations, write_refer

CLEAN = (
    'annotation_id,expression,split\n11,left man,train\n13,"café dog, small",val\n1234,dog,test\n'
)
EXPECTED = [("left man", "train", 11), ("café dog, small", "val", 13), ("dog", "test", 1234)]


def load(tmp_path, text, encoding="utf-8", change=lambda instances: None):
    instances, _ = tiny_annotations()
    instances["annotations"][3]["id"] = 1234
    change(instances)
    (tmp_path / "export.json").write_text(json.dumps(instances))
    (tmp_path / "said.csv").write_bytes(text.encode(encoding))
    return crec_lab.load_dataset(tmp_path / "export.json", expressions=tmp_path / "said.csv")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r"), "cp1252"),
        (CLEAN.replace(",", "\t").replace("\t ", ", "), "utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace("; ", ", ").replace('"', ""), "cp1252"),
        ("Our class, week 3,\n,,\n" + CLEAN.replace("\n", ",,\n\n,,,,\n"), "utf-8"),
        (
            CLEAN.replace("annotation_id,expression", " Annotation ID ,EXPRESSION").replace(
                "val", "Validation"
            ),
            "utf-8",
        ),
        (CLEAN.replace("1234", '"1,234"').replace("11", "11.0"), "utf-8"),
        (
            "split,note,expression,annotation_id\ntest,,dog,1234\n"
            'val,x,"café dog,\nsmall",13\ntrain,,left man,11',
            "utf-8",
        ),
    ],
)
def test_the_table_as_spreadsheets_save_it(tmp_path, text, encoding):
    assert [
        (e.text, e.split, e.ref_id) for e in load(tmp_path, text, encoding).examples
    ] == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("annotation_id", "id", "no header with"),
        ("split", "expression", "two columns"),
        ("1234", "1.2E+3", "Line 4 .* '1.2E.3'"),
        ("1234", "99", "1 lines .* line 4, id 99"),
        ("left man", "", "Line 2 .* no expression"),
        ("left man", "man, left", "Line 2 .* more cells"),
        ("left man", "x" * 2001, "over 2000 characters"),
        ('small"', "small", "Check the quotes"),
        ("val", "dev", "Line 3 .* 'dev'"),
        ("val", "", "Line 3 .* no split"),
        ("13", "11", "annotation 11 in both"),
    ],
)
def test_a_bad_table_names_the_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, CLEAN.replace(old, new))


def test_tasks_come_from_supercategories_or_categories(tmp_path):
    def as_a_labelling_tool_exports(instances):
        del instances["categories"][1]["supercategory"]
        instances["annotations"][0]["bbox"] = ["0", "0", "10.0", "20"]
        instances["annotations"][0] |= {"id": "11", "image_id": 1.0}

    assert crec_lab.count_tasks(load(tmp_path, CLEAN)).name.unique().tolist() == [
        "person",
        "animal",
    ]
    dataset = load(tmp_path, CLEAN, change=as_a_labelling_tool_exports)
    assert crec_lab.count_tasks(dataset).name.unique().tolist() == ["person", "dog"]
    assert crec_lab.count_tasks(dataset, "dog+person").expressions.tolist() == [1, 1, 1]
    assert dataset.objects.xywh[0].tolist() == [0, 0, 10, 20]


def test_without_a_split_column_whole_images_are_dealt_out_and_it_trains(scenes, tmp_path):
    source = crec_lab.load_dataset(scenes)
    ids = sorted(
        (a["image_id"], a["category_id"], a["id"])
        for a in json.loads((scenes / "instances.json").read_text())["annotations"]
    )
    lines = [f"{ids[e.region][2]},{e.text}" for e in source.examples]
    (tmp_path / "said.csv").write_text("\n".join(["annotation_id,expression", *lines]))
    benchmark = crec_lab.load_benchmark(
        scenes, expressions=tmp_path / "said.csv", tasks="person,cat+dog+cow", features="pixels"
    )
    examples = benchmark.dataset.examples
    assert {(e.region, e.text) for e in examples} == {(e.region, e.text) for e in source.examples}
    assert len({(e.image, e.split) for e in examples}) == len(source.images)
    assert crec_lab.plot_grounding(crec_lab.run("finetune", benchmark, **QUICK), 0).png()


def test_inputs_past_the_limits_are_refused(tmp_path, monkeypatch):
    instances, refs = tiny_annotations()
    instances["annotations"] += [instances["annotations"][0] | {"id": 100 + n} for n in range(1000)]
    folder = write_refer(tmp_path / "refcoco", instances, refs)
    with pytest.raises(InputError, match="images with over 1000 objects"):
        crec_lab.load_dataset(folder)
    archive = shutil.make_archive(tmp_path / "small", "zip", folder)
    monkeypatch.setattr(limits, "FILE_BYTES", 20_000)
    for path in (folder, archive):
        with pytest.raises(InputError, match="instances.json holds .* the limit"):
            crec_lab.load_dataset(path)
