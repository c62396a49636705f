"""Features of shapes whose values follow from geometry."""

import numpy as np
import pytest
from scipy import ndimage

from tfnodule.candidates.feature_names import FEATURE_NAMES
from tfnodule.candidates.features import candidate_features
from tfnodule.scans.grid import Grid
from tfnodule.scans.lungs import Lungs
from tfnodule.scans.scan import Scan

CENTRE_XYZ = (30.0, -5.0, 12.0)
LUNGS = Lungs(mask=np.ones((9, 9, 9), bool), grid=Grid.around((0, 0, 0), shape=(9, 9, 9), spacing_mm=20))


def features(axes_mm, spacing=(0.5, 0.5, 0.5), density=lambda offsets: 0):
    shape = tuple(round(40 / mm) for mm in spacing)
    origin_xyz = CENTRE_XYZ - ((np.array(shape) - 1) / 2 * spacing)[::-1]
    grid = Grid(shape=shape, spacing=spacing, origin_xyz=origin_xyz)
    offsets = grid.to_world(np.moveaxis(np.indices(shape), 0, -1)) - CENTRE_XYZ
    inside = np.linalg.norm(offsets / np.divide(axes_mm, 2), axis=-1) <= 1
    hu = ndimage.gaussian_filter(np.where(inside, density(offsets), -850.0), np.divide(0.3, spacing))
    scan = Scan(hu=np.rint(hu).astype(np.int16), grid=grid)
    return dict(zip(FEATURE_NAMES, candidate_features(scan, LUNGS, CENTRE_XYZ), strict=True))


def test_there_are_14_classes():
    assert len({name.split("_")[0] for name in FEATURE_NAMES}) == 14


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 0.5), (1.25, 0.7, 0.7)])
@pytest.mark.parametrize("diameter_mm", [8, 16])
def test_a_ball_measures_the_same_at_any_spacing(spacing, diameter_mm):
    found = features([diameter_mm] * 3, spacing)
    # Under a Gaussian of variance r²/3, a ball of contrast c has this central curvature times variance.
    strength_hu = 850 * np.sqrt(2 / np.pi) * np.sqrt(3) * np.exp(-1.5)
    curvature = -strength_hu * 12 / diameter_mm**2
    wanted = {
        "geometric_diameter_mm": diameter_mm,
        "geometric_surface_mm2": np.pi * diameter_mm**2,
        "geometric_sphericity": 1,
        "eigenvalue_long_axis_mm": diameter_mm,
        "eigenvalue_short_axis_mm": diameter_mm,
        "gradient_convergence": 1,
        "context_from_midline_mm": 30,
        "context_height_mm": 12,
        "context_lung_share": 1,
        "contrast_hu": 850,
        "blobness_hu": strength_hu,
        "hessian_lowest_hu_per_mm2": curvature,
        "hessian_highest_hu_per_mm2": curvature,
    }
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, rel=0.15)
    assert found["greylevel_p90_hu"] == 0
    assert found["border_irregularity"] < 0.04
    assert found["skewness"] < 0  # Only the rim differs from the core, and it is darker.


def test_an_ellipsoid_has_its_axes():
    found, ball = features([14, 12, 9]), features([12] * 3)
    axes = [found[f"eigenvalue_{name}_axis_mm"] for name in ("long", "middle", "short")]
    assert axes == pytest.approx([14, 12, 9], abs=0.7)
    assert found["border_irregularity"] > 3 * ball["border_irregularity"]
    assert found["blobness_hu"] < ball["blobness_hu"] / 2


def test_mottling_shows_in_the_texture_and_the_histogram():
    even = features([16] * 3)
    mottled = features([16] * 3, density=lambda offsets: 200 * np.sin(offsets[..., 0] * 1.5))
    for name in ("radiomic_entropy_bits", "intensity_deviation_hu", "gradient_mean_hu_per_mm"):
        assert mottled[name] > even[name]
    for name in ("radiomic_uniformity", "texture_homogeneity", "kurtosis_excess"):
        assert mottled[name] < even[name]


@pytest.mark.filterwarnings("error")
def test_a_place_with_nothing_in_it_has_finite_features():
    found = features([8] * 3, density=lambda offsets: -850)
    assert np.isfinite(list(found.values())).all()
    assert (found["contrast_hu"], found["blobness_hu"], found["intensity_mean_hu"]) == (0, 0, -850)
