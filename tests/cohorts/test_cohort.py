import numpy as np
import pytest

from tfnodule.cohorts.cohort import Nodule, counted
from tfnodule.scans.grid import Grid


@pytest.mark.parametrize(
    ("ratings", "malignant"), [((), None), ((2, 4, 3), None), ((3, 3, 3, 4), True), ((3, 3, 2), False)]
)
def test_malignant_is_a_mean_rating_above_three(ratings, malignant):
    assert Nodule((0, 0, 0), 5, ratings).malignant is malignant


def test_the_default_mask_is_a_ball_within_its_bounds():
    nodule = Nodule((10, -20, 30), 8)
    grid = Grid.around((11, -20, 29), shape=(50, 40, 44), spacing_mm=0.25)
    inside_xyz = grid.to_world(np.argwhere(nodule.mask_on(grid)))
    assert len(inside_xyz) * 0.25**3 == pytest.approx(np.pi / 6 * 8**3, rel=0.02)
    assert inside_xyz.mean(axis=0) == pytest.approx((10, -20, 30))
    assert nodule.bounds.tolist() == [[6, -24, 26], [14, -16, 34]]


def test_a_note_counts_all_and_shows_a_few():
    assert counted("left out", set("edcba")) == ["left out: 5 ('a', 'b', 'c', ...)"]
    assert counted("left out", []) == []
