from dataclasses import dataclass, field, replace

import pytest
import torch

import crec_lab
from crec_lab import ER, MEM, WIM
from crec_lab.lab.experiments.run_spec import RunSpec
from crec_lab.lab.experiments.sweeps.grid import read_grid
from crec_lab.lab.recipes import facts_of, tuned_options
from crec_lab.methods.options import options_of


class Small(ER):
    capacity = 7


@dataclass
class Decorated(ER):
    capacity = 7


@dataclass
class Grandchild(Small):
    sizes: list = field(default_factory=list)


class OwnInit(Small):
    def __init__(self, **options):
        super().__init__(**options)


class Annotated(ER):
    capacity: int = 7
    anchor: float


class SecondBase(WIM, Small):
    pass


@pytest.mark.parametrize("kind", [Small, Decorated, Grandchild, OwnInit, Annotated, SecondBase])
def test_a_subclass_gets_the_default_that_it_writes(kind):
    assert (kind().capacity, kind(capacity=9).capacity, ER().capacity) == (7, 9, 120)
    with pytest.raises(crec_lab.InputError, match="capacity must be"):
        kind(capacity=0)
    with pytest.raises(TypeError, match="capcity"):
        kind(capcity=1)


def built(method, benchmark, **overrides):
    [job] = RunSpec([method], [0], "laptop", overrides).jobs(benchmark, None)
    return job.label, job.code.method.build()


def test_two_bases_bring_the_options_of_both(tiny):
    class Both(MEM, WIM):
        strength = 5

    assert options_of(Both()) == options_of(crec_lab.DMM(strength=5))
    assert options_of(replace(Both(strength=2), capacity=3)) == options_of(
        Both(strength=2, capacity=3)
    )
    name, method = built(Both(strength=2), tiny, capacity=3)
    assert (name, method.strength, method.capacity) == ("Both(strength=2)", 2, 3)


def test_positional_required_and_mutable_options_work_as_in_any_dataclass():
    @dataclass
    class Mine(crec_lab.Method):
        needed: int
        sizes: list = field(default_factory=list)
        hidden: list = field(default_factory=list, init=False)

    assert options_of(Mine(4, [5])) == {"needed": 4, "sizes": [5]}
    assert Mine(1).sizes is not Mine(1).sizes and Mine(1).hidden == []
    with pytest.raises(TypeError, match="needed"):
        Mine()


def assigned(method, **attributes):
    for name, value in attributes.items():
        setattr(method, name, value)
    return method


class OwnInit(crec_lab.DMM):
    def __init__(self, half=3):
        super().__init__(capacity=2 * half)


TUNED, OWN = 3.0, 0.1  # DMM's strength on real data, and on the scenes


@pytest.mark.parametrize(
    ("method", "overrides", "name", "strength"),
    [
        ("dmm", {}, "dmm", TUNED),
        (crec_lab.DMM, {}, "dmm", TUNED),
        (crec_lab.DMM(), {}, "dmm", TUNED),
        (replace(crec_lab.DMM()), {}, "dmm", TUNED),
        (OwnInit, {}, "OwnInit", TUNED),
        (type("Mine", (crec_lab.DMM,), {}), {}, "Mine", TUNED),
        (crec_lab.DMM(capacity=5), {}, "dmm(capacity=5)", TUNED),
        (OwnInit(2), {}, "OwnInit(capacity=4)", TUNED),
        (crec_lab.DMM, {"strength": OWN}, "dmm", OWN),
        (crec_lab.DMM(strength=OWN), {}, f"dmm(strength={OWN})", OWN),
        (assigned(crec_lab.DMM(), strength=OWN), {}, f"dmm(strength={OWN})", OWN),
        (type("Mine", (crec_lab.DMM,), {"strength": OWN}), {}, "Mine", OWN),
    ],
)
def test_an_option_that_nobody_set_follows_the_recipe(tiny, method, overrides, name, strength):
    label, method = built(method, tiny, **overrides)
    assert (label, method.strength, method.by_share) == (name, strength, True)


def test_a_method_prints_no_value_that_it_may_not_train_with():
    assert repr(crec_lab.ER(capacity=7)) == "ER(capacity=7, replay_size=TUNED)"


def test_a_class_is_built_once_with_its_final_options_and_after_seeding(tiny):
    builds = []

    @dataclass
    class Projected(crec_lab.DMM):
        size: int = 4

        def __post_init__(self):
            super().__post_init__()
            builds.append(self.strength)
            self.projection = torch.randn(self.size)

    def drawn(method, **options):
        return crec_lab.run(method, tiny, epochs=1, **options).checkpoint()["method"]["projection"]

    first = drawn(Projected, size=9)
    assert builds == [TUNED] and len(first) == 9
    assert first.equal(drawn(Projected(), size=9)) and not first.equal(
        drawn(Projected, size=9, seed=1)
    )


def test_what_was_assigned_to_an_instance_is_kept_and_forbids_an_override(tiny):
    given = assigned(crec_lab.DMM(), buffer=[3, 4])
    _, method = built(given, tiny)
    assert method.buffer == [3, 4] and method.buffer is not given.buffer
    with pytest.raises(crec_lab.InputError, match="its own buffer, which may depend on capacity"):
        built(given, tiny, capacity=1)


def test_a_name_and_its_class_are_the_same_run(tiny):
    runs = [crec_lab.run(m, tiny, epochs=1, width=4) for m in ("dmm", crec_lab.DMM, crec_lab.DMM())]
    assert len({run.folder for run in runs}) == 1


@pytest.mark.parametrize(("stream", "own"), [("languages", 300), ("clues", 1000)])
def test_a_stream_has_its_own_strengths_in_python_and_in_a_grid(stream, own, tmp_path):
    assert built(crec_lab.EWC, crec_lab.load_benchmark(tasks=stream))[1].strength == own
    grid = f'methods = "ewc"\ntasks = "{stream}"\nstrength = [{own}, 100]'
    (tmp_path / "grid.toml").write_text(grid)
    names = [point.job(tmp_path).label for point in read_grid(str(tmp_path / "grid.toml")).points]
    assert names == ["ewc", "ewc(strength=100)"]


def test_a_published_benchmark_has_its_own_strength_and_its_neighbours_the_safe_one(real_data):
    def strength(overrides=None, **options):
        whole = crec_lab.load_benchmark(real_data / "full/refcoco.zip", **options)
        return built("w-im", whole, **overrides or {})[1].strength

    if not (real_data / "full").is_dir():
        pytest.skip("CREC_LAB_TEST_DATA has no folder `full` with the whole of RefCOCO")
    assert (strength(), strength(order="reversed"), strength({"online": True})) == (10, 1, 1)


def test_any_part_of_refcoco_with_people_last_gets_the_strengths_of_that_order(real_data):
    part = crec_lab.load_benchmark(real_data / "photos", features="blind", order="reversed")
    facts = facts_of(part, "laptop") | {"features": "owl-vit", "online": False}
    options = tuned_options(crec_lab.MAS, facts | {"backbone": "mattnet"})
    assert options["strength"] == 0.1
