import os
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import matplotlib
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import crec_lab
from crec_lab.lab.datasets.scenes import SCENES_PER_SPLIT, built_in_scenes, generate_scenes
from tests.support import QUICK, write_pets

# pytest has a process on each core, so more threads here or in a kernel would only wait.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
matplotlib.use("agg")  # on a desktop, pyplot would open windows

FEW_SCENES = {"train": 200, "val": 100, "test": 200}
ONE_WORKER = str(10**9)  # bytes of memory
WHOLE = "CREC_LAB_TEST_CACHE"  # with all the scenes; pytest's processes share it


def pytest_configure(config):
    config.pluginmanager.register(NotebookKernels())
    if WHOLE not in os.environ:
        folder = TemporaryDirectory()
        os.environ[WHOLE] = folder.name
        config.add_cleanup(folder.cleanup)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.suffix == ".ipynb":  # its cells need one kernel
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


class NotebookKernels:
    """A plugin, since a conftest's own hook would not be called for a file outside tests/."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item):
        """The solutions under nbval train at full size. Their kernels start here."""
        with pytest.MonkeyPatch.context() as patch:
            if item.path.suffix == ".ipynb":
                patch.setenv("CREC_LAB_CACHE", os.environ[WHOLE])
                patch.setenv("MEM_LIMIT", ONE_WORKER)  # pytest has a process on each core already
            return (yield)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Tests leave the user's cache alone. In theirs, the built-in scenes are few."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CREC_LAB_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        with mock.patch.dict(SCENES_PER_SPLIT, FEW_SCENES):
            built_in_scenes()
        yield folder


@pytest.fixture
def one_worker(monkeypatch):
    """A worker takes longer to start than a small run takes to train."""
    monkeypatch.setenv("MEM_LIMIT", ONE_WORKER)


@pytest.fixture
def short_training(one_worker, monkeypatch):
    """A notebook's kernel trains briefly on few scenes, and reuses what others have trained."""
    monkeypatch.setenv("PYTHONSTARTUP", str(Path(__file__).with_name("short_training.py")))
    monkeypatch.setenv("CREC_LAB_CACHE", str(Path(os.environ[WHOLE], "few")))
    with mock.patch.dict(SCENES_PER_SPLIT, FEW_SCENES):
        built_in_scenes()


@pytest.fixture
def whole_scenes(monkeypatch):
    monkeypatch.setenv("CREC_LAB_CACHE", os.environ[WHOLE])


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("CREC_LAB_TEST_DATA")):
        pytest.skip("CREC_LAB_TEST_DATA does not name a folder of real RefCOCO data")
    return Path(folder).resolve()  # tests change their folder, and on Windows its drive


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A small copy of the built-in scenes."""
    folder = tmp_path_factory.mktemp("data") / "scenes"
    generate_scenes(folder, 1, {"train": 60, "val": 40, "test": 40})
    return folder


@pytest.fixture(scope="session")
def benchmark(scenes):
    tasks = "person, animal+food, kitchen+vehicle+indoor"
    return crec_lab.load_benchmark(scenes, features="pixels", tasks=tasks, min_word_count=1)


@pytest.fixture(scope="session")
def runs(benchmark):
    methods = ["joint", "finetune", "mas", "dmm"]
    options = {"capacity": 20, "importance_samples": 8}
    return crec_lab.compare(methods, benchmark, seeds=[0, 1], workers=1, **QUICK, **options)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Two tasks of eight training examples, with label features."""
    return crec_lab.load_benchmark(**write_pets(tmp_path_factory.mktemp("pets")))


@pytest.fixture
def steps():
    """Grows by one with each step of any optimiser."""
    taken = []
    with register_optimizer_step_post_hook(lambda *_: taken.append(1)):
        yield taken


@pytest.fixture(params=["mattnet", "cm-att-erase"])
def backbone(request):
    return request.param


@pytest.fixture
def model_and_loader(benchmark, backbone):
    """A model whose BatchNorm statistics have left their initial values."""
    settings = {"width": 8, "word_dropout": 0.3, "margin": 0.2, "batch_size": 9}
    model = crec_lab.new_model(benchmark, backbone=backbone, **settings)
    loader = crec_lab.Loader(benchmark, model)
    torch.manual_seed(0)
    for _ in range(20):
        with torch.no_grad():
            model(loader.load(benchmark.tasks[0].ids["train"][:30]))
    return model, loader
