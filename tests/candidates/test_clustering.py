import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from tests.scans.itk_geometry import voxels_xyz
from tfnodule.candidates import clustering
from tfnodule.candidates.clustering import find_candidates
from tfnodule.scans.grid import Grid

GRID = Grid.around((0, 0, 0), shape=(71, 81, 161), spacing_mm=1)


def balls(*shapes, grid=GRID):
    """A map of ellipsoids, each given as (centre_xyz, radii_mm, value)."""
    xyz = voxels_xyz(grid)
    layers = [
        value * (np.linalg.norm((xyz - centre) / radii, axis=-1) <= 1) for centre, radii, value in shapes
    ]
    return np.max(layers, axis=0).astype(np.uint8)


def centres(probability, **options):
    return np.array([each.centre_xyz for each in find_candidates(probability, GRID, **options)])


@pytest.mark.parametrize("spacing_mm", [0.7, 1, 1.5])
def test_a_ball_gives_its_place_size_and_probability(spacing_mm):
    grid = Grid.around((100, -50, 700), shape=(40, 50, 60), spacing_mm=spacing_mm)
    centre_xyz = (104.2, -53.1, 701.4)
    (found,) = find_candidates(balls((centre_xyz, 7, 204), (centre_xyz, 10, 60), grid=grid), grid)
    assert_allclose(found.centre_xyz, centre_xyz, atol=0.15)
    assert found.diameter_mm == pytest.approx(14, abs=0.3)
    assert found.probability == 0.8


def test_a_small_cluster_is_weighted_and_counts_missing_voxels_as_zero():
    probability = np.zeros(GRID.shape, np.uint8)
    probability[35, 40, 79:82] = 50, 51, 204
    (found,) = find_candidates(probability, GRID)
    assert found.centre_xyz == pytest.approx((0.8, 0, 0))
    assert found.probability == 1 / 20


def test_nothing_above_the_threshold_gives_nothing():
    assert find_candidates(balls(((0, 0, 0), 5, 100)), GRID, threshold=0.5) == []
    assert find_candidates(np.zeros(GRID.shape, np.uint8), GRID, threshold=0) == []


def test_a_map_of_floats_is_refused():
    with pytest.raises(TypeError, match="float32"):
        find_candidates(np.ones(GRID.shape, np.float32), GRID)


def test_the_rankings_favour_the_peak_or_the_bulk():
    probability = balls(((-75, 0, 0), 10, 100), ((0, 0, 0), 3, 250), ((60, 0, 0), 5, 200))
    assert_allclose(centres(probability)[:, 0], [0, 60, -73.7], atol=0.3)
    assert_allclose(centres(probability, ranking="crop")[:, 0], [-73.7, 60, 0], atol=0.3)
    assert_allclose(centres(probability, ranking="crop", count=1)[:, 0], [-73.7], atol=0.3)


def test_ties_go_to_the_greater_mass_and_then_to_the_first_in_the_array():
    probability = balls(((-40, 0, 9), 4, 255), ((0, 0, 0), 4, 255), ((40, 0, 0), 6, 255))
    assert_allclose(centres(probability)[:, 0], [40, 0, -40], atol=1e-9)


@pytest.mark.parametrize(("weak", "bridge"), [(255, 230), (120, 70), (120, 105), (80, 60)])
@pytest.mark.parametrize("strong_radius_mm", [6, 22])
def test_a_nodule_bridged_to_a_stronger_blob_comes_free(weak, bridge, strong_radius_mm):
    shapes = ((-20, 0, 0), strong_radius_mm, 255), ((20, 0, 0), 4, weak), ((0, 0, 0), (22, 2, 2), bridge)
    assert_allclose(centres(balls(*shapes)), [(-20, 0, 0), (20, 0, 0)], atol=1e-9)


def test_the_size_limit_is_in_millimetres():
    grid = Grid.around((0, 0, 0), shape=(21, 21, 41), spacing_mm=2)
    probability = balls(((-14, 0, 0), 6, 255), ((14, 0, 0), 6, 255), ((0, 0, 0), (14, 3, 3), 99), grid=grid)
    assert len(find_candidates(probability, grid)) == 2
    assert len(find_candidates(probability, grid, max_size_mm=42)) == 1


@pytest.mark.parametrize("value", [120, 255])
@pytest.mark.parametrize("ripple", [0, 10])
def test_a_flat_mass_gives_one_candidate(value, ripple):
    probability = balls(((10, 5, 0), 25, value))
    probability -= np.random.default_rng(0).integers(0, ripple + 1, GRID.shape, np.uint8) * (probability > 0)
    (found,) = find_candidates(probability, GRID)
    assert_allclose(found.centre_xyz, (10, 5, 0), atol=0.1)
    assert found.diameter_mm == pytest.approx(50, abs=0.3)


@pytest.mark.parametrize("value", [128, 255])
def test_a_constant_map_gives_its_middle(value):
    assert_allclose(centres(np.full(GRID.shape, value, np.uint8)), [(0, 0, 0)], atol=1e-9)


@pytest.mark.parametrize("background", ["specks", "flood"])
def test_a_nodule_stands_out_from_an_untrained_background(background):
    probability = np.random.default_rng(0).integers(100, 160, GRID.shape, np.uint8)
    if background == "specks":
        probability *= np.indices(GRID.shape).sum(axis=0) % 2 == 0
    assert np.count_nonzero(probability) > clustering.FLOOD_VOXELS / 2
    found = centres(np.maximum(probability, balls(((30, -10, 5), 4, 240))))
    assert len(found) == 20
    assert_allclose(found[0], (30, -10, 5), atol=1)


def smooth_map(seed, shape=GRID.shape):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape, np.float32), 2)
    return (field / field.std() * 80 - 30).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("seed", range(3))
def test_clusters_that_fit_agree_with_scipy(seed):
    probability = smooth_map(seed)
    labels, _ = ndimage.label(probability >= 153)
    expected = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        values = probability[box] * (labels[box] == label)
        centre_xyz = GRID.crop(box).to_world(ndimage.center_of_mass(values))
        expected.append((np.sort(values, axis=None)[-20:].sum(), values.sum(), centre_xyz))
    expected.sort(key=lambda cluster: cluster[:2], reverse=True)
    assert_allclose(centres(probability, threshold=0.6, max_size_mm=99), [each[2] for each in expected[:20]])


@pytest.mark.parametrize("seed", range(3))
def test_the_best_few_are_the_start_of_the_full_list_in_any_memory_order(seed):
    probability = smooth_map(seed)
    everything = find_candidates(probability, GRID, count=10_000)
    scores = [each.probability for each in everything]
    assert scores == sorted(scores, reverse=True)
    assert find_candidates(np.asfortranarray(probability), GRID) == everything[:20]
