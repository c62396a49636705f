import numpy as np
import pytest

from tfnodule.candidates.extraction import clumps, fitted, malignant


def test_touching_cells_above_a_half_are_one_nodule():
    cells = np.zeros((8, 8, 8))
    cells[1, 1, 1], cells[2, 2, 2], cells[3, 3, 3], cells[4, 4, 4] = 0.6, 0.9, 0.5, 1.0
    alone, pair = clumps(cells)
    assert alone.cells_zyx.tolist() == [[4, 4, 4]]
    assert pair.box == (slice(1, 3),) * 3
    assert pair.centre_zyx == pytest.approx([1.6] * 3)


def test_a_nodule_keeps_its_proportions_and_is_padded_with_zeros():
    cube = fitted(np.full((16, 32, 64), 1000, np.uint16), 32)
    wanted = np.zeros((32, 32, 32, 1), np.uint16)
    wanted[12:20, 8:24] = 1000
    np.testing.assert_array_equal(cube, wanted)


@pytest.mark.parametrize(
    ("cancer", "rule", "share", "wanted"),
    [
        (True, "patient", 0.7, [1, 1, 1, 1]),
        (True, "largest", 0.7, [0, 1, 1, 1]),
        (True, "largest", 0.9, [0, 1, 0, 1]),
        (True, "largest", 1.0, [0, 1, 0, 0]),
        (False, "patient", 0.7, [0, 0, 0, 0]),
        (False, "largest", 0.7, [0, 0, 0, 0]),
    ],
)
def test_labelling_rules(cancer, rule, share, wanted):
    assert malignant([6, 10, 7, 9], cancer=cancer, rule=rule, share=share).tolist() == wanted
    assert not len(malignant([], cancer=cancer, rule=rule, share=share))
