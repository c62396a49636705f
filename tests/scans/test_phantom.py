from itertools import combinations

import numpy as np
import pytest
from pydicom.uid import UID
from scipy import ndimage

from tfnodule.errors import InputError
from tfnodule.scans.phantom import PHANTOM_UID_ROOT, is_phantom, make_phantom


@pytest.fixture(scope="module")
def phantoms():
    return [make_phantom(0, index=index, malignant=index % 2 == 1) for index in range(30)]


def test_the_same_arguments_give_the_same_phantom(phantoms):
    again = make_phantom(0, index=1, malignant=np.True_, scale=1)
    assert np.array_equal(again.scan.hu, phantoms[1].scan.hu)
    assert again.scan.series_uid == phantoms[1].scan.series_uid


def test_different_scans_never_share_an_identifier(phantoms):
    others = [
        make_phantom(10**30, malignant=False),
        make_phantom(0, malignant=True),
        make_phantom(0, malignant=False, scale=1.1),
    ]
    scans = [phantom.scan for phantom in phantoms + others]
    assert len({scan.series_uid for scan in scans}) == len({scan.patient_id for scan in scans}) == len(scans)
    assert all(UID(scan.series_uid).is_valid and is_phantom(scan.series_uid) for scan in scans)


@pytest.mark.parametrize("uid", ["", "1.3.6.1.4.1.14519.5.2.1.6279.6001.1", f"{PHANTOM_UID_ROOT}1.2"])
def test_other_uids_are_not_phantoms(uid):
    assert not is_phantom(uid)


def test_lungs_lie_in_a_closed_body_with_an_open_trachea(phantoms):
    for phantom in phantoms:
        hu = phantom.scan.hu
        assert hu.dtype == np.int16
        assert hu.shape == phantom.scan.grid.shape
        parts, _ = ndimage.label(hu < -400)
        inside = (parts > 0) & (parts != parts[0, 0, 0])
        assert 0.3 < inside.mean() < 0.5
        assert -890 < np.median(hu[inside]) < -810
        assert inside[-1].any()


def test_spacing_varies(phantoms):
    slice_mm, row_mm, _ = np.transpose([phantom.scan.spacing for phantom in phantoms])
    assert 1 <= slice_mm.min() < 1.3 < 2.2 < slice_mm.max() <= 2.5
    assert 0.7 <= row_mm.min() < 0.75 < 0.95 < row_mm.max() <= 1


def test_only_malignant_patients_have_malignant_nodules(phantoms):
    for index, phantom in enumerate(phantoms):
        kinds = [nodule.malignant for nodule in phantom.nodules]
        assert kinds.count(True) in ((1, 2) if index % 2 else (0,))
        assert kinds.count(False) <= 3


def test_nodules_lie_apart_at_their_stated_place_and_size(phantoms):
    ratios = {False: [], True: []}
    for phantom in phantoms:
        scan = phantom.scan
        solid_xyz = scan.to_world(np.argwhere(scan.hu > -420))
        for nodule in phantom.nodules:
            assert scan.hu[tuple(scan.to_index(nodule.centre_xyz).round().astype(int))] > -350
            near = np.linalg.norm(solid_xyz - nodule.centre_xyz, axis=1) < 0.65 * nodule.diameter_mm
            diameter_mm = (near.sum() * np.prod(scan.spacing) * 6 / np.pi) ** (1 / 3)
            ratios[nodule.malignant].append(diameter_mm / nodule.diameter_mm)
        for one, other in combinations(phantom.nodules, 2):
            assert (
                np.linalg.norm(one.centre_xyz - other.centre_xyz) > (one.diameter_mm + other.diameter_mm) / 2
            )
    assert np.median(ratios[False]) == pytest.approx(1, abs=0.05)
    # The stated diameter leaves out the spicules, whose roots are counted here.
    assert 1 < np.median(ratios[True]) < 1.1
    assert min(ratios[False] + ratios[True]) > 0.85


def test_scale_enlarges_the_chest():
    scan = make_phantom(0, malignant=True, scale=1.5).scan
    assert np.multiply(scan.hu.shape, scan.spacing) == pytest.approx([144, 150, 210], abs=2.5)


@pytest.mark.parametrize("scale", [0.5, 100, float("nan")])
def test_an_unusable_scale_is_refused(scale):
    with pytest.raises(InputError, match=f"scale .* not {scale}"):
        make_phantom(0, malignant=False, scale=scale)
