"""Real kills, shared caches and failing disks."""

import errno
import multiprocessing
import os
import random
import sys
import time

import pytest

import crec_lab
from crec_lab.cli import main
from crec_lab.lab.features import store
from crec_lab.lab.runs import recorder
from crec_lab.lab.support import files
from tests.support import QUICK, assert_same_run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a fork server")

OPTIONS = (
    "--features pixels --tasks person,animal+food,kitchen --workers 1 --epochs 2 --set width=8"
)
METHODS = (
    "--methods joint,finetune,mas,ewc,gdumb,dmm,dmm++,er,w-im,n-em,m-em,n-im+n-em "
    "--set batch_size=40 "
    "--set importance_samples=4 --set capacity=12 --set memory_epochs=3"
)


def compare(scenes, home, methods, began):
    os.environ["CREC_LAB_CACHE"] = str(home / "cache")
    recorder.SECONDS_BETWEEN_SAVES = store.SECONDS_BETWEEN_SAVES = 0  # so that kills hit saves too
    began.touch()
    main(["compare", "--data", str(scenes), "--out", str(home), *OPTIONS.split(), *methods.split()])


def start(scenes, home, methods=METHODS):
    """Forked from a process that has imported torch, so that no kill is spent on the import."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [
            "crec_lab.lab.experiments.finishing",
            "crec_lab.lab.views.figures.curves",
            "pandas",
            "pytest",
        ]
    )
    home.mkdir(exist_ok=True)
    (began := home / "began").unlink(missing_ok=True)
    process = context.Process(target=compare, args=(scenes, home, methods, began))
    process.start()
    while process.is_alive() and not began.exists():
        time.sleep(0.01)
    return process


def assert_same_results(first, second):
    for ours, theirs in zip(crec_lab.load_runs(first), crec_lab.load_runs(second), strict=True):
        assert_same_run(ours, theirs)
    arrays = [{f.name: f.read_bytes() for f in home.rglob("*.npy")} for home in (first, second)]
    assert len(arrays[0]) == 4 and arrays[0] == arrays[1]


def test_twenty_kills_change_no_bit(scenes, tmp_path):
    unbroken = start(scenes, tmp_path / "unbroken")
    began = time.monotonic()
    unbroken.join()
    longest, rng, kills = (time.monotonic() - began) / 10, random.Random(0), 0
    while kills < 20:
        home, exit_code = tmp_path / f"after {kills} kills", None
        while exit_code != 0:
            process = start(scenes, home)
            process.join(rng.uniform(0, longest) if kills < 20 else None)
            process.kill()
            process.join()
            exit_code = process.exitcode
            assert exit_code in (0, -9)
            kills += exit_code == -9
        assert len(crec_lab.load_runs(home)) == 12
        assert_same_results(home, tmp_path / "unbroken")


def test_two_processes_share_a_cache(scenes, tmp_path):
    processes = [
        start(scenes, tmp_path / home, "--methods er") for home in ("shared", "shared", "alone")
    ]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert_same_results(tmp_path / "shared", tmp_path / "alone")


@pytest.mark.parametrize(
    ("code", "advice"), [(errno.ENOSPC, "work is kept. Free"), (errno.EROFS, "permissions")]
)
def test_a_failing_disk_is_named_and_finished_work_stays_whole(
    scenes, tmp_path, monkeypatch, code, advice
):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    command = [
        "compare",
        "--data",
        str(scenes),
        "--out",
        str(tmp_path),
        *OPTIONS.split(),
        "--methods",
    ]
    main([*command, "finetune"])
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*") if file.name[0] != "."}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        with pytest.raises(SystemExit, match=f"safetensors: {os.strerror(code)}.*{advice}"):
            main([*command, "finetune,er"])
    assert before == {
        file: file.read_bytes() for file in tmp_path.rglob("*.*") if file.name[0] != "."
    }


def test_finished_work_is_read_without_writing(benchmark, monkeypatch):
    run = crec_lab.run("finetune", benchmark, **QUICK)
    monkeypatch.setattr(files, "lock", lambda _: pytest.fail("needs to write"))
    assert (
        crec_lab.run("finetune", crec_lab.load_benchmark(**benchmark.source), **QUICK).folder
        == run.folder
    )


def test_the_cache_is_listed_and_cleared_except_what_is_in_use_or_not_ours(
    benchmark, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path))
    idle, busy = (crec_lab.run("finetune", benchmark, seed=seed, **QUICK).folder for seed in (0, 1))
    (tmp_path / "runs/my notes").mkdir()
    main(["cache"])
    assert f"runs/{idle.name}" in capsys.readouterr().out
    with files.lock(busy):
        main(["cache", "--clear", "all"])
    assert {entry.name for entry in (tmp_path / "runs").iterdir()} == {busy.name, "my notes"}
