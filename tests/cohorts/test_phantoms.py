import csv
import json
import re
from collections import Counter

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from tfnodule.cohorts.phantoms import write_kdsb, write_luna16
from tfnodule.errors import InputError
from tfnodule.scans.phantom import make_phantom

RATED = "annotations_with_malignancy.csv"


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def contents(folder, pattern="*.*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob(pattern)}


def rated_malignant(folder):
    return {row["seriesuid"] for row in rows(folder / RATED) if np.mean(json.loads(row["mal_details"])) > 3}


def hu_at(image, centre_xyz):
    return image.GetPixel(image.TransformPhysicalPointToIndex([float(value) for value in centre_xyz]))


@pytest.fixture(scope="module")
def luna16(tmp_path_factory):
    folder = tmp_path_factory.mktemp("luna16")
    write_luna16(folder, count=25, seed=3)
    return folder


def test_luna16_nodules_are_where_simpleitk_looks_for_them(luna16):
    images = {path.stem: sitk.ReadImage(path) for path in luna16.glob("subset?/*.mhd")}
    assert sorted(images) == (luna16 / "seriesuids.csv").read_text().split()
    assert (-1, 0, 0, 0, -1, 0, 0, 0, 1) in {image.GetDirection() for image in images.values()}
    annotations = rows(luna16 / "annotations.csv")
    assert len(annotations) > len(images) == 25
    for row in annotations:
        assert -350 < hu_at(images[row["seriesuid"]], [row[f"coord{axis}"] for axis in "XYZ"]) < 1000


def test_luna16_subsets_share_the_malignant_patients(luna16):
    malignant = rated_malignant(luna16)
    subsets = Counter(path.parent.name for path in luna16.rglob("*.mhd") if path.stem in malignant)
    assert subsets == {f"subset{number}": 1 for number in range(10)}


@pytest.mark.parametrize("name", ["annotations.csv", "annotations_excluded.csv", RATED])
def test_luna16_tables_have_the_real_columns(luna16, real_data, name):
    ours, real = ((folder / name).read_text().splitlines()[0] for folder in (luna16, real_data / "luna16"))
    assert ours == real


def test_shuffled_ratings_say_nothing_of_the_truth(luna16, tmp_path):
    write_luna16(tmp_path, count=25, seed=3, shuffle_labels=True)
    for pattern in ("*.raw", "*.mhd", "annotations.csv"):
        assert contents(tmp_path, pattern) == contents(luna16, pattern)
    truth, told = rated_malignant(luna16), rated_malignant(tmp_path)
    assert len(told & truth) / 10 == len(told - truth) / 15 == 0.4


def test_kdsb_folders_hold_the_labelled_phantoms(tmp_path):
    write_kdsb(tmp_path, count=7, seed=1)
    labels = {row["id"]: row["cancer"] for row in rows(tmp_path / "stage1_labels.csv")}
    assert sorted(labels) == sorted(path.name for path in (tmp_path / "stage1").iterdir())
    for index in range(7):
        phantom = make_phantom(1, index=index, malignant=index < 3)
        folder = tmp_path / "stage1" / phantom.scan.patient_id
        files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
        assert re.search(r"stage1/[0-9a-f]{32}/[0-9a-f]{32}\.dcm$", files[0])
        assert pydicom.dcmread(files[0]).PatientID == folder.name
        assert labels[folder.name] == str(int(index < 3))
        image = sitk.ReadImage(files)
        for nodule in phantom.nodules:
            index_zyx = tuple(phantom.scan.to_index(nodule.centre_xyz).round().astype(int))
            assert hu_at(image, nodule.centre_xyz) == phantom.scan.hu[index_zyx]


def test_shuffled_kdsb_labels_are_a_permutation(tmp_path):
    labels = []
    for shuffle in (False, True):
        write_kdsb(tmp_path / str(shuffle), count=5, seed=1, shuffle_labels=shuffle)
        labels.append([row["cancer"] for row in rows(tmp_path / str(shuffle) / "stage1_labels.csv")])
    assert labels[0] != labels[1]
    assert sorted(labels[0]) == sorted(labels[1])


@pytest.mark.parametrize("write", [write_luna16, write_kdsb])
def test_workers_change_nothing(tmp_path, write):
    for workers in (1, 2):
        write(tmp_path / str(workers), count=3, seed=0, workers=workers, shuffle_labels=True)
    assert contents(tmp_path / "1") == contents(tmp_path / "2") != {}


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds"):
        write_luna16(tmp_path, count=1, seed=0)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize(("name", "value"), [("count", 0), ("seed", -1), ("workers", 0), ("scale", 0)])
def test_a_bad_setting_leaves_no_folder(tmp_path, name, value):
    with pytest.raises(InputError, match=f"{name} .* not {value}"):
        write_kdsb(tmp_path / "cohort", **{"count": 1, "seed": 0, name: value})
    assert not any(tmp_path.iterdir())
