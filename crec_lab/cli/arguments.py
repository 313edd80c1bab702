"""The commands' arguments. An option that is left out is not passed on, so each default is
stated once, by the function that uses it."""

import argparse
import ast
from collections.abc import Callable
from typing import Any, NoReturn

from crec_lab import __version__
from crec_lab.cli import commands
from crec_lab.config import DEFAULT_METHODS, DEVICES, PRESETS
from crec_lab.lab.support.places import CACHE_KINDS


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def make_parser() -> Parser:
    parser = Parser(
        prog="crec-lab",
        description="Continual referring expression comprehension.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[..., None]) -> Parser:
        subparser = subparsers.add_parser(
            command.__name__,
            help=command.__doc__,
            description=command.__doc__,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,  # an abbreviation would break when a new option shares it
        )
        subparser.set_defaults(command=command)
        return subparser

    splits = add(commands.splits)
    _dataset_options(splits)
    splits.add_argument("--csv", action="store_true", help="print CSV")

    template = add(commands.template)
    template.add_argument("export", metavar="EXPORT", help="its JSON file, folder or zip")
    template.add_argument("--out", metavar="CSV", help="default: expressions.csv")

    extract = add(commands.extract)
    _dataset_options(extract, with_tasks=False)
    _feature_options(extract)

    compare = add(commands.compare)
    _dataset_options(compare)
    compare.add_argument(
        "--order",
        type=lambda text: int(text) if text.isdecimal() else text,
        help="of the tasks: given (default), reversed, or the seed of a random order",
    )
    _feature_options(compare)
    _training_options(compare)

    _sweep_options(add(commands.sweep))
    report = add(commands.report)
    report.add_argument("runs", metavar="DIR", help="the folder that sweep or compare wrote")
    report.add_argument("--out", metavar="DIR", help="default: DIR/report")
    for comparing in (compare, report):
        comparing.add_argument(
            "--baseline",
            type=lambda text: [name.strip() for name in text.split(",")],
            metavar="A,B",
            help="the methods that the others are compared with (default: finetune,first-task)",
        )
    _ground_options(add(commands.ground))
    add(commands.handout).add_argument("folder", metavar="DIR", help="where the copies go")
    _prepare_options(add(commands.prepare))
    add(commands.diagrams).add_argument("folder", metavar="DIR", help="where the files go")
    _grade_options(add(commands.grade))
    _doctor_options(add(commands.doctor))
    _fetch_options(add(commands.fetch))
    add(commands.cache).add_argument(
        "--clear", choices=["all", *CACHE_KINDS], help="what to delete"
    )
    return parser


def _dataset_options(parser: Parser, with_tasks: bool = True) -> None:
    add = parser.add_argument_group("dataset").add_argument
    add("--data", metavar="PATH", help="a RefCOCO zip or folder (default: the built-in scenes)")
    add("--dataset", metavar="NAME", help="refcoco, refcoco+ or refcocog, if PATH holds several")
    add("--split-by", metavar="NAME", help="default: unc, and umd for refcocog")
    add("--expressions", metavar="CSV", help="your own expressions; PATH is then a COCO export")
    if with_tasks:
        add(
            "--tasks",
            help="5 (default), 10, languages, clues, or groups in order: person,animal+food",
        )


def _feature_options(parser: Parser) -> None:
    add = parser.add_argument_group("features and boxes").add_argument
    usual = "pixels (default for the scenes), labels (default with --data), blind"
    extracted = "colours, timm:NAME, hf:NAME, detectron2[:CONFIG], or labels+ one of these"
    add("--features", metavar="NAME", help=f"{usual}, {extracted}")
    add("--weights", metavar="SOURCE", help="for detectron2: zoo, timm:NAME or a file")
    add("--grid", type=int, metavar="N", help="cells along a region's side (default: 2)")
    add("--image-size", type=int, metavar="N", help="default: 256, and 384 for OWL-ViT")
    add("--boxes", choices=["annotated", "detected"], help="the candidates in val and test")
    add("--detections", metavar="SOURCE", help="a COCO results file, hf:NAME or detectron2:CONFIG")
    add("--detector-weights", metavar="SOURCE", help="zoo (default) or a file")
    add("--preset", choices=list(PRESETS), help="default: laptop")
    add("--device", choices=DEVICES, help="default: cpu")


def _training_options(parser: Parser) -> None:
    add = parser.add_argument_group("training").add_argument
    add("--methods", type=_names, metavar="A,B",
        help=f"names or FILE.py:CLASS (default: {','.join(DEFAULT_METHODS)})")  # fmt: skip
    add("--seeds", type=_seeds, metavar="0,1,2", help="default: 0")
    add("--backbone", metavar="NAME", help="such as mattnet or aligned, or FILE.py:CLASS")
    add("--epochs", type=int, metavar="N", help="per task")
    add("--online", action="store_true", help="one pass over a stream with no task boundaries")
    add("--split", choices=["test", "val"], help="what to measure on; tune on val")
    add("--min-word-count", type=int, metavar="N",
        help="rarer words are unknown (default: 6, or 1 for small data)")  # fmt: skip
    add("--set", type=_setting, action="append", dest="settings", metavar="NAME=VALUE",
        help="any setting or method option, such as strength=10; may be repeated")  # fmt: skip
    add("--workers", type=int, metavar="N", help="runs at once (default: one a core, at most 4)")
    add("--out", metavar="DIR", help="for the table, the figure and the runs (default: results)")


def _sweep_options(parser: Parser) -> None:
    add = parser.add_argument
    add("grid", help="a TOML file, or one of the lab's own grids, such as laptop/table2")
    add("--data", metavar="PATH", help="the folder that holds the datasets (default: data)")
    add("--out", metavar="DIR", help="for the runs (default: results)")
    add("--workers", type=int, metavar="N", help="runs at once (default: one a core, at most 4)")
    add("--slurm", action="store_true", help="submit the runs as a job array")
    add("--dry-run", action="store_true", help="list what is left to train")


def _ground_options(parser: Parser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run's folder, or one that holds several")
    add("image", metavar="IMAGE")
    add("expression", metavar="WORDS", help="in quotes")
    add("--out", metavar="PNG", help="default: grounding.png")
    add("--seed", type=int, help="which of the folder's seeds")
    add("--vision", action="store_true", help="also match the words to the pixels, with OWL-ViT")
    add("--detector", metavar="NAME", help="a model on huggingface.co or a folder (default: DETR)")
    add(
        "--data", metavar="PATH", help="the annotations, for a run of format 1 whose data has moved"
    )


def _doctor_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--detector", action="store_true", help="also download and try the detector (167 MB)")
    add("--vision", action="store_true", help="also download and try OWL-ViT (613 MB)")


def _prepare_options(parser: Parser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a new folder, or one that this command filled")
    add("--data", metavar="PATH", help="refcoco.zip, or its folder, for notebook 12")
    add("--detector", action="store_true", help="also copy the detector there (167 MB)")
    add("--vision", action="store_true", help="also copy OWL-ViT there (613 MB)")


def _grade_options(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "folder",
        metavar="FOLDER",
        help="or zip, with notebooks, or a folder or zip for each student",
    )
    add("--out", metavar="CSV", help="default: grades.csv")


def _fetch_options(parser: Parser) -> None:
    add = parser.add_argument
    add("dataset", choices=["refcoco", "refcoco+", "refcocog"])
    add("--to", metavar="DIR", help="default: data")
    add("--images", type=_count_or_all, metavar="N", help="photographs to get: a number, or all")
    add("--seed", type=int, help="chooses the N photographs (default: 0)")
    add("--mirror", metavar="SOURCE", help="a URL or folder that an earlier fetch filled")
    add("--sha256", metavar="HASH", help="accept this edition of the annotations")


def _count_or_all(text: str) -> int | str:
    if text != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number or all, not {text!r}")
    return text if text == "all" else int(text)


def _names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    return [name if ":" in name else name.lower() for name in names]


def _seeds(text: str) -> list[int]:
    if not all(seed.isdecimal() for seed in _names(text)):
        raise argparse.ArgumentTypeError(f"expected whole numbers such as 0,1,2, not {text!r}")
    return [int(seed) for seed in _names(text)]


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    name = name.strip().replace("-", "_")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return name, value
