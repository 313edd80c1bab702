import io
import subprocess
import sys

import pandas as pd
import PIL.Image
import pytest

from crec_lab.cli import main
from crec_lab.lab.support.spreadsheets import to_csv


def test_splits_prints_csv_from_anywhere(scenes, tmp_path):
    command = [sys.executable, "-m", "crec_lab", "splits", "--data", scenes, "--csv"]
    table = pd.read_csv(io.BytesIO(subprocess.check_output(command, cwd=tmp_path)))
    assert list(table) == ["split", "task", "name", "expressions", "refs", "images"]
    assert table.task.tolist() == [1, 2, 3, 4, 5] * 3
    assert (table.expressions > table.refs).all() and (table.refs > table.images).all()


def test_compare_writes_the_table_and_the_curves_and_owns_up_to_the_oracle(
    scenes, tmp_path, capsys
):
    quick = ["--epochs", "1", "--set", "width=8", "--set", "capacity=9", "--workers", "1"]
    main(
        [
            "compare",
            "--data",
            str(scenes),
            "--methods",
            "joint,er",
            "--seeds",
            "0,1",
            *quick,
            "--out",
            str(tmp_path),
        ]
    )
    table = pd.read_csv(tmp_path / "results.csv")
    assert list(table)[:7] == ["method", "seed", "LA", "AA", "FWT", "BWT", "seconds"]
    assert table[["method", "seed", "memory"]].values.tolist() == [
        ["joint", 0, 0], ["joint", 1, 0], ["er", 0, 9], ["er", 1, 9],
    ]  # fmt: skip
    assert table.AA.isna().tolist() == [True, True, False, False]
    assert table.caveats.str.contains("Oracle").all() and set(table.boxes) == {"annotated"}
    printed = capsys.readouterr().out
    assert (
        f"{table.LA[2:].mean():.1f} ± {table.LA[2:].std():.1f}" in printed and "Oracle" in printed
    )
    assert PIL.Image.open(tmp_path / "forgetting.png").width > 800


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "required"),
        ("compare --methods dnm", "Unknown method 'dnm'"),
        ("compare --methods mas,mas", "twice"),
        ("compare --seeds one", "whole numbers"),
        ("compare --seeds ,", "at least one seed"),
        ("compare --epochs 0", "epochs must be"),
        ("compare --set strength", "NAME=VALUE"),
        ("compare --set colour=red", "Unknown setting 'colour'"),
        ("compare --data DATA --features sift", "Unknown features 'sift'"),
        ("compare --data DATA --boxes detected", "--detections"),
        ("compare --data DATA --detections nowhere.json", "nowhere.json"),
        ("compare --data DATA --out DATA/instances.json", "instances.json"),
        ("compare --data DATA --workers 0", "workers must be"),
        ("extract --data DATA", "need no extraction"),
        ("splits --dataset flickr", "Unknown dataset"),
        ("splits --data nowhere", "does not exist"),
        ("splits --data DATA --tasks 7", "5 or 10"),
    ],
)
def test_a_mistake_gets_one_line(scenes, arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as exit:
        main([argument.replace("DATA", str(scenes)) for argument in arguments.split()])
    text = exit.value.code if isinstance(exit.value.code, str) else capsys.readouterr().err
    assert exit.value.code and message in text and len(text.splitlines()) == 1


def test_csv_keeps_text_as_text():
    table = pd.DataFrame({"method": ["=1+1", "a,b"], "BWT": [-1.5, 2]})
    assert to_csv(table) == 'method,BWT\n\'=1+1,-1.500\n"a,b",2.000\n'
