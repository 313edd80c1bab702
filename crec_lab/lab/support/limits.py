"""The largest inputs that the lab accepts. Each is far above anything in RefCOCO."""

from crec_lab.errors import InputError

EXPRESSION_CHARACTERS = 2_000
CANDIDATES_PER_IMAGE = 1_000  # the search for neighbours grows with the square
FILE_BYTES = 1_000_000_000  # an annotation file, unpacked, or an archive
GRID = 32
IMAGE_SIZE = 4_096
WINDOWS_PATH_CHARACTERS = 260


def require_small_file(name: object, size: int) -> None:
    if size > FILE_BYTES:
        raise InputError(
            f"{name} holds {size / 1e9:.1f} GB, and the limit is {FILE_BYTES / 1e9:g} GB. "
            "Give an annotation file without images, or a part of the dataset."
        )
