import numpy as np
import pytest
from scipy import ndimage

from tfnodule.candidates.outlines import guess_diameter_mm, outline
from tfnodule.cohorts.tables import read_points
from tfnodule.scans.grid import Grid
from tfnodule.scans.read import read_scan
from tfnodule.scans.scan import Scan

GRID = Grid.around((0, 0, 0), shape=(100, 100, 100), spacing_mm=0.5)
X, Y, Z = np.moveaxis(GRID.to_world(np.moveaxis(np.indices(GRID.shape), 0, -1)), -1, 0)
RADIUS = np.sqrt(X**2 + Y**2 + Z**2)


def lung_with(shape, hu=30):
    blurred = ndimage.gaussian_filter(np.where(shape, hu, -850.0), 1)
    return Scan(hu=(blurred + np.random.default_rng(0).normal(0, 20, GRID.shape)).astype(np.int16), grid=GRID)


@pytest.mark.parametrize("hu", [30, -500])
@pytest.mark.parametrize(("diameter_mm", "guess_mm"), [(5, 6.5), (12, 10), (25, 27)])
def test_a_ball_is_measured_whatever_the_finders_guess(diameter_mm, guess_mm, hu):
    scan = lung_with(ball := diameter_mm / 2 >= RADIUS, hu)
    found = outline(scan, (0.4, 0, -0.3), guess_mm)
    assert found.diameter_mm == pytest.approx(diameter_mm, abs=0.4)
    assert found.mean_hu == pytest.approx(scan.hu[ball].mean(), abs=25)


@pytest.mark.parametrize(
    ("shape", "error_mm"),
    [
        ((RADIUS <= 6) | (np.hypot(X, Y) < 1), 0.3),
        ((RADIUS <= 6) & (RADIUS > 2), 0.3),
        ((RADIUS <= 6) | (X > 5.5), 1.0),
    ],
    ids=["vessel", "cavity", "wall"],
)
def test_neighbours_and_holes_change_little(shape, error_mm):
    assert outline(lung_with(shape), (0, 0, 0), 12).diameter_mm == pytest.approx(12, abs=error_mm)


@pytest.mark.parametrize("diameter_mm", [5, 16, 25, 40])
def test_a_listed_place_is_measured_without_any_estimate(diameter_mm):
    scan = lung_with(diameter_mm / 2 >= RADIUS)
    assert outline(scan, (1, 0, 0), guess_diameter_mm(scan, (1, 0, 0))).diameter_mm == pytest.approx(
        diameter_mm, abs=0.5
    )


def test_a_listed_place_in_air_or_deep_in_tissue_has_no_size():
    assert guess_diameter_mm(lung_with(RADIUS < 0), (0, 0, 0)) is None
    solid = Scan(
        hu=np.zeros((40, 40, 40), np.int16), grid=Grid.around((0, 0, 0), shape=(40, 40, 40), spacing_mm=2)
    )
    assert guess_diameter_mm(solid, (0, 0, 0)) is None


def test_without_an_edge_it_is_the_finders_ball():
    assert outline(lung_with(RADIUS < 0), (0, 0, 0), 9).diameter_mm == pytest.approx(9, abs=0.1)


@pytest.mark.parametrize("patient", ["LIDC-IDRI-0001", "LIDC-IDRI-0005"])
def test_real_nodules_come_near_the_radiologists_diameters(real_data, patient):
    scan, nodules = (
        read_scan(real_data / "lidc" / patient),
        read_points(real_data / "luna16/annotations.csv", "diameter_mm"),
    )
    for row in nodules.by_scan()[scan.series_uid]:
        found = outline(scan, nodules.centres_xyz[row], 1.2 * nodules.values[row])
        assert found.diameter_mm == pytest.approx(nodules.values[row], rel=0.2)
