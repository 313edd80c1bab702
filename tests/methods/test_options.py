from dataclasses import dataclass, field

import pytest

import crec_lab
from crec_lab import ER, MEM, WIM
from crec_lab.lab.experiments.request import Request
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
        Request([Both(strength=2)], [0], "laptop", {"capacity": 3}).methods("real").items()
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


@pytest.mark.parametrize(
    ("method", "overrides", "told"),
    [
        (type("Mine", (crec_lab.DMM,), {}), {}, True),
        (crec_lab.DMM(capacity=5), {}, True),
        (crec_lab.DMM, {"strength": 0.3}, False),
        (type("Mine", (crec_lab.DMM,), {"strength": 2}), {}, False),
        ("dmm", {}, False),
    ],
)
def test_a_class_that_misses_the_recipes_strength_is_told(scenes, method, overrides, told):
    real = crec_lab.load_benchmark(scenes, tasks="person")
    object.__setattr__(real.dataset, "name", "refcoco")
    notes = list(Request([method], [0], "laptop", overrides).warnings(real))
    assert sum('strength=0.3, while "dmm", given by name, has 10.0' in n for n in notes) == told
    assert sum("set by_share=True" in note for note in notes) == (method != "dmm")
    assert len(notes) == told + (method != "dmm")
