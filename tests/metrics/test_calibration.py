import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import expit

from tfnodule.metrics.calibration import Calibration


def test_the_default_changes_nothing():
    assert Calibration().apply([[0, 0.3, 1]]).tolist() == [[0, 0.3, 1]]


@pytest.mark.parametrize(("slope", "intercept"), [(1, 0), (0.2, 1), (8, -2)])
def test_recovers_a_known_distortion(slope, intercept):
    random = np.random.default_rng(0)
    true_logits = random.normal(0, 1.5, 20_000)
    labels = random.random(len(true_logits)) < expit(true_logits)
    fitted = Calibration.fit(labels, expit((true_logits - intercept) / slope))
    assert (fitted.slope, fitted.intercept) == pytest.approx((slope, intercept), rel=0.05, abs=0.05)
    assert Calibration.model_validate_json(fitted.model_dump_json()) == fitted
    assert f"{fitted.slope:.3f}" in fitted.describe()


@pytest.mark.parametrize("scale", [1, 1e-4])
def test_weights_undo_balanced_training(scale):
    labels = np.arange(6000) % 2
    # Unit normals at -1 and 1 have a log-likelihood ratio of 2x.
    scores = expit(2 * np.random.default_rng(0).normal(2 * labels - 1))
    weights = np.where(labels, 1, 400) * scale
    fitted = Calibration.fit(labels, scores, weights)
    assert (fitted.slope, fitted.intercept) == pytest.approx((1, -np.log(400)), abs=0.15)
    assert np.average(fitted.apply(scores), weights=weights) == pytest.approx(1 / 401, rel=0.01)


@pytest.mark.parametrize("margin", [0, 0.001, 0.2, 0.49])
def test_a_dozen_separable_patients_give_no_certainty(margin):
    fitted = Calibration.fit([0] * 8 + [1] * 4, [margin] * 8 + [1 - margin] * 4)
    low, high = fitted.apply([margin, 1 - margin])
    assert 0.05 < low < high < 0.95


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_gives_the_identity(label):
    assert Calibration.fit([label] * 3, [0.1, 0.5, 0.9]) == Calibration()


@pytest.mark.parametrize("size", [2, 12, 5000])
@pytest.mark.filterwarnings("error")
def test_the_ranking_survives_a_model_that_is_always_wrong(size):
    scores = np.linspace(0, 1, size)
    calibrated = Calibration.fit(scores < 0.5, scores).apply(scores)
    assert (np.diff(calibrated) > 0).all()


def test_a_reversing_slope_is_refused():
    with pytest.raises(ValidationError):
        Calibration(slope=-1)
