"""Whatever is wrong with a flag, a grid or a file, the user gets a message and no traceback."""

import io
import json
import random
import re
import shutil
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import PIL.Image
import pytest

import crec_lab
from crec_lab.cli import main
from crec_lab.cli.arguments import make_parser
from crec_lab.config import SETTING_NAMES
from crec_lab.lab.experiments.sweeps.grid import SOURCE_KEYS, read_grid
from crec_lab.lab.method_names import METHODS
from crec_lab.lab.support.files import file_hash
from crec_lab.lab.support.places import user_path
from crec_lab.methods.options import option_defaults
from tests.support import pets, tiny_annotations, write_pets, write_refer

WORDS = [
    "",
    " ",
    "0",
    "-1",
    "0.5",
    "1e300",
    "nan",
    "9" * 25,
    "x" * 300,
    "~nobody/x",
    "é:ü",
    ":",
    ".",
]
WORDS += ["said.csv", "pets.json", "said.csv/x", "None", "True", "[1]", "{[]}", "²", "a,,b", "+"]
VALUES = [
    None,
    True,
    -1,
    0,
    0.5,
    1e300,
    float("nan"),
    10**25,
    "",
    "é",
    "a\0",
    [],
    [[]],
    {},
    {"a": 1},
]
OPTIONS = {
    o: name
    for name, (kind, _) in METHODS.items()
    if name != "closed-form"
    for o in option_defaults(kind)
}
OWN = "--data pets.json --expressions said.csv"
COMMANDS = {
    "splits": OWN,
    "template": "pets.json",
    "extract": f"{OWN} --features pixels",
    "compare": f"{OWN} --methods finetune --epochs 1 --set width=4 --workers 1",
    "sweep": "grid.toml --data pets.json --dry-run",
    "report": "results",
    "handout": "work",
    "grade": "work",
    "fetch": "refcoco --mirror m",
    "cache": "",
}


@pytest.fixture(autouse=True)
def given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path / "cache"))
    for image in pets()["images"]:
        PIL.Image.new("RGB", (96, 64), (image["id"], 0, 0)).save(image["file_name"])
    Path("grid.toml").write_text('expressions = "said.csv"\nmethods = "finetune"')
    return write_pets(tmp_path)


def unexplained(call, cases, causes):
    """The cases that end in a traceback, or in a message that names none of their `causes`."""
    found = {}
    for case in cases:
        try:
            with redirect_stderr(said := io.StringIO()), redirect_stdout(said):
                call(case)
        except (SystemExit, crec_lab.InputError) as error:
            message = f"{said.getvalue()} {error}"
            if not any(names(message, cause) for cause in causes(case)):
                found[str(case)[-90:]] = message[-200:]
        except Exception as error:
            found[str(case)[-200:]] = repr(error)[:200]
    return found


def names(message, cause):
    """As a word of its own, however it is joined, or as the path that it stands for."""
    text = str(cause)
    if len(text) > 40:
        return text[:20] in message
    spellings = {text, repr(cause), text.replace("-", "_"), text.replace("_", "-")}
    spellings |= {text.removesuffix("s"), text.partition("/")[0]}
    with suppress(crec_lab.InputError):
        spellings.add(str(user_path(text).absolute()))
    return any(re.search(rf"(?<!\w){re.escape(s)}(?!\w)", message) for s in spellings if s)


@pytest.fixture
def usual(command, monkeypatch):
    """The command's words, with all in place for it to succeed."""
    words = COMMANDS[command].split()
    if command == "report":
        main(["compare", *COMMANDS["compare"].split()])
    elif command == "grade":
        Path("work").mkdir()
        Path("work/ann.ipynb").write_text('{"cells": []}')
    elif command == "fetch":  # without its own mirror, it would go to the network
        monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
        write_refer(Path("refcoco"), *tiny_annotations())
        words += ["--sha256", file_hash(Path(shutil.make_archive("m/refcoco", "zip", "refcoco")))]
    return words


@pytest.mark.parametrize("command", COMMANDS)
def test_flags(command, usual):
    def call(case):
        flag, word = case
        for output in ("expressions.csv", "grades.csv", "data/refcoco.zip"):
            Path(output).unlink(missing_ok=True)
        main([command, *usual, f"{flag}={word}"] if flag else [command, word, *usual[1:]])

    parser, rng = make_parser()._subparsers._group_actions[0].choices[command], random.Random(0)
    flags = [a.option_strings[0] for a in parser._actions if a.option_strings and a.nargs != 0]
    count = 4 if command == "report" else 8  # it takes long where it succeeds
    cases = [(f, w) for f in flags if f != "--mirror" for w in rng.sample(WORDS, count)]
    cases += [("", word) for word in WORDS if word]
    main([command, *usual])
    assert unexplained(call, cases, lambda case: [case[0][2:] or case[1], case[1]]) == {}


def name_and_value(case):
    return [*case, *case.values()]


def test_settings_and_options(given):
    benchmark = crec_lab.load_benchmark(**given)
    cases = [{name: v} for name in [*SETTING_NAMES, *OPTIONS] for v in VALUES]

    def train(case):
        method = OPTIONS.get(*case, "finetune")
        crec_lab.run(method, benchmark, progress=False, **{"epochs": 1, "width": 4} | case)

    assert unexplained(train, cases, name_and_value) == {}


def test_arguments_of_load_benchmark(given):
    cases = [{key: value} for key in ("data", "preset", *SOURCE_KEYS) for value in VALUES]
    load = crec_lab.load_benchmark
    assert unexplained(lambda case: load(**given | case), cases, name_and_value) == {}


def test_grids():
    values = [
        "0",
        "-1",
        "1e300",
        "nan",
        '""',
        '"\\u0000"',
        "[]",
        "[[1]]",
        "{a=1}",
        "true",
        "12:00:00",
    ]
    keys = [*SOURCE_KEYS, "methods", "seeds", "preset", "block", "slurm", "backbone", "capacity"]
    cases = [f"{key} = {value}" for key in keys for value in values] + ["a=" + "[" * 5000]

    def plan(line):
        usual = {"expressions": '"said.csv"', "methods": '"er"'}
        lines = [f"{key} = {value}" for key, value in usual.items() if not line.startswith(key)]
        Path("grid.toml").write_text("\n".join([*lines, line]))
        read_grid("grid.toml", "pets.json")
        main(["sweep", *COMMANDS["sweep"].split()])

    def causes(line):
        key, _, value = line.partition("=")
        return ["grid.toml", key.strip(), value.strip(' "')]

    assert unexplained(plan, cases, causes) == {}


def mutated(content, seed):
    """A copy in which one value, at any depth, is replaced or missing."""
    rng, holder = random.Random(seed), [json.loads(json.dumps(content))]
    parent, key = holder, 0
    while isinstance(value := parent[key], list | dict) and value and rng.random() < 0.9:
        parent, key = value, rng.choice([*value] if isinstance(value, dict) else range(len(value)))
    if parent is not holder and rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice(VALUES)
    return holder[0]


def test_readers_of_json_and_pickles(given):
    found = [item | {"score": 0.9} for item in pets()["annotations"]]

    def load(case):
        part, seed = case
        files = dict(enumerate([pets(), found, *tiny_annotations()]))
        files[part] = mutated(files[part], seed)
        if part > 1:
            crec_lab.count_tasks(crec_lab.load_dataset(write_refer(Path("r"), files[2], files[3])))
            return
        Path("pets.json").write_text(json.dumps(files[0]))
        Path("found.json").write_text(json.dumps(files[1]))
        Path("expressions.csv").unlink(missing_ok=True)
        with suppress(SystemExit):
            main(["template", "pets.json"])
        features = "labels" if part or seed % 4 else "pixels"
        crec_lab.load_benchmark(**given, detections="found.json", features=features)

    cases = [(part, seed) for part in range(4) for seed in range(150)]
    files = [["pets.json", "said.csv"], ["found.json"], *[["r"]] * 2]
    assert unexplained(load, cases, lambda case: files[case[0]]) == {}


@pytest.mark.parametrize("name", ["said.csv", "pets.json", "pet 3.png", "grid.toml", "vectors.txt"])
def test_damaged_bytes(given, name):
    Path("vectors.txt").write_text("left 0.1 0.2\nright 0.3 0.4\n")
    whole = Path(name).read_bytes()

    def load(seed):
        rng = random.Random(seed)
        start = rng.randrange(len(whole))
        rest = whole[start + rng.randrange(9) :] * rng.randrange(2)
        Path(name).write_bytes(whole[:start] + rng.randbytes(rng.randrange(4)) + rest)
        read_grid("grid.toml", "pets.json")
        benchmark = crec_lab.load_benchmark(**given, features="pixels" if "png" in name else None)
        if name == "vectors.txt":
            crec_lab.run("joint", benchmark, word_vectors=name, epochs=1, width=4, progress=False)

    causes = [name, "custom"] if name == "said.csv" else [name]  # a short table lacks a split
    assert unexplained(load, range(40), lambda _: causes) == {}
