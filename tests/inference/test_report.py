import json
import re

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from tests.scans.formats import write_any
from tfnodule.cohorts.tables import read_points
from tfnodule.inference.pictures import overview
from tfnodule.scans.phantom import make_phantom

PHANTOM = make_phantom(77, malignant=True)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return write_any(PHANTOM.scan, tmp_path_factory.mktemp("scan"), kind=4, rng=np.random.default_rng(1))


@pytest.fixture(scope="module")
def out(made, stored, finder):
    return made("result", "predict", stored, "--model", finder, "--label-maps")


@pytest.fixture(scope="module")
def number(out):
    """Of the finding on the largest nodule."""
    distances_mm = np.linalg.norm(
        read_points(out / "findings.csv").centres_xyz - PHANTOM.nodules[0].centre_xyz, axis=1
    )
    return int(distances_mm.argmin()) + 1


def test_a_finding_has_its_nodules_size_density_and_side(out, number):
    finding, nodule = (
        json.loads((out / "results/scan.json").read_text())["prediction"]["findings"][number - 1],
        PHANTOM.nodules[0],
    )
    assert finding["diameter_mm"] == pytest.approx(nodule.diameter_mm, rel=0.1)
    assert -250 < finding["mean_hu"] < 100
    assert finding["side"] == (
        "left" if PHANTOM.scan.to_index(nodule.centre_xyz)[2] > PHANTOM.scan.hu.shape[2] / 2 else "right"
    )


def test_the_pages_are_offline_and_fold_unlikely_findings_away(out):
    page, probabilities = (
        (out / "reports/scan.html").read_text(),
        read_points(out / "findings.csv", "probability").values,
    )
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert page.partition("<details>")[0].count("<h3>") == (probabilities >= 0.5).sum() > 0
    assert page.count("<h3>") == len(probabilities)
    assert 'href="reports/scan.html"' in (out / "index.html").read_text()


def test_the_overview_has_the_head_up_and_the_patients_left_on_the_right():
    left_front_top = PHANTOM.scan.to_world(np.multiply(PHANTOM.scan.hu.shape, (0.9, 0.2, 0.7)))
    assert overview(PHANTOM.scan).place(left_front_top) == pytest.approx((70, 20, 10), abs=1.5)


def test_the_markups_are_the_findings_in_lps(out):
    (markup,) = json.loads((out / "markups/scan.mrk.json").read_text())["markups"]
    assert markup["coordinateSystem"] == "LPS"
    positions = [point["position"] for point in markup["controlPoints"]]
    np.testing.assert_allclose(positions, read_points(out / "findings.csv").centres_xyz, atol=1e-3)


def test_the_label_map_lies_voxel_for_voxel_on_the_file(out, stored, number):
    labels, scan = nibabel.load(out / "labels/scan.nii.gz"), nibabel.load(stored)
    assert labels.shape == scan.shape
    np.testing.assert_allclose(labels.affine, scan.affine, atol=1e-3)
    assert np.median(scan.get_fdata()[labels.get_fdata() == number]) > -200
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(sitk.ReadImage(out / "labels/scan.nii.gz"))
    np.testing.assert_allclose(shapes.GetCentroid(number), PHANTOM.nodules[0].centre_xyz, atol=1.5)
