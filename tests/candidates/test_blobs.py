import numpy as np
import pytest

from tfnodule.candidates.blobs import find_blobs

Z, Y, X = np.indices((64, 64, 64))


def ball(centre_zyx, diameter):
    distance = np.linalg.norm(np.stack([Z, Y, X], -1) - centre_zyx, axis=-1)
    return np.clip(diameter / 2 - distance + 0.5, 0, 1)


@pytest.mark.parametrize("diameter", [5, 9, 14, 22])
def test_a_ball_is_found_at_its_centre_and_size_and_a_tube_is_not(diameter):
    centre_zyx, tube = (30.3, 24.6, 25.2), np.hypot(Y - 52, X - 50) < 3
    centres_zyx, diameters_mm, strengths = find_blobs(900 * (ball(centre_zyx, diameter) + tube), 1)
    assert centres_zyx[0] == pytest.approx(centre_zyx, abs=0.5)
    assert diameters_mm[0] == pytest.approx(diameter, rel=0.15)
    assert strengths[0] == pytest.approx(0.3 * 900, rel=0.2)
    assert (strengths[centres_zyx[:, 1] > 46] < 0.05 * strengths[0]).all()


def test_an_even_volume_has_none():
    assert not len(find_blobs(np.full((20, 20, 20), -800), 1)[0])
