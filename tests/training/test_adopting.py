import keras
import numpy as np
import pytest
import tensorflow as tf

import tfnodule
from tfnodule.models import Convolution, GroupNorm, candidate_classifier, patient_classifier
from tfnodule.records import RecordSet
from tfnodule.runs.run import Run


def scorer(*last, size=64):
    body = [keras.layers.Rescaling(1 / 255), Convolution(8, 4, stride=4), GroupNorm()]
    head = [keras.layers.GlobalMaxPooling3D(), keras.layers.Dense(1), *last]
    return keras.Sequential([keras.Input((size, size, size, 2), dtype="uint8"), *body, *head])


@pytest.fixture(scope="module")
def own(patients, tmp_path_factory):
    keras.utils.set_random_seed(0)
    classifier, out = patient_classifier(scorer()), tmp_path_factory.mktemp("own") / "run"
    classifier.compile("adam", "binary_crossentropy")
    classifier.fit(tfnodule.records.dataset(patients), verbose=0, shuffle=False)
    tfnodule.save_run(classifier, patients, out)
    return classifier, out


def test_it_predicts_and_exports_the_classifiers_own_scores_calibrated(cli, own, scans, tmp_path):
    classifier, out = own
    model = tfnodule.load(out)
    cubes, prediction = model.cubes(scans[-1])[None], model.predict(scans[-1])
    wanted = Run.open(out).card.calibration.apply(classifier.predict_on_batch(cubes)).item()
    assert prediction.score == pytest.approx(wanted, abs=1e-5)
    cli("export", out, "--out", tmp_path)
    exported = tf.saved_model.load(tmp_path / "1")
    served = exported.signatures["serving_default"](cubes=cubes)["candidate_scores"][0]
    np.testing.assert_allclose(served, [each.score for each in prediction.findings], atol=1e-5)


def test_only_its_test_fold_counts_as_unseen(cli, own, patients, scans):
    assert tfnodule.load(own[1]).predict(scans[0]).seen_in_training
    assert cli("evaluate", "run", own[1], patients, "--json")["count"] == 3
    assert "your own code" in cli("check", own[1])


def test_the_folds_that_it_is_given_count_as_seen(cli, patients, tmp_path):
    tfnodule.save_run(
        patient_classifier(scorer()), patients, tmp_path, test_folds=[], validation_folds=range(9, 10)
    )
    seen = Run.open(tmp_path).has_seen
    assert all(seen(scan.hashes) for scan in RecordSet.open(patients).manifest.scans)


def test_the_figures_of_an_overconfident_network_are_its_own(cli, patients, tmp_path):
    classifier = patient_classifier(scorer(keras.layers.Rescaling(1, offset=60)))
    tfnodule.save_run(classifier, patients, tmp_path)
    cubes, labels = next(iter(tfnodule.records.dataset(patients, "validation")))
    run = Run.open(tmp_path)
    loss = keras.losses.binary_crossentropy(labels, run.load_network().predict_on_batch(cubes)).numpy().mean()
    assert run.card.metrics.log_loss == pytest.approx(loss, abs=1e-3)
    assert loss < 1


def test_another_run_is_never_written_over(own, patients):
    tfnodule.save_run(own[0], patients, own[1])
    with pytest.raises(tfnodule.InputError, match="network"):
        tfnodule.save_run(patient_classifier(scorer()), patients, own[1])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (scorer, "not a patient_classifier"),
        (lambda: patient_classifier(scorer(size=32)), "has cubes of"),
        (lambda: candidate_classifier(scorer()), "candidates"),
        (lambda: patient_classifier(scorer(keras.layers.Lambda(lambda x: x))), "Lambda"),
        (lambda: patient_classifier(scorer(keras.layers.Activation("sigmoid"))), "must give a logit"),
        (lambda: patient_classifier(scorer(keras.layers.Softmax(), keras.layers.Flatten())), "a logit"),
        (
            lambda: patient_classifier(keras.Model((s := scorer()).inputs, keras.ops.sigmoid(*s.outputs))),
            "a logit",
        ),
        (lambda: patient_classifier(scorer(keras.layers.Dense(2))), "one logit"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(patients, tmp_path, make, cause):
    with pytest.raises(tfnodule.InputError, match=cause):
        tfnodule.save_run(make(), patients, tmp_path)
    assert not any(tmp_path.iterdir())


def test_batch_norm_that_would_never_learn_is_pointed_out():
    with pytest.warns(UserWarning, match="GroupNorm"):
        patient_classifier(scorer(keras.layers.BatchNormalization()))


def test_cross_validation_does_not_swap_it_for_a_stock_network(cli, made, candidates, luna16, tmp_path):
    tfnodule.save_run(candidate_classifier(scorer(size=32)), candidates, tmp_path / "own")
    records = made("own", "convert", "luna16", luna16, "--finder", tmp_path / "own", "--cube-size", 16)
    assert "your own code" in cli("crossval", "patient", records, "--out", tmp_path / "folds", status=2)


@pytest.fixture(scope="module")
def without_finder(made, luna16):
    return made("shapes", "convert", "luna16", luna16, "--by-shape", "--cube-size", 16, "--max-candidates", 2)


def test_earlier_training_counts_as_seen(without_finder, patient_run, tmp_path):
    folds, classifier = {"validation_folds": [9], "test_folds": [0]}, patient_classifier(scorer(size=16))
    tfnodule.save_run(classifier, without_finder, tmp_path / "alone", **folds)
    tfnodule.save_run(classifier, without_finder, tmp_path / "after", **folds, also_seen=[patient_run])
    (tested, *_) = RecordSet.open(without_finder).scans([0])
    assert [Run.open(tmp_path / name).has_seen(tested.hashes) for name in ("alone", "after")] == [False, True]


def test_a_channel_that_it_never_learnt_from_changes_nothing(without_finder, tmp_path):
    classifier = patient_classifier(scorer(size=16), "leaky-noisy-or")
    classifier.get_layer("reduction").set_weights([np.array(-1.0)])
    tfnodule.save_run(classifier, without_finder, tmp_path, validation_folds=[])
    cubes = np.random.default_rng(0).integers(0, 256, (2, 3, 16, 16, 16, 2), np.uint8)
    wanted = classifier.predict_on_batch(cubes * np.uint8([1, 0]))
    np.testing.assert_allclose(Run.open(tmp_path).load_network().predict_on_batch(cubes), wanted, atol=1e-6)


def test_a_malignancy_classifier_is_saved_as_one(candidates, tmp_path):
    tfnodule.save_run(candidate_classifier(scorer(size=32)), candidates, tmp_path, task="malignancy")
    assert Run.open(tmp_path).score_name == "phantom_suspicion"
