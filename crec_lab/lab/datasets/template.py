"""A table of an export's objects, for a person to write expressions into."""

from pathlib import Path

import pandas as pd

from crec_lab.errors import InputError
from crec_lab.lab.datasets.exports import read_export
from crec_lab.lab.datasets.merging import merge
from crec_lab.lab.support.spreadsheets import write_csv


def write_template(export: Path, out: Path) -> int:
    """Gives the number of objects."""
    if out.exists():
        raise InputError(f"{out} exists, and may hold your words. Move it, or give another --out.")
    _, objects = merge(read_export(export)[1])
    if not objects:
        raise InputError(f"{export} has no annotated objects. Draw some boxes, and export again.")
    try:
        rows = [
            (item.exported_id, item.image, item.category, _in_words(*item.record["bbox"]), "")
            for item in objects
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"Not every object in {export} has a bbox. Export as COCO.") from error
    columns = ["annotation_id", "image", "category", "box", "expression"]
    write_csv(pd.DataFrame(rows, columns=columns), out, "utf-8-sig")  # so that Excel keeps UTF-8
    return len(rows)


def _in_words(*box: float) -> str:
    return "left {:.0f}  top {:.0f}  size {:.0f}x{:.0f}".format(*map(float, box))
