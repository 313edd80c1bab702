"""Downloads from a server of our own, on loopback. The public addresses are never tried."""

import shutil
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import crec_lab
from crec_lab.cli import main
from crec_lab.lab.datasets.subset import balanced_images
from crec_lab.lab.support.files import file_hash
from tests.support import QUICK, needs_links


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = (self.server.folder / self.path[1:]).read_bytes()
        fault = self.server.fault(self.path)
        content = b"<html>Sign in</html>" if fault == "html" else content
        self.send_response(503 if fault == "503" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault == "half" else content)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def mirror(scenes, tmp_path_factory):
    """The scenes, dressed as RefCOCO."""
    folder = tmp_path_factory.mktemp("mirror")
    (folder / "images/train2014").mkdir(parents=True)
    for id, file in enumerate(sorted((scenes / "images").iterdir()), start=1):
        shutil.copy(file, folder / f"images/train2014/COCO_train2014_{id:012}.jpg")
    with zipfile.ZipFile(folder / "refcoco.zip", "w") as archive:
        for name in ("instances.json", "refs(unc).p"):
            archive.write(scenes / name, f"refcoco/{name}")
        archive.writestr("../outside.txt", "an archive must not write this")
    return folder


@pytest.fixture
def server(mirror, monkeypatch):
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.requests, server.fault = mirror, [], lambda path: None
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    server.url = f"http://127.0.0.1:{server.server_port}"
    yield server
    server.shutdown()
    server.server_close()


def fetch(server, to, *more, source=None):
    checksum = file_hash(server.folder / "refcoco.zip")
    main(
        [
            "fetch",
            "refcoco",
            "--to",
            str(to),
            "--mirror",
            str(source or server.url),
            "--sha256",
            checksum,
            *more,
        ]
    )


def files(folder):
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


def test_a_subset_is_ready_to_train_on(server, tmp_path):
    fetch(server, tmp_path / "data", "--images", "30")
    assert len(server.requests) == 31 and [p.name for p in tmp_path.iterdir()] == ["data"]
    benchmark = crec_lab.load_benchmark(tmp_path / "data/refcoco-30-seed0", features="pixels")
    assert crec_lab.count_tasks(benchmark.dataset).images.tolist() == [2] * 15
    assert "Partial data" in crec_lab.run("finetune", benchmark, **QUICK).data["caveats"][0]


def test_one_download_serves_a_class_as_a_folder(server, mirror, tmp_path):
    fetch(server, tmp_path / "instructor", "--images", "all")
    asked = len(server.requests)
    fetch(server, tmp_path / "student", "--images", "all", source=tmp_path / "instructor")
    assert files(tmp_path / "student") == files(mirror) and len(server.requests) == asked


@pytest.mark.parametrize(
    ("fault", "spoiled", "message"),
    [
        ("503", ".zip", "503"),
        ("html", ".zip", "error page"),
        ("half", ".zip", "Connection broken"),
        ("503", "0009.jpg", "503"),
        ("html", "0009.jpg", "not a whole image"),
        ("half", "0009.jpg", "Connection broken"),
    ],
)
def test_a_bad_answer_gets_no_name_and_a_rerun_keeps_the_rest(
    server, mirror, tmp_path, fault, spoiled, message
):
    server.fault = lambda path: path.endswith(spoiled) and fault
    with pytest.raises(SystemExit, match=message):
        fetch(server, tmp_path, "--images", "all")
    finished = files(tmp_path)
    assert finished <= files(mirror) and not any(name.endswith(spoiled) for name in finished)
    server.fault, server.requests = lambda path: None, []
    fetch(server, tmp_path, "--images", "all")
    assert {path[1:] for path in server.requests} == files(mirror) - finished


def test_a_passing_fault_is_retried(server, tmp_path):
    server.fault = lambda path: len(server.requests) == 1 and "503"
    fetch(server, tmp_path)
    assert files(tmp_path) == {"refcoco.zip"} and len(server.requests) == 2


def test_the_official_checksum_is_the_default_and_a_users_file_is_kept(server, tmp_path):
    command = ["fetch", "refcoco", "--to", str(tmp_path), "--mirror", server.url]
    with pytest.raises(SystemExit, match="checksum"):
        main(command)
    (tmp_path / "refcoco.zip").write_text("mine")
    with pytest.raises(SystemExit, match="is there already"):
        main(command)
    assert (tmp_path / "refcoco.zip").read_text() == "mine"


@needs_links
def test_real_annotations_and_photographs(real_data, server, tmp_path):
    server.folder = tmp_path / "mirror"
    shutil.make_archive(server.folder / "refcoco", "zip", real_data / "photos", "refcoco")
    (server.folder / "images").symlink_to(real_data / "photos/images/mscoco/images")
    fetch(server, tmp_path / "data", "--images", "30")
    benchmark = crec_lab.load_benchmark(tmp_path / "data/refcoco-30-seed0", features="pixels")
    assert len(benchmark.dataset.images) == len(files(tmp_path / "data/images")) == 30


def test_subsets_are_seeded_and_nested(scenes):
    dataset = crec_lab.load_dataset(scenes)
    assert (
        balanced_images(dataset, 45, 0)[:20]
        == balanced_images(dataset, 20, 0)
        != balanced_images(dataset, 20, 1)
    )
    split_of = {example.image: example.split for example in dataset.examples}
    assert set(Counter(split_of[image] for image in balanced_images(dataset, 30, 3)).values()) == {
        10
    }
