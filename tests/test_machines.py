"""Stand-ins for machines that the tests do not run on."""

import json
import os
import re
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import DEFAULT, Mock

import nbformat
import PIL
import pytest
import torch
from torch.overrides import TorchFunctionMode

import crec_lab
from crec_lab import InputError, course, optimizers, seeds
from crec_lab.batching.batch import Pairs
from crec_lab.config import Settings
from crec_lab.course import doctor
from crec_lab.lab.experiments import finishing, pool
from crec_lab.lab.experiments.run_spec import RunSpec
from crec_lab.lab.experiments.sweeps import slurm
from crec_lab.lab.features import store
from crec_lab.lab.runs import cache, identity
from crec_lab.lab.runs.identity import library_now
from crec_lab.lab.support import files, machine, records, uploads
from crec_lab.models.fast import fast_layers
from tests.notebooks import solution
from tests.support import QUICK


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)


def test_a_library_in_the_users_site_packages_counts_as_installed(tmp_path):
    code = """
import pathlib, site, sys
(folder := pathlib.Path(site.getusersitepackages())).mkdir(parents=True)
(folder / "library.py").touch()
sys.path.append(str(folder))
import library
from crec_lab.lab.support.user_code import is_installed
print(is_installed("library"))
"""
    assert python("-c", code, PYTHONUSERBASE=str(tmp_path)).stdout.strip() == b"True"


class Operators(TorchFunctionMode):
    seen = ""

    def __torch_function__(self, operator, _, args=(), kwargs=None):
        self.seen += f"{operator.__name__} "
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_kernels_that_gpus_lack_are_used_on_the_cpu_alone(device):
    values, rows = torch.ones(2, 4, 3, device=device), torch.tensor([0, 1, 1], device=device)
    with Operators() as operators:
        fast_layers.weighted_sum(torch.ones(3, 4, device=device), values, Pairs(rows, rows))
    assert ("embedding_bag" in operators.seen) == (device == "cpu")


@pytest.mark.parametrize("device", ["cpu", "mps"])
def test_clipping_on_apples_gpu_needs_no_foreach(device):
    weight = torch.ones(2, requires_grad=True)
    weight.sum().backward()
    with Operators() as operators:
        optimizers.update(torch.optim.SGD([weight], 1), Settings(device=device))
    assert ("_foreach_clamp" in operators.seen) == (device == "cpu")
    assert weight.tolist() == pytest.approx([0.9, 0.9])


def test_the_cache_is_listed_and_cleared_where_lock_files_vanish(tmp_path, monkeypatch):
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path))
    files.make_once(made := tmp_path / "runs/made", lambda: False, lambda: None)
    (made / ".lock").unlink(missing_ok=True)  # as filelock does on Windows
    (tmp_path / "runs/mine").mkdir()
    assert [*cache.entries(["runs"])] == [made]
    assert cache.remove(made) and not made.exists()


def test_an_entry_with_a_mapped_file_stays_whole_on_windows(tmp_path, monkeypatch):
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path))
    store = tmp_path / "features/store"
    files.make_once(store, lambda: False, (store / "low.npy").touch)
    monkeypatch.setattr(os, "rename", Mock(side_effect=PermissionError(13, "Access is denied")))
    assert not cache.remove(store) and (store / "low.npy").exists()
    assert [*store.parent.iterdir()] == [store]


def test_a_file_that_windows_holds_for_a_moment_is_replaced(tmp_path, monkeypatch):
    refusal, file = PermissionError(13, "Access is denied"), tmp_path / "run.json"
    monkeypatch.setattr(files.time, "sleep", lambda _: None)
    held = Mock(wraps=os.replace, side_effect=[refusal] * 5 + [DEFAULT])
    monkeypatch.setattr(os, "replace", held)
    files.write_whole(file, b"first")
    held.side_effect = refusal
    with pytest.raises(InputError, match="Access is denied"):
        files.write_whole(file, b"second")
    assert file.read_bytes() == b"first" and [*tmp_path.iterdir()] == [file]


def test_cudnn_is_off_in_an_importance_pass_below_no_grad(tiny):
    model, enabled = crec_lab.new_model(tiny, backbone="mattnet-plain", width=4), []
    model.register_forward_hook(lambda *_: enabled.append(torch.backends.cudnn.enabled))
    with torch.no_grad():
        crec_lab.regularizers.mas_importance(model, crec_lab.Loader(tiny, model).batches([0]))
    assert enabled == [False] and torch.backends.cudnn.enabled


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_only_a_gpu_that_trains_is_seeded_and_it_gets_its_state_back(tiny, monkeypatch, device):
    gpu, states = getattr(torch, device), ["the user's"]
    for name in {"manual_seed", "manual_seed_all", "set_rng_state"} & vars(gpu).keys():
        monkeypatch.setattr(gpu, name, states.append)
    monkeypatch.setattr(gpu, "get_rng_state", lambda: states[-1])
    crec_lab.new_model(tiny)
    crec_lab.run("finetune", tiny, width=4, epochs=1, reuse=False)
    assert states == ["the user's"]
    with warnings.catch_warnings(action="ignore"), seeds.isolated(0, device):  # that it is missing
        seeds.reseed(0, "epoch", device=device)
    assert len(states) == 3 and states[-1] == "the user's"


def test_the_labs_runs_serve_any_torch(tiny, monkeypatch):
    def folder(version):
        monkeypatch.setattr(torch, "__version__", version)
        return RunSpec(["dmm"], [0], "laptop", {}).jobs(tiny, None)[0].folder

    assert folder("2.10.0") == folder("2.11.0+cpu")


def test_doctor_confirms_only_a_prepared_folder_of_this_version(tmp_path, monkeypatch):
    monkeypatch.setenv("CREC_LAB_PREPARED", str(tmp_path))
    records.write_record(tmp_path / records.PREPARED_RECORD, {"library": library_now().digest}, 1)
    assert "prepared runs in" in doctor.cache()
    records.write_record(tmp_path / records.PREPARED_RECORD, {"crec_lab": "0.1.0"}, 1)
    with pytest.raises(doctor.Fault, match="another version of the lab"):
        doctor.cache()


def test_colabs_cell_keeps_the_pillow_that_the_kernel_has_loaded():
    page = (Path(__file__).parents[1] / "docs/classrooms.md").read_text("utf-8")
    [cell] = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    script = f"""
from IPython import InteractiveShell
shell = InteractiveShell()
shell.system = print
shell.run_cell({cell!r}).raise_error()
"""
    commands = python("-c", script).stdout.decode()
    assert f"pillow=={PIL.__version__}" in commands and "--quiet" not in commands


def test_tornados_limit_may_be_a_float(monkeypatch):
    monkeypatch.setenv(uploads.VARIABLE, "0")
    settings = {"websocket_max_message_size": 5e7}
    uploads._load_jupyter_server_extension(Mock(web_app=Mock(settings=settings)))
    assert uploads.upload_limit() == 47


def test_the_hubs_telemetry_is_off():
    pytest.importorskip("huggingface_hub")
    code = """
import os
os.environ.pop("HF_HUB_DISABLE_TELEMETRY", None)
import crec_lab.lab.features, huggingface_hub.constants as hub
print(hub.HF_HUB_DISABLE_TELEMETRY)
"""
    assert python("-c", code).stdout.strip() == b"True"


def test_a_runs_paths_leave_170_characters_of_windows_260(benchmark, tmp_path):
    paths = []

    def look(*_):
        paths.extend(tmp_path.rglob("*"))

    crec_lab.run("mas", benchmark, name="x" * 99, folder=tmp_path, on_step=look, **QUICK)
    crec_lab.run("mas", benchmark, name="y" * 99, folder=tmp_path, **QUICK)
    look()
    assert max(len(str(path.relative_to(tmp_path))) for path in paths) <= 90
    with pytest.raises(InputError, match="Windows takes 260 characters"):
        files.write_whole(tmp_path / ("x" * 200) / ("y" * 99), b"")


def test_a_store_needs_its_room_once_where_files_are_not_sparse():
    def file(**blocks):
        return SimpleNamespace(stat=lambda: SimpleNamespace(st_size=4096, **blocks))

    assert [store._unallocated(f) for f in (file(), file(st_blocks=2))] == [0, 3072]


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/user.slice/ann", "user.slice/memory.max"),
        ("4:memory:/", "memory/memory.limit_in_bytes"),
    ],
)
def test_default_workers_fit_the_memory_limit(tmp_path, monkeypatch, membership, file):
    monkeypatch.setattr(pool, "cpu_count", lambda: 16)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: SimpleNamespace(total=2**36))
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.delenv("MEM_LIMIT", raising=False)
    (tmp_path / "membership").write_text(f"1:cpu:/\n{membership}\n")
    (tmp_path / file).parent.mkdir()
    for limit, workers in (("max", 4), (2**31, 3)):
        (tmp_path / file).write_text(f"{limit}\n")
        assert pool.count_workers(None, 1) == workers
    monkeypatch.setenv("MEM_LIMIT", str(2**30))
    assert (pool.count_workers(None, 1), pool.count_workers(8, 1)) == (1, 8)
    monkeypatch.setenv("MEM_LIMIT", str(2**29))
    with pytest.raises(MemoryError, match="0.5 GB"):
        doctor.memory()


def test_a_cache_that_cannot_be_written_names_the_variable(benchmark, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(InputError, match="Permission denied.* set CREC_LAB_CACHE"):
        crec_lab.run("finetune", benchmark, seed=77, progress=False, **QUICK)


def test_doctor_names_the_kernel_or_extension_that_hides_the_labs(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    (kernel := tmp_path / "kernels/python3").mkdir(parents=True)
    (kernel / "kernel.json").write_text(json.dumps({"argv": ["/gone/python"], "display_name": ""}))
    with pytest.raises(doctor.Fault) as raised:
        doctor.jupyter()
    assert str(kernel) in raised.value.args[0] and "install --user" in raised.value.args[1]
    monkeypatch.setattr("ipywidgets.__version__", "8.1.0")
    (extension := tmp_path / "labextensions/@jupyter-widgets/jupyterlab-manager").mkdir(
        parents=True
    )
    (extension / "package.json").write_text('{"version": "3.1.1"}')
    with pytest.raises(doctor.Fault, match="version 3.1.1"):
        doctor.jupyter()


def test_doctor_refuses_a_library_below_its_lowest_version(monkeypatch):
    version = doctor.importlib.metadata.version
    old = {"torch": "2.5.1"}
    monkeypatch.setattr(doctor.importlib.metadata, "version", lambda n: old.get(n) or version(n))
    with pytest.raises(ImportError, match="torch is 2.5.1, and the lab needs >=2.10"):
        doctor.libraries()


def test_a_notebook_from_colab_is_marked_on_a_console_without_unicode(tmp_path):
    notebook = nbformat.read(solution("refcoco"), 4)
    for cell in notebook.cells:
        cell.metadata.id = cell.pop("id")
        if cell.metadata.id == "written":
            cell.source = "左 ✓"
        elif cell.cell_type == "code" and "BEGIN SOLUTION" in cell.source:
            cell.source = f'print("✓")\n{cell.source}'
    (tmp_path / "学生.ipynb").write_text(json.dumps(notebook, ensure_ascii=False), "utf-8")
    out = tmp_path / "grades.csv"
    python("-m", "crec_lab", "grade", tmp_path, "--out", out, PYTHONIOENCODING="cp1252")
    row = out.read_text("utf-8-sig").splitlines()[1].split(",")
    assert (row[0], row[-1]) == ("学生", "左 ✓")
    assert row[3] == row[4] != "0"


def test_a_warning_of_the_answer_does_not_reach_stderr(capsys, monkeypatch):
    def iou(first, second):
        warnings.warn("deprecated", stacklevel=1)
        return crec_lab.data.boxes.iou(first, second)

    monkeypatch.setattr(warnings, "showwarning", lambda text, *_: print(text, file=sys.stderr))
    warnings.simplefilter("always")
    assert course.passes(iou)
    printed = capsys.readouterr()
    assert "deprecated" in printed.out and printed.err == ""


@pytest.mark.parametrize(
    ("time", "minutes"),
    [
        (90, 90),
        ("90:30", 91),
        ("12:00:00", 720),
        ("2-0", 2880),
        ("1-2:30", 1590),
        ("1-0:1:1", 1442),
    ],
)
def test_slurms_times_become_minutes(time, minutes):
    assert slurm.minutes(time) == minutes
    with pytest.raises(InputError, match="12:00:00"):
        slurm.minutes(f"{time}h")


def test_a_suspended_job_is_not_finished():
    states = ["SUSPENDED", "CONFIGURING", "REQUEUE_HOLD", "COMPLETED", "CANCELLED by 7", "TIMEOUT"]
    watcher = slurm.Watcher()
    lines = ["JobID|State", *(f"{id}|{state}" for id, state in enumerate(states))]
    watcher._info_dict = watcher.read_info("\n".join(lines))
    assert [watcher.is_done(str(id), "cache") for id in range(6)] == [False] * 3 + [True] * 3


def test_default_workers_allow_for_the_data_and_the_method(tiny, monkeypatch):
    asked = []
    monkeypatch.setattr(pool, "cpu_count", lambda: 16)
    monkeypatch.setattr(finishing, "_finish_in_workers", lambda _, workers: asked.append(workers))
    monkeypatch.setattr(machine, "BYTES_PER_EXAMPLE", 300_000_000 // len(tiny.dataset.examples))
    monkeypatch.setattr(crec_lab.Lexicon, "working_bytes", lambda _: 400_000_000)
    monkeypatch.setattr(identity, "_members", tuple)  # so that this is no patch
    monkeypatch.setenv("MEM_LIMIT", "4000000000")
    for method in ("finetune", "lexicon"):
        crec_lab.compare([method], tiny, seeds=range(5), epochs=1, width=4, reuse=False)
    assert asked == [4, 2]  # 0.8 and 1.2 GB for each worker, and for this process


def test_workers_start_where_the_temporary_folder_has_an_accent(tmp_path):
    (folder := tmp_path / "Zoë Müller").mkdir()
    script = "from crec_lab.lab.experiments.pool import *; print(*in_workers([int], 1))"
    variables = dict.fromkeys(["TMPDIR", "TEMP", "JOBLIB_TEMP_FOLDER"], str(folder))
    assert python("-c", script, **variables).stdout.strip() == b"(0, None)"


def note_the_process(folder):
    time.sleep(0.2)  # so that a second worker would take the next call
    (folder / str(os.getpid())).touch()


@pytest.mark.parametrize("threads", ["", "1,1"])
def test_one_worker_is_one_process_and_outlives_an_exit(tmp_path, monkeypatch, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    calls = [sys.exit, *[partial(note_the_process, tmp_path)] * 3]
    reasons = dict(pool.in_workers(calls, 1))
    assert reasons == {0: "SystemExit: ", 1: None, 2: None, 3: None}
    assert len([*tmp_path.iterdir()]) == 1


def test_an_exit_in_a_method_is_no_success(tiny):
    class Exits(crec_lab.Method):
        def end_task(self, task):
            sys.exit(0)

    with pytest.raises(InputError, match="called sys.exit"):
        crec_lab.run(Exits, tiny, **QUICK)


def test_the_readmes_commands_need_no_unix_shell():
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    commands = [line for line in readme.splitlines() if line.startswith(("crec-lab", "pip"))]
    assert commands
    for command in commands:  # PowerShell has no backslash for that, and makes a list at a comma
        assert not re.search(r"[\\,]", re.sub(r'".*?"|#.*', "", command)), command
