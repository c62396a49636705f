import csv
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from tests.scans.itk_geometry import voxels_xyz
from tfnodule.scans.grid import Grid
from tfnodule.scans.lungs import find_lungs
from tfnodule.scans.phantom import make_phantom
from tfnodule.scans.read import read_scan
from tfnodule.scans.scan import Scan

AIR, LUNG, TISSUE = -1000, -850, 30
CHEST = Grid(shape=(90, 130, 180), spacing=(3, 2.1, 1.9), origin_xyz=np.array([-170, -135, -133.5]))
WHOLE_BODY = replace(CHEST, shape=(300, 130, 180), origin_xyz=np.array([-170, -135, -500]))


class Chest:
    """A life-size body along z, with lungs 110 x 140 x 200 mm at x = ±70, to paint more on."""

    def __init__(self, grid=CHEST):
        self.grid, self.xyz = grid, voxels_xyz(grid).astype(np.float32)
        self.hu = np.full(grid.shape, AIR, np.int16)
        self.paint(TISSUE, (0, 0, 0), (150, 100, np.inf))
        self.lung = self.paint(LUNG, (-70, 0, 0), (55, 70, 100)) | self.paint(LUNG, (70, 0, 0), (55, 70, 100))

    def paint(self, hu, centre_xyz, radii_mm):
        offsets = (self.xyz - np.float32(centre_xyz)) / np.float32(radii_mm)
        inside = np.einsum("...i,...i", offsets, offsets) < 1
        self.hu[inside] = hu
        return inside

    def search(self, box=np.s_[:, :, :]):
        """The mask of `box`, having checked that it hides nothing of the lungs as first painted."""
        lungs = find_lungs(Scan(hu=self.hu[box], grid=self.grid.crop(box)))
        assert lungs.contains(self.xyz[box][self.lung[box]]).all()
        return lungs


def assert_tight(lungs):
    assert lungs.notes == ()
    assert not lungs.contains([(0, -97, 0), (0, 110, 0), (160, 0, 0), (0, 0, -130)]).any()
    assert np.all(np.array(lungs.box(1).shape[1:]) <= (165, 280))


def assert_whole(lungs, cause):
    assert lungs.mask.all()
    (note,) = lungs.notes
    assert cause in note


def test_a_plain_chest_gets_its_lungs_the_mediastinum_and_a_margin():
    lungs = Chest().search()
    assert_tight(lungs)
    assert lungs.contains([(0, 0, 0), (129, 0, 0), (70, 74, 0), (-70, 0, 110)]).all()
    assert lungs.box(1).shape[0] <= 240
    assert 3.2 < lungs.volume_litres < 8


def test_the_numbers_are_parameters():
    scan = Scan(hu=Chest().hu, grid=CHEST)
    margin = np.subtract(find_lungs(scan, dilation_mm=14).box(1).shape, find_lungs(scan).box(1).shape)
    assert_allclose(margin, 8, atol=1)
    assert find_lungs(scan, erosion_mm=8).volume_litres < find_lungs(scan, erosion_mm=0).volume_litres
    assert_whole(find_lungs(scan, threshold_hu=-900), "no lungs")


@pytest.mark.parametrize(
    ("centre_xyz", "radius_mm"),
    [
        pytest.param((125, 0, 0), 6, id="nodule on the wall"),
        pytest.param((15, 0, 0), 12, id="nodule on the mediastinum"),
        pytest.param((70, 0, 0), 25, id="mass"),
        pytest.param((120, 0, 0), 30, id="mass on the side wall"),
        pytest.param((-70, 65, 0), 30, id="mass on the back wall"),
        pytest.param((70, 0, 85), 40, id="mass that fills an apex"),
        pytest.param((-70, 0, -85), 40, id="mass that fills a base"),
    ],
)
@pytest.mark.parametrize("cavity", [False, True])
def test_a_lesion_hides_no_lung(centre_xyz, radius_mm, cavity):
    chest = Chest()
    chest.paint(TISSUE, centre_xyz, radius_mm)
    if cavity:
        chest.paint(AIR, centre_xyz, radius_mm / 2)
    lungs = chest.search()
    assert lungs.contains(centre_xyz)
    assert_tight(lungs)


def test_an_airway_may_open_to_the_room():
    chest = Chest()
    chest.paint(AIR, (0, 0, 40), (60, 8, 8))
    chest.paint(AIR, (0, 0, 140), (9, 9, 110))
    chest.hu[-3:] = AIR
    assert_tight(chest.search())


def test_a_wound_that_opens_a_lung_to_the_room_hides_nothing():
    chest = Chest()
    chest.paint(AIR, (130, 0, 0), (40, 15, 15))
    assert chest.search().contains((70, 0, 0))


@pytest.mark.parametrize("scale", [0, 0.25, 0.5])
def test_a_collapsed_lung_is_searched(scale):
    chest = Chest()
    chest.paint(TISSUE, (70, 0, 0), (56, 71, 101))
    if scale:
        chest.paint(LUNG, (60, 0, 20), np.multiply((55, 70, 100), scale))
    assert_whole(chest.search(), "one lung")


def test_a_lung_that_is_only_smaller_is_covered_by_its_mirror_image():
    chest = Chest()
    chest.paint(TISSUE, (70, 0, 0), (56, 71, 101))
    chest.paint(LUNG, (60, 0, 20), (45, 56, 75))
    assert_tight(chest.search())


def test_lungs_that_are_nearly_airless_are_searched():
    chest = Chest()
    chest.hu[chest.lung] = TISSUE
    for x in (-70, 70):
        chest.paint(LUNG, (x, 0, 0), (16, 16, 60))
    assert_whole(chest.search(), "little aerated lung")


@pytest.mark.parametrize("slices", [np.s_[:45], np.s_[45:], np.s_[40:50], np.s_[45:46]])
def test_part_of_a_chest_keeps_a_tight_mask(slices):
    assert_tight(Chest().search(np.s_[slices, :, :]))


def test_no_field_of_view_hides_any_lung():
    rng, chest = np.random.default_rng(0), Chest()
    for _ in range(40):
        cuts = (rng.uniform(0, 0.48, (3, 2)) * (rng.random((3, 2)) < 0.5)).T * CHEST.shape
        box = tuple(map(slice, cuts[0].astype(int), CHEST.shape - cuts[1].astype(int)))
        assert chest.search(box).volume_litres > 0


def test_a_round_field_of_view_that_cuts_the_lungs_is_noted():
    chest = Chest()
    outside = np.hypot(chest.xyz[..., 0], chest.xyz[..., 1]) > 110
    chest.hu[outside], chest.lung[outside] = AIR, False
    assert_whole(chest.search(), "field of view")


def test_a_whole_body_is_searched_in_the_chest_alone():
    chest = Chest(WHOLE_BODY)
    chest.paint(AIR, (0, -40, -300), (110, 30, 30))
    chest.paint(-800, (60, 0, -400), 15)
    chest.paint(AIR, (0, -50, 330), 25)
    lungs = chest.search()
    assert_tight(lungs)
    assert lungs.box(1).shape[0] <= 240


def test_the_table_and_a_blanket_are_left_out():
    chest = Chest()
    chest.paint(200, (0, 116, 0), (160, 18, np.inf))
    chest.paint(AIR, (0, 116, 0), (145, 11, np.inf))
    chest.paint(-880, (0, -116, 0), (150, 16, np.inf))
    assert_tight(chest.search())


def test_heavy_noise_changes_little():
    chest = Chest()
    noisy = chest.hu + np.random.default_rng(0).normal(0, 250, CHEST.shape)
    chest.hu = noisy.clip(min=-1024).astype(np.int16)
    assert_tight(chest.search())


@pytest.mark.parametrize("hu", [AIR, LUNG, TISSUE])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 20, 30)])
def test_a_tiny_scan_is_searched_to_its_very_edges(hu, shape):
    grid = Grid(shape=shape, spacing=(5, 0.7, 0.6), origin_xyz=np.array([10, -20, 300]))
    lungs = find_lungs(Scan(hu=np.full(shape, hu, np.int16), grid=grid))
    assert_whole(lungs, "no lungs")
    assert lungs.contains(grid.to_world([[-0.49] * 3, np.array(shape) - 0.51])).all()
    assert not lungs.contains(grid.to_world([-0.6, 0, 0]))
    assert grid.contains(voxels_xyz(lungs.box(1))).all()
    assert lungs.on_grid(lungs.box(1)).all()
    assert lungs.volume_litres == pytest.approx(np.prod(shape) * 5 * 0.7 * 0.6 / 1e6)


@pytest.mark.parametrize("direction", [np.diag([-1, -1, 1]), Rotation.from_rotvec([0.1, 0, 0.2]).as_matrix()])
def test_the_scan_may_lie_in_any_orientation(direction):
    assert_tight(Chest(replace(CHEST, direction=direction, origin_xyz=direction @ CHEST.origin_xyz)).search())


def test_the_box_just_holds_the_mask_and_on_grid_agrees_with_contains():
    lungs = Chest().search()
    box = lungs.box(3)
    mask = lungs.on_grid(box)
    assert mask.dtype == bool
    assert all(mask.take(end, axis).any() for axis in range(3) for end in ([0, 1], [-2, -1]))
    assert mask.sum() * 3**3 / 1e6 == pytest.approx(lungs.volume_litres, rel=0.01)
    assert np.mean(mask == lungs.contains(voxels_xyz(box))) > 0.99
    assert lungs.contains(np.empty((0, 3))).shape == (0,)


@pytest.mark.parametrize("index", range(6))
def test_a_phantom_has_its_nodules_inside(index):
    phantom = make_phantom(0, malignant=index % 2, index=index)
    lungs = find_lungs(phantom.scan)
    assert lungs.notes == ()
    assert all(lungs.contains(nodule.centre_xyz) for nodule in phantom.nodules)


@pytest.mark.parametrize(("patient", "count"), [("LIDC-IDRI-0001", 1 + 25), ("LIDC-IDRI-0005", 2 + 30)])
def test_real_nodules_and_lesser_findings_lie_inside(real_data, patient, count):
    scan = read_scan(real_data / "lidc" / patient)
    tables = [real_data / "luna16" / name for name in ("annotations.csv", "annotations_excluded.csv")]
    rows = [row for table in tables for row in csv.reader(table.read_text().splitlines())]
    lungs = find_lungs(scan)
    assert lungs.contains([row[1:4] for row in rows if row[0] == scan.series_uid]).sum() == count
    assert lungs.notes == ()
    assert np.prod(lungs.box(1).shape) < 0.5 * np.prod(scan.grid.isotropic(1).shape)
