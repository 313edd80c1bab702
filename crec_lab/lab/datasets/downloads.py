"""Downloads annotations and photographs. A file gets its name only once it is whole and right."""

import shutil
import sys
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import PIL.Image
import pooch
from tqdm.auto import tqdm

from crec_lab.data.dataset import Image
from crec_lab.errors import InputError
from crec_lab.lab.support.files import file_hash
from crec_lab.lab.support.places import user_path

_ARCHIVE = "https://web.archive.org/web/{}id_/https://bvisionweb1.cs.unc.edu/licheng/referit/data/"
# The Internet Archive's time stamp, and the file's SHA-256.
ANNOTATIONS = {
    "refcoco": (
        "20220413011718",
        "7f924bb7ed8dc4568058e4ff626281918d56e5206f4c868c5a80f088f38c8bf0",
    ),
    "refcoco+": (
        "20220413011656",
        "5f1238112d63199e68da54a28f201471909b21ded7ed79a57d51b4c1443c6b45",
    ),
    "refcocog": (
        "20220413012904",
        "3d1f7e5b2ff2205940bf59de55f861f5f2cc1403fb980669933a7f9af1aa8211",
    ),
}
COCO = "https://s3.amazonaws.com/images.cocodataset.org/"
TRUST = (
    "A file with another checksum is an error page, damaged, or another edition. --sha256 accepts "
    "an edition that you trust."
)
CONNECTIONS, RETRIES, PATIENCE_SECONDS = 4, 2, 30

pooch.get_logger().setLevel("WARNING")


def fetch_annotations(name: str, folder: Path, mirror: str | None, sha256: str | None) -> Path:
    """The zip stays packed: the loader reads it as it is, so it can write nowhere."""
    stamp, official = ANNOTATIONS[name]
    path, wanted = folder / f"{name}.zip", (sha256 or official).lower()
    if path.exists() and file_hash(path) != wanted:  # pooch would replace it
        raise InputError(f"{path} is there already, with another checksum. Move it. {TRUST}")
    source = f"{mirror.rstrip('/')}/" if mirror else _ARCHIVE.format(stamp)
    _fetch(source + path.name, path, wanted)
    return path


def fetch_photos(images: list[Image], folder: Path, mirror: str | None) -> None:
    """A mirror has the layout of the folder that this fills."""
    source = f"{mirror.rstrip('/')}/images/" if mirror else COCO

    def fetch_one(image: Image) -> None:
        name = f"train2014/COCO_train2014_{image.id:012}.jpg"
        _fetch(source + name, folder / "images" / name, None)

    with ThreadPool(CONNECTIONS) as pool:  # which, after Ctrl+C, waits for no stalled thread
        fetched = pool.imap_unordered(fetch_one, images)
        try:
            list(tqdm(fetched, "Photographs", len(images), disable=None))
        except InputError:
            pool.terminate()
            pool.join()  # what is under way may finish
            raise


def _check_photo(file: Path) -> None:
    try:
        with PIL.Image.open(file) as photo:
            photo.load()
    except OSError as error:
        raise ValueError("what arrived is not a whole image") from error


def _fetch(source: str, path: Path, sha256: str | None) -> None:
    """A file without a checksum is a photograph."""

    def download(source: str, partial: str, store: Any) -> None:
        if source.startswith(("http://", "https://")):
            bar = bool(sha256) and sys.stderr.isatty()
            pooch.HTTPDownloader(bar, timeout=PATIENCE_SECONDS)(source, partial, store)
        else:
            shutil.copyfile(user_path(source), partial)
        if not sha256:
            _check_photo(Path(partial))

    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    store = pooch.Pooch(path.parent, "", {path.name: sha256}, {path.name: source}, RETRIES)
    try:
        store.fetch(path.name, downloader=download)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot get {source}: {error}. Finished files are kept; run the command again, "
            f"or give another --mirror. {TRUST if sha256 else ''}"
        ) from error
    path.chmod(0o644)  # temporary files are private, and a class may share this folder
