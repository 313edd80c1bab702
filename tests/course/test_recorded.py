"""The recorded results that the notebooks show."""

import pandas as pd
import pytest

import crec_lab
from crec_lab import course
from crec_lab.course.recorded_runs import STREAMS
from crec_lab.lab.support.places import bundled


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_recorded_runs_come_by_seed_and_method():
    table, runs = course.recorded("scenes", ["w-im", "dmm"], "BWT"), course.measured("scenes")
    assert list(table) == ["w-im", "dmm"] and table.count().tolist() == [5, 5]
    assert table.dmm[2] == runs.query("method == 'dmm' and seed == 2").BWT.item()
    orders = ["CRefCOCO, OWL-ViT", "CRefCOCO, OWL-ViT, people last"]
    first, last = (course.recorded(order, ["first-task"])["first-task"] for order in orders)
    assert len(first) == len(last) == 3 and first.min() > last.max()
    with pytest.raises(crec_lab.InputError, match="Unknown method 'mine'"):
        course.recorded("scenes", ["mine"])


@pytest.mark.parametrize("stream", [stream for stream in STREAMS if stream != "paper"])
def test_every_stream_has_its_controls_and_says_whether_it_sees_pixels(stream):
    controls = course.recorded(stream, ["finetune", "first-task", "joint"])
    assert len(controls) >= 3 and controls.notna().all(axis=None)
    runs = course.measured(STREAMS[stream].grid)
    [features] = set(runs.features[runs.experiment == STREAMS[stream].experiment])
    says = "no pixels" if features in ("labels", "blind") else "with pixels"
    assert says in controls.columns.name
    assert says in texts(course.plot_measured(stream, ["joint"]))[0]


def test_a_figure_has_the_papers_difference_and_our_interval_either_way_round():
    paper = course.plot_measured("paper", ["dmm"], "m-em-random")
    assert texts(paper)[1:] == ["+6.7"]  # 76.12 - 69.43
    stream = "CRefCOCO, OWL-ViT"
    assert "+5.2 (+1.8 to +8.6)" in texts(course.plot_measured(stream, ["first-task"]))
    assert "−5.2 (−8.6 to −1.8)" in texts(course.plot_measured(stream, ["finetune"], "first-task"))
    with pytest.raises(crec_lab.InputError, match="finetune, first-task"):
        course.plot_measured(stream, ["dmm"], "mas")


def test_the_assignment_has_room():
    """Joint training's lead over plain replay is three times the ± of any paired difference."""
    table = pd.read_csv(bundled("data") / "measured" / "streams-differences.csv")
    table = table[(table.baseline == "er(capacity=20)") & (table.metric == "LA")]
    gap = table.difference[table.method == "joint"].item()
    assert len(table) >= 2 and (gap >= 3 * (table.high - table.difference)).all()
