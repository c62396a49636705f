import numpy as np
import pytest
from sklearn import metrics

from tfnodule.errors import InputError
from tfnodule.metrics.classification import ClassificationMetrics, classification_metrics


def sample(seed, size=120):
    random = np.random.default_rng(seed)
    labels = (random.random(size) < 0.3).astype(int)
    scores = np.clip(random.normal(0.35 + 0.25 * labels, 0.2).round(1 + seed % 3), 0.01, 0.99)
    return labels, scores, random.uniform(1, 30, size)


def reference(labels, scores, weights):
    called = scores >= 0.5
    base_rate = np.full(len(labels), np.average(labels, weights=weights))
    return {
        "recall": metrics.recall_score(labels, called, sample_weight=weights),
        "precision": metrics.precision_score(labels, called, sample_weight=weights),
        "specificity": metrics.recall_score(labels, called, pos_label=0, sample_weight=weights),
        "f1": metrics.f1_score(labels, called, sample_weight=weights),
        "accuracy": metrics.accuracy_score(labels, called, sample_weight=weights),
        "auc": metrics.roc_auc_score(labels, scores, sample_weight=weights),
        "pr_auc": metrics.average_precision_score(labels, scores, sample_weight=weights),
        "log_loss": metrics.log_loss(labels, scores, sample_weight=weights),
        "base_rate_log_loss": metrics.log_loss(labels, base_rate, sample_weight=weights),
        "brier": metrics.brier_score_loss(labels, scores, sample_weight=weights),
    }


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_scikit_learn(seed):
    labels, scores, weights = sample(seed)
    weights = weights if seed % 2 else None
    result = classification_metrics(labels, scores, weights=weights, resamples=0)
    expected = reference(labels, scores, weights)
    assert result.model_dump(include=set(expected)) == pytest.approx(expected)
    matrix = [
        [result.true_negatives, result.false_positives],
        [result.false_negatives, result.true_positives],
    ]
    np.testing.assert_allclose(matrix, metrics.confusion_matrix(labels, scores >= 0.5, sample_weight=weights))
    assert (result.count, result.positives) == (len(labels), labels.sum())
    assert ("weighted" in result.describe()) == (weights is not None)


def test_intervals_agree_with_scikit_learn_on_resampled_patients():
    labels, scores, weights = sample(0)
    patients = np.arange(len(labels)) % 10
    random, resampled = np.random.default_rng(3), []
    for _ in range(20):
        rows = np.concatenate([np.flatnonzero(patients == drawn) for drawn in random.integers(10, size=10)])
        resampled.append(reference(labels[rows], scores[rows], weights[rows]))
    names = [f"patient {number}" for number in patients]
    result = classification_metrics(labels, scores, patients=names, weights=weights, resamples=20, seed=3)
    for name in resampled[0]:
        assert result.intervals[name] == pytest.approx(
            np.percentile([r[name] for r in resampled], [2.5, 97.5])
        )


def test_one_patient_has_no_intervals():
    assert classification_metrics([0, 1], [0.2, 0.7], patients=["a", "a"]).intervals == {}


def test_calibration_error_is_the_weighted_gap_in_each_tenth():
    result = classification_metrics([0, 1, 1, 0], [0.21, 0.29, 1, 0.9], weights=[3, 1, 2, 2], resamples=0)
    assert result.calibration_error == pytest.approx((abs(0.23 - 0.25) + abs(0.95 - 0.5)) / 2)


@pytest.mark.parametrize(
    ("labels", "scores", "undefined"),
    [
        ([0, 0], [0, 0.2], {"recall", "precision", "f1", "auc", "pr_auc"}),
        ([1, 1], [1, 0.2], {"specificity", "auc"}),
        ([0, 1], [0.1, 0.1], {"precision"}),
        ([0, 1], [1, 0], set()),
    ],
)
@pytest.mark.filterwarnings("error")
def test_undefined_figures_are_none_and_survive_json(labels, scores, undefined):
    result = classification_metrics(labels, scores, resamples=30)
    assert {name for name, value in result if value is None} == undefined
    assert not undefined & set(result.intervals)
    assert ClassificationMetrics.model_validate_json(result.model_dump_json()) == result
    assert result.describe().count("undefined") == len(undefined)


def test_certain_and_wrong_costs_a_finite_loss_in_keras_shapes_and_types():
    result = classification_metrics(np.uint8([0, 1]), np.float32([[1], [0]]), resamples=0)
    assert result.log_loss == pytest.approx(-np.log(1e-15))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"labels": [0, 2]}, "0 or 1, not 2"),
        ({"scores": [0, np.nan]}, "not nan"),
        ({"scores": [0, 1.5]}, "not 1.5"),
        ({"scores": [0]}, "2 labels, 1 scores"),
        ({"labels": [], "scores": []}, "no labelled scores"),
        ({"weights": [1, 0]}, "above 0, not 0"),
        ({"patients": ["a"]}, "patients for 1"),
        ({"threshold": 50}, "not 50"),
        ({"resamples": -1}, "negative"),
    ],
)
def test_bad_input_is_refused(fault, message):
    with pytest.raises(InputError, match=message):
        classification_metrics(**{"labels": [0, 1], "scores": [0.2, 0.7]} | fault)
