import os
from pathlib import Path

import pytest
import torch

import crec_lab
from crec_lab.batching.loader import Loader
from crec_lab.config import Settings
from crec_lab.data.scenes import generate_scenes
from crec_lab.runs.job import new_model
from tests.support import QUICK

torch.set_num_threads(1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Handouts and solutions stay in one process, where they share a cache and so their runs."""
    for item in items:
        if item.path.suffix == ".ipynb" or item.originalname.startswith("test_an_unsolved_handout"):
            item.add_marker(pytest.mark.xdist_group("course"))


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Tests leave the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CREC_LAB_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("CREC_LAB_TEST_DATA")):
        pytest.skip("CREC_LAB_TEST_DATA does not name a folder of real RefCOCO data")
    return Path(folder)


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


@pytest.fixture(params=["mattnet", "cm-att-erase"])
def backbone(request):
    return request.param


@pytest.fixture
def model_and_loader(benchmark, backbone):
    """A model whose BatchNorm statistics have left their initial values."""
    settings = Settings(backbone=backbone, width=8, word_dropout=0.3)
    model = new_model(benchmark, settings, seed=0)
    loader = Loader(benchmark, settings, model.reads_whole_images)
    for _ in range(20):
        with torch.no_grad():
            model(loader.training_batch(benchmark.tasks[0].ids["train"][:30]))
    return model, loader
