import numpy as np
import pytest
from pycocotools import mask

from crec_lab import load_dataset
from crec_lab.data.boxes import Boxes, iou
from crec_lab.data.geometry import measure, nearest_neighbours, offsets
from tests.support import tiny_annotations, write_refer


def test_location_and_offsets_by_hand(tmp_path):
    dataset = load_dataset(write_refer(tmp_path, *tiny_annotations()))
    geometry = measure(dataset.objects, dataset.images)
    assert geometry.location[1] == pytest.approx([0.6, 0, 0.79, 0.38, 0.08])
    assert geometry.peer_offsets[0, 0] == pytest.approx([5.5, -0.5, 7.5, 0.5, 2])
    assert geometry.context_offsets[0, 0] == pytest.approx([2.5, 0, 3.5, 0.5, 0.5])
    assert geometry.context.tolist()[0] == [2, 1, -1, -1, -1]
    assert not geometry.peer_offsets[0, 1:].any() and not geometry.context_offsets[3].any()


def test_a_box_with_no_area_has_finite_offsets():
    xywh = np.array([[5, 5, 0, 0], [0, 0, 640, 480]], dtype=np.float32)
    assert np.isfinite(offsets(xywh, np.array([[1], [0]]))).all()


@pytest.mark.parametrize("seed", range(5))
def test_neighbours_equal_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    rows = sorted(
        (rng.integers(8), rng.integers(3), rng.uniform(1, 99, 4).tolist()) for _ in range(60)
    )
    boxes = Boxes.from_rows(rows)
    centres = boxes.xywh[:, :2] + boxes.xywh[:, 2:] / 2
    for row, (peers, context) in enumerate(zip(*nearest_neighbours(boxes), strict=True)):
        distance = np.linalg.norm(centres - centres[row], axis=1)
        others = [j for j in distance.argsort() if j != row and rows[j][0] == rows[row][0]]
        same = [j for j in others if rows[j][1] == rows[row][1]]
        different = [j for j in others if j not in same]
        assert peers.tolist() == (same + [-1] * 5)[:5]
        assert context.tolist() == (different + same + [-1] * 5)[:5]


def test_iou_by_hand():
    assert iou([0, 0, 2, 2], [[1, 1, 2, 2], [0, 0, 2, 2], [2, 0, 2, 2]]).tolist() == [1 / 7, 1, 0]
    assert iou([3, 3, 0, 0], [3, 3, 0, 0]) == 0


@pytest.mark.parametrize("seed", range(5))
def test_iou_equals_pycocotools(seed):
    first, second = np.random.default_rng(seed).uniform(0, 50, (2, 20, 4))
    np.testing.assert_allclose(iou(first[:, None], second), mask.iou(first, second, [0] * 20))
