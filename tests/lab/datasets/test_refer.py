import json
import os
import pickle
import shutil

import pytest

from crec_lab import InputError, load_benchmark, load_dataset
from tests.support import tiny_annotations, write_refer


@pytest.fixture
def folder(tmp_path):
    return write_refer(tmp_path / "mes données" / "refcoco", *tiny_annotations())


def test_examples_point_at_their_targets(folder):
    dataset = load_dataset(folder)
    found = [
        (
            e.text,
            e.split,
            dataset.objects.xywh[e.region].tolist(),
            dataset.categories[e.category].name,
        )
        for e in dataset.examples
    ]
    assert found == [
        ("left man", "train", [0, 0, 10, 20], "person"),
        ("tall man in red", "train", [0, 0, 10, 20], "person"),
        ("Right guy!", "test", [60, 0, 20, 20], "person"),
        ("dog", "test", [30, 10, 10, 10], "dog"),
        ("brown dog by the café", "val", [5, 5, 50, 30], "dog"),
    ]


def test_zip_folder_and_parent_give_the_same(folder, tmp_path):
    zipped = shutil.make_archive(tmp_path / "downloads" / "refcoco", "zip", folder.parent)
    flat = shutil.make_archive(tmp_path / "refcoco (1)", "zip", folder)
    paths = [folder, folder.parent, zipped, tmp_path / "downloads", flat]
    datasets = [load_dataset(path, dataset="refcoco") for path in paths]
    assert len({(dataset.name, dataset.fingerprint) for dataset in datasets}) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_order_and_encoding_of_the_files_do_not_matter(folder, encoding):
    clean = load_dataset(folder).fingerprint
    instances, refs = tiny_annotations()
    write_refer(folder, instances, refs[::-1])
    backwards = {part: records[::-1] for part, records in instances.items()}
    (folder / "instances.json").write_text(json.dumps(backwards, indent=2), encoding)
    assert load_dataset(folder).fingerprint == clean


def python2_pickle(value, protocol):
    """As Python 2 wrote them: every string is a byte string."""

    def write(item):
        if isinstance(item, str):
            raw = item.encode()
            return (
                b"U" + bytes([len(raw)]) + raw
                if protocol
                else b"S" + repr(raw)[1:].encode() + b"\n"
            )
        if isinstance(item, int):
            return b"I%d\n" % item
        if isinstance(item, dict):
            return b"(" + b"".join(write(k) + write(v) for k, v in item.items()) + b"d"
        return b"(" + b"".join(map(write, item)) + b"l"

    return b"\x80\x02" * bool(protocol) + write(value) + b"."


@pytest.mark.parametrize("protocol", [0, 2])
def test_python_2_pickles_load_as_text(folder, protocol):
    clean = load_dataset(folder).examples
    (folder / "refs(unc).p").write_bytes(python2_pickle(tiny_annotations()[1], protocol))
    assert load_dataset(folder).examples == clean


def test_a_pickle_that_names_a_function_is_refused_and_never_run(folder, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (folder / "refs(unc).p").write_bytes(pickle.dumps([MakesAFolder()]))
    with pytest.raises(InputError, match="mkdir"):
        load_dataset(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda i, r: i["annotations"].pop(), "refs whose object is missing: 1 "),
        (lambda i, r: i["images"].pop(0), "objects whose image is missing: 3 "),
        (lambda i, r: i["categories"].pop(), "objects whose category is missing: 2 "),
        (lambda i, r: i["annotations"].append(i["annotations"][0]), "repeated object ids: 1 "),
        (lambda i, r: r.append(r[0]), "repeated ref ids: 1 .*repeated sentence ids: 2 "),
        (lambda i, r: r[0].update(image_id=2), "image is not their object's: 1 "),
        (lambda i, r: r[0].update(split="dev"), "split is not one of"),
        (lambda i, r: i["annotations"][0].update(bbox=[0, 0, -1, 5]), "box is not"),
        (lambda i, r: i.pop("images"), "'images' is missing or null"),
        (lambda i, r: r.clear(), "has no refs"),
    ],
)
def test_contradictions_are_named_and_counted(tmp_path, spoil, message):
    annotations = tiny_annotations()
    spoil(*annotations)
    with pytest.raises(InputError, match=message):
        load_dataset(write_refer(tmp_path, *annotations))


@pytest.mark.parametrize(
    ("file", "message"), [("instances.json", "not valid JSON"), ("refs(unc).p", "Refused")]
)
def test_a_truncated_file_is_named(folder, file, message):
    (folder / file).write_bytes((folder / file).read_bytes()[:50])
    with pytest.raises(InputError, match=message):
        load_dataset(folder)


def test_wrong_paths_and_names_say_what_is_there(folder, tmp_path):
    (tmp_path / "page.zip").write_text("<html>503</html>")
    with pytest.raises(InputError, match="not a whole zip"):
        load_dataset(tmp_path / "page.zip")
    with pytest.raises(InputError, match="does not exist"):
        load_dataset(tmp_path / "nowhere")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="No instances.json"):
        load_dataset(tmp_path / "empty")
    with pytest.raises(InputError, match="no dataset 'refcocog'. It has: refcoco"):
        load_dataset(folder, dataset="refcocog")


def test_refcocog_explains_its_splits(tmp_path):
    instances, refs = tiny_annotations()
    folder = write_refer(tmp_path / "refcocog", instances, refs, "umd")
    write_refer(folder, instances, [refs[0], refs[3]], "google")
    assert len(load_dataset(folder).examples) == 5
    with pytest.raises(InputError, match="'unc'. Choose from: google, umd"):
        load_dataset(folder, split_by="unc")
    with pytest.raises(InputError, match="no test split"):
        load_benchmark(folder, split_by="google", tasks="person+animal")
