import numpy as np
import pytest

from tfnodule.candidates.pooling import patient_features


def test_each_group_of_features_follows_its_definition():
    crops = np.empty((2, 8, 8, 8, 3))
    crops[:] = (1, 0, 0)
    crops[0, :4] = (0.1, 0.3, 0.6)  # A quarter of all the cells.
    features = patient_features(list(crops), np.array([0.15, 0.45, 0.45, 0.95]))
    assert features.shape == (113,)
    histograms = np.zeros((3, 32))
    histograms[[0, 1, 2], [31, 0, 0]] = 0.75 * 32
    histograms[[0, 1, 2], [3, 9, 19]] = 0.25 * 32
    assert features[:96] == pytest.approx(histograms.ravel())
    assert features[96] == 2
    assert features[97:103] == pytest.approx([4, 0.15, 0.95, 0.5, np.sqrt(0.33 / 4), 2])
    assert features[103:] == pytest.approx([0, 2.5, 0, 0, 5, 0, 0, 0, 0, 2.5])


def test_without_a_nodule_all_are_zero():
    assert patient_features([], np.empty(0)).tolist() == [0] * 113
