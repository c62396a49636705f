from dataclasses import replace

import numpy as np
import pytest

import tfnodule
from tests.scans.formats import write_any
from tfnodule.inference.model import Model
from tfnodule.inference.networks import LocalNetworks
from tfnodule.records import RecordSet, streams
from tfnodule.runs.run import Run
from tfnodule.scans.grid import Grid
from tfnodule.scans.phantom import make_phantom


@pytest.fixture(scope="module")
def model(patient_run):
    return tfnodule.load(patient_run)


def centres(prediction):
    return np.array([finding.centre_xyz for finding in prediction.findings])


def test_predict_sees_the_cubes_that_convert_wrote(model, patients, scans):
    records = RecordSet.open(patients)
    record = next(streams.in_order(records, records.shards([9])).as_numpy_iterator())
    prediction = model.predict(tfnodule.read_scan(scans[-3]))
    assert prediction.series_uid == streams.scan_id(record)
    np.testing.assert_allclose(centres(prediction), record["centres_xyz"], atol=0.01)
    assert prediction.score == pytest.approx(
        float(model.runs[0].load_network()(record["cubes"][None])[0, 0]), abs=1e-4
    )
    assert not prediction.seen_in_training


@pytest.mark.parametrize("seed", range(6))
def test_any_orientation_spacing_and_format_gives_the_same_candidates(model, seed, tmp_path):
    phantom, rng = make_phantom(77, malignant=True), np.random.default_rng(seed)
    grid, nodule = phantom.scan.grid, phantom.nodules[0]
    spacing = tuple(rng.uniform([1, 0.6, 0.6], [2, 0.9, 0.9]).round(3))
    shape = tuple(int(size) for size in np.multiply(grid.shape, grid.spacing) / spacing)
    scan = phantom.scan.on_grid(replace(grid, shape=shape, spacing=spacing))

    stored = tfnodule.read_scan(write_any(scan, tmp_path, kind=seed, rng=rng))
    found = centres(model.predict(stored))
    np.testing.assert_allclose(found, centres(model.predict(scan)), atol=0.05)
    assert np.linalg.norm(found - nodule.centre_xyz, axis=1).min() < nodule.diameter_mm / 4


@pytest.mark.parametrize("shape", [(3, 20, 20), (40, 40, 40)])
def test_a_tiny_scan_without_lungs_is_searched_whole_and_scores_finitely(model, shape):
    grid = Grid.around((0, 0, 0), shape=shape, spacing_mm=1)
    prediction = model.predict(tfnodule.Scan(hu=np.full(shape, -900, np.int16), grid=grid))
    assert 0 < prediction.score < 1
    assert "whole" in " ".join(prediction.notes)


def test_a_training_scan_is_known_under_another_name(model, scans):
    assert model.predict(replace(tfnodule.read_scan(scans[0]), series_uid="ct")).seen_in_training


def test_scans_of_varied_sizes_trace_each_network_once(patient_run):
    networks = LocalNetworks()
    model = Model([Run.open(patient_run)], networks)
    for seed, scale in enumerate([1, 1.15, 1.3]):
        model.predict(make_phantom(seed, malignant=True, scale=scale).scan)
    assert [each.experimental_get_tracing_count() for each in networks._signatures.values()] == [1, 1]
