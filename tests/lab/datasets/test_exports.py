"""Exports as labelling tools lay them out."""

import csv
import json
import shutil

import PIL.Image
import pytest

import crec_lab
from crec_lab import InputError
from crec_lab.cli import main
from crec_lab.lab.datasets.photos import open_photo
from tests.support import pets, tiny_annotations, write_pets, write_refer

PARENT = {"id": 0, "name": "pets", "supercategory": "none"}
# The JSON file, the images' folder, and what stands before a name in the JSON.
LAYOUTS = {
    "roboflow": [(f"{s}/_annotations.coco.json", s, "") for s in ("train", "valid", "test")],
    "cvat": [("annotations/instances_default.json", "images/default", "")],
    "cvat with subsets": [
        (f"annotations/instances_{s}.json", f"images/{s}", "")
        for s in ("Train", "Validation", "Test")
    ],
    "label studio": [("result.json", "images", "../../label-studio/data/media/upload/1/")],
    "label studio on windows": [("result.json", "images", "images\\")],
    "fiftyone": [("labels.json", "data", "")],
    "fiftyone with splits": [
        (f"{s}/labels.json", f"{s}/data", "") for s in ("train", "validation", "test")
    ],
}


def export(folder, tool):
    """Every part has the same ids and names. A photograph's red tells its part, green its id."""
    for number, (file, images, prefix) in enumerate(LAYOUTS[tool]):
        instances = pets()
        (folder / images).mkdir(parents=True)
        for image in instances["images"]:
            colour = number, image["id"], 0
            PIL.Image.new("RGB", (96, 64), colour).save(folder / images / image["file_name"])
            image["file_name"] = prefix + image["file_name"]
        if tool == "roboflow":
            classes = [kind | {"supercategory": "pets"} for kind in instances["categories"]]
            instances["categories"] = [PARENT, *classes]
        elif number == 1:  # FiftyOne numbers the classes of each split anew
            for record in [*instances["categories"], *instances["annotations"]]:
                key = "id" if "name" in record else "category_id"
                record[key] = 3 - record[key]
        instances["images"].append({"id": 99, "file_name": "x", "width": None, "height": None})
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text(json.dumps(instances))
    return folder


def filled_template(data, table):
    """Each expression says what the line says of its object. The last is left blank."""
    main(["template", str(data), "--out", str(table)])
    header, *rows = csv.reader(table.read_text("utf-8-sig").splitlines())
    with table.open("w", encoding="utf-8", newline="") as file:
        said = [[*row[:4], f"{row[2]} {row[0]}"] for row in rows[:-1]]
        csv.writer(file).writerows([header, *said, rows[-1]])
    return table


@pytest.mark.parametrize("packing", ["folder", "wrapped", "zip"])
@pytest.mark.parametrize("tool", LAYOUTS)
def test_an_export_loads_as_it_was_downloaded(tmp_path, tool, packing):
    data = export(tmp_path / "downloads" / "our pets", tool)
    if packing != "folder":
        data = (
            shutil.make_archive(tmp_path / "pets", "zip", data) if packing == "zip" else data.parent
        )
    table = filled_template(data, tmp_path / "said.csv")
    benchmark = crec_lab.load_benchmark(data, expressions=table, min_word_count=1)
    dataset, parts = benchmark.dataset, len(LAYOUTS[tool])
    assert sorted(task.name for task in benchmark.tasks) == ["cat", "dog"]
    assert len(dataset.examples) == 28 * parts - 1
    for example in dataset.examples:
        kind, id = example.text.split()
        part, image, _ = open_photo(dataset, dataset.images[example.image]).getpixel((0, 0))
        assert kind == dataset.categories[example.category].name == ["dog", "cat"][image % 2]
        assert dataset.objects.xywh[example.region, 2] == [20, 30][int(id) % 2]
        assert image == int(id) // 2
        assert parts == 1 or example.split == ["train", "val", "test"][part]


def test_the_manuals_way_from_an_export_to_a_forgetting_curve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    filled_template(export(tmp_path / "pets", "roboflow"), tmp_path / "expressions.csv")
    words = "compare --data pets --expressions expressions.csv --min-word-count 1 --features pixels"
    main([*words.split(), "--methods", "finetune", "--epochs", "1"])
    assert (tmp_path / "results/forgetting.png").exists()
    with pytest.raises(SystemExit, match="may hold your words"):
        main(["template", "pets"])


def test_an_id_of_several_files_needs_its_image_or_split(tmp_path):
    data, table = export(tmp_path / "pets", "roboflow"), tmp_path / "said.csv"
    table.write_text("annotation_id,expression\n3,right cat")
    with pytest.raises(InputError, match="Line 2 .* could mean .*_annotations.coco.json"):
        crec_lab.load_dataset(data, expressions=table)
    table.write_text("annotation_id,expression,split\n3,right cat,valid")
    assert crec_lab.load_dataset(data, expressions=table).images[0].file_name == "valid/pet 1.png"
    table.write_text("annotation_id,expression,image\n3,right cat,valid/pet 5.png")
    with pytest.raises(InputError, match="Ids change from one export to the next"):
        crec_lab.load_dataset(data, expressions=table)


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (lambda x, y, w, h: [x, y, x + w, y + h], "pets.json are corners"),
        (lambda x, y, w, h: [x / 96, y / 64, w / 96, h / 64], "are fractions"),
        (lambda x, y, w, h: [(x + w / 2) / 96, (y + h / 2) / 64, w / 96, h / 64], "are fractions"),
        (lambda *box: [10 * side for side in box], "far outside their images, as in pet"),
    ],
)
def test_boxes_of_another_convention_are_named(tmp_path, convert, message):
    instances = pets()
    for item in instances["annotations"]:
        item["bbox"] = convert(*item["bbox"])
    with pytest.raises(InputError, match=message):
        crec_lab.load_benchmark(**write_pets(tmp_path, instances))


def test_doubtful_data_gets_a_caveat_and_clean_data_none(tmp_path):
    def caveats(instances, **options):
        return " ".join(
            crec_lab.load_benchmark(**write_pets(tmp_path, instances) | options).caveats[1:]
        )

    alone, centred, one_kind = pets(), pets(), pets()
    del alone["annotations"][1::2]
    for item in centred["annotations"][1::2]:
        item["bbox"][0] += 18
    one_kind["categories"] = [c | {"supercategory": "animal"} for c in one_kind["categories"]]
    assert caveats(pets()) == ""
    assert "For 100% of the expressions the image has one object" in caveats(alone)
    assert "14 of 28 boxes reach well beyond" in caveats(centred)
    assert "one task" in caveats(one_kind)
    assert "50% of the training words are too rare" in caveats(pets(), min_word_count=15)


@pytest.mark.parametrize("zipped", [False, True])
def test_refcoco_is_found_in_deeper_folders_and_with_json_refs(tmp_path, zipped):
    instances, refs = tiny_annotations()
    plain = crec_lab.load_dataset(write_refer(tmp_path / "refcoco", instances, refs))
    home = write_refer(tmp_path / "data/refcoco (1)/refcoco", instances, refs)
    (home / "refs(unc).p").unlink()
    (home / "refs(unc).json").write_text(json.dumps(refs))
    data = (
        shutil.make_archive(tmp_path / "all", "zip", tmp_path / "data")
        if zipped
        else tmp_path / "data"
    )
    found = crec_lab.load_dataset(data)
    assert (found.name, found.fingerprint) == ("refcoco", plain.fingerprint)


@pytest.mark.parametrize("in_folder", [False, True])
@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("val-00000.parquet", "Parquet"),
        ("unc_val.pth", "TransVG"),
        ("finetune_refcoco_val.json", "MDETR"),
        ("instances.json", "SeqTR"),
    ],
)
def test_other_forms_of_refcoco_are_named_with_the_way_to_ours(tmp_path, name, form, in_folder):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=f"{form}.*crec-lab fetch refcoco"):
        crec_lab.load_dataset(tmp_path if in_folder else tmp_path / name)
