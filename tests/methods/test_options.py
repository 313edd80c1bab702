from dataclasses import dataclass, field

import pytest

import crec_lab
from crec_lab import ER, MEM, WIM
from crec_lab.lab.experiments.run_spec import RunSpec
from crec_lab.lab.experiments.sweeps.grid import read_grid
from crec_lab.lab.recipes import RECIPE_OPTIONS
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


def test_two_bases_bring_the_options_of_both():
    class Both(MEM, WIM):
        strength = 5

    assert options_of(Both()) == options_of(crec_lab.DMM(strength=5))
    [(name, method)] = (
        RunSpec([Both(strength=2)], [0], "laptop", {"capacity": 3}).methods("real").items()
    )
    assert (name, method.strength, method.capacity) == ("Both(strength=2)", 2, 3)


def test_positional_required_and_mutable_options_work_as_in_any_dataclass():
    @dataclass
    class Mine(crec_lab.Method):
        needed: int
        sizes: list = field(default_factory=list)
        hidden: int = field(default=1, init=False)

    assert options_of(Mine(4, [5])) == {"needed": 4, "sizes": [5]}
    assert Mine(1).sizes is not Mine(1).sizes
    with pytest.raises(TypeError, match="needed"):
        Mine()


def assigned(method, **attributes):
    for name, value in attributes.items():
        setattr(method, name, value)
    return method


class OwnInit(crec_lab.DMM):
    def __init__(self, half):
        super().__init__(capacity=2 * half)


TUNED, OWN = RECIPE_OPTIONS["real"][crec_lab.DMM]["strength"], crec_lab.DMM.strength


@pytest.mark.parametrize(
    ("method", "overrides", "name", "strength"),
    [
        ("dmm", {}, "dmm", TUNED),
        (crec_lab.DMM, {}, "dmm", TUNED),
        (crec_lab.DMM(), {}, "dmm", TUNED),
        (type("Mine", (crec_lab.DMM,), {}), {}, "Mine", TUNED),
        (crec_lab.DMM(capacity=5), {}, "dmm(capacity=5)", TUNED),
        (OwnInit(2), {}, "OwnInit(capacity=4)", TUNED),
        (crec_lab.DMM, {"strength": OWN}, "dmm", OWN),
        (crec_lab.DMM(strength=OWN), {}, f"dmm(strength={OWN})", OWN),
        (assigned(crec_lab.DMM(), strength=OWN), {}, f"dmm(strength={OWN})", OWN),
        (type("Mine", (crec_lab.DMM,), {"strength": OWN}), {}, "Mine", OWN),
    ],
)
def test_an_option_that_nobody_set_follows_the_recipe(method, overrides, name, strength):
    built = RunSpec([method], [0], "laptop", overrides).methods("real")
    assert TUNED != OWN and (built[name].strength, built[name].by_share) == (strength, True)


def test_the_recipe_reaches_post_init_and_leaves_the_instance_and_its_memory_alone():
    class Mine(crec_lab.DMM):
        def __post_init__(self):
            super().__post_init__()
            self.half = self.strength / 2

    given = assigned(Mine(), buffer=[3, 4])
    [built] = RunSpec([given], [0], "laptop", {}).methods("real").values()
    assert (built.half, built.buffer) == (TUNED / 2, [3, 4])
    assert (given.strength, given.half) == (OWN, OWN / 2)


def test_a_name_and_its_class_are_the_same_run(tiny):
    runs = [crec_lab.run(m, tiny, epochs=1, width=4) for m in ("dmm", crec_lab.DMM, crec_lab.DMM())]
    assert len({run.folder for run in runs}) == 1


@pytest.mark.parametrize("stream", ["languages", "clues"])
def test_a_stream_has_its_own_strengths_in_python_and_in_a_grid(stream, tmp_path):
    own = RECIPE_OPTIONS[stream][crec_lab.EWC]["strength"]
    benchmark = crec_lab.load_benchmark(tasks=stream)
    [job] = RunSpec([crec_lab.EWC], [0], "laptop", {}).jobs(benchmark, None)
    assert job.method.strength == own != crec_lab.EWC.strength
    grid = f'methods = "ewc"\ntasks = "{stream}"\nstrength = [{own}, {crec_lab.EWC.strength}]'
    (tmp_path / "grid.toml").write_text(grid)
    names = [cell.name for cell in read_grid(str(tmp_path / "grid.toml")).points]
    assert names == ["ewc", f"ewc(strength={crec_lab.EWC.strength})"]
