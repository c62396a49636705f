import numpy as np

from tfnodule.inference import planes


def test_the_map_is_the_mean_of_the_three_planes(monkeypatch):
    monkeypatch.setattr(planes, "PIXELS_PER_CALL", 200)
    volume = np.zeros((9, 8, 7), np.uint8)
    volume[4, 3, 2] = 240
    # A network that repeats the slice before marks the next voxel along each axis, in one map of the three.
    mapped = planes.mean_of_planes(lambda slices: slices[1:-3], volume)
    assert np.argwhere(mapped).tolist() == [[4, 3, 3], [4, 4, 2], [5, 3, 2]]
    assert set(mapped[mapped > 0]) == {80}
