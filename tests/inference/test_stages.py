"""Stages between the finder and the patient: rescoring, mining and re-ranking."""

import numpy as np
import pytest

import tfnodule
from tfnodule.cohorts.tables import read_points, write_table
from tfnodule.records import RecordSet, streams
from tfnodule.runs.run import Run

CUBES = ["--records", "candidates", "--cube-size", 32]


@pytest.fixture(scope="module")
def mined(made, luna16, candidate_run):
    return made(
        "mined",
        "convert",
        "luna16",
        luna16,
        *CUBES,
        "--finder",
        candidate_run,
        "--mine",
        candidate_run,
        "--negatives",
        2,
    )


def test_the_weights_of_mined_records_add_up_to_all_candidates(mined, candidate_run):
    records = RecordSet.open(mined)
    weights = [
        each["weight"] for each in streams.in_order(records, records.manifest.shards).as_numpy_iterator()
    ]
    assert sum(weights) == pytest.approx(sum(scan.candidates for scan in records.manifest.scans))
    assert len(weights) < sum(weights)
    assert records.manifest.mined_with == Run.open(candidate_run).card.id


def test_a_malignancy_classifier_reranks_and_names_the_score(cli, mined, candidate_run, scans, tmp_path):
    cli("fit", "malignancy", mined, "--start-from", candidate_run, "--epochs", 1, "--out", tmp_path)
    assert list(Run.open(tmp_path).stages) == ["finder", "candidate", "malignancy"]
    prediction = tfnodule.load(tmp_path).predict(scans[-1])
    products = [each.probability * each.malignancy for each in prediction.findings]
    assert products == sorted(products, reverse=True)
    assert (prediction.score, prediction.score_name) == (products[0], "phantom_suspicion")
    rescored = {
        each.centre_xyz: each.probability for each in tfnodule.load(candidate_run).predict(scans[-1]).findings
    }
    assert prediction.findings[0].probability == rescored[prediction.findings[0].centre_xyz]


def test_a_run_from_a_list_takes_any_finder(cli, luna16, finder, scans, tmp_path):
    nodules = read_points(luna16 / "annotations.csv")
    pairs = zip(nodules.seriesuids, nodules.centres_xyz, strict=True)
    rows = [[name, *(centre_xyz + 15 * step), 1 - step] for name, centre_xyz in pairs for step in (0, 1)]
    write_table(tmp_path / "list.csv", ["seriesuid", "coordX", "coordY", "coordZ", "class"], rows)
    records, run = tmp_path / "records", tmp_path / "run"
    cli("convert", "luna16", luna16, *CUBES, "--candidates", tmp_path / "list.csv", "--out", records)
    cli("fit", "candidate", records, "--epochs", 1, "--out", run)
    assert "needs --finder or --candidates" in cli(
        "predict", scans[0], "--model", run, "--out", tmp_path, status=2
    )
    rescored, found = (
        model.predict(scans[0]).findings
        for model in (tfnodule.load(run, finder=finder), tfnodule.load(finder))
    )
    assert {each.centre_xyz for each in rescored} == {each.centre_xyz for each in found}
    assert not np.isin([each.probability for each in rescored], [each.probability for each in found]).any()
