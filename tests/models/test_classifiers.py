import subprocess
import sys
from typing import get_args

import keras
import numpy as np
import pytest
import tensorflow as tf

from tfnodule import models
from tfnodule.models import classifiers
from tfnodule.models.scorers import copy_weights
from tfnodule.settings import ReductionName, ScorerName

SIZE = 32


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def cubes(patients, candidates, size=SIZE):
    """Blocks of different brightness, so that the cubes' scores differ."""
    coarse = np.random.default_rng(0).integers(1, 256, (patients, candidates, 4, 4, 4, 2), np.uint8)
    return np.kron(coarse, np.ones((size // 4, size // 4, size // 4, 1), np.uint8))


def with_padding(real, order):
    return np.concatenate([real, np.zeros_like(real)], axis=1)[:, order]


def gradients(model, batch, *, training):
    with tf.GradientTape() as tape:
        labels = np.arange(len(keras.tree.flatten(batch)[0]), dtype=np.float32)[:, None] % 2
        loss = keras.losses.binary_crossentropy(labels, model(batch, training=training))
    return np.concatenate([np.ravel(each) for each in tape.gradient(loss, model.trainable_weights)])


def test_resnet3d_has_the_published_layout():
    scorer = models.cube_scorer("resnet3d")
    assert scorer.get_layer("stem").kernel.shape == (7, 7, 7, 2, 64)
    sums = [layer.output.shape[1:] for layer in scorer.layers if isinstance(layer, keras.layers.Add)]
    assert sums == [(16, 16, 16, 64)] * 2 + [(8, 8, 8, 64)] + [(8, 8, 8, 128)] * 4


@pytest.mark.parametrize("skips_padding", [True, False], ids=["cpu", "fixed-shapes"])
@pytest.mark.parametrize("reduction", get_args(ReductionName))
def test_order_and_padding_change_neither_scores_nor_gradients(reduction, skips_padding, monkeypatch):
    monkeypatch.setattr(classifiers, "on_tensorflow_cpu", lambda: skips_padding)
    model, real = models.patient_classifier(reduction=reduction, size=SIZE), cubes(2, 3)
    mixed = with_padding(real, [4, 2, 3, 0, 5, 1])
    np.testing.assert_allclose(model(mixed), model(real), atol=1e-6)
    wanted = gradients(model, real, training=True)
    np.testing.assert_allclose(
        gradients(model, mixed, training=True), wanted, atol=1e-5 * np.abs(wanted).max()
    )


def test_order_and_padding_change_nothing_with_augmentation():
    model, augment, real = (
        models.patient_classifier(reduction="mean", size=SIZE),
        models.CubeAugmentation(),
        cubes(2, 3),
    )
    draws = np.random.default_rng(0).random(8, np.float32)
    plain, mixed = (
        model(augment(batch, draws=draws, training=True))
        for batch in (real, with_padding(real, [4, 2, 3, 0, 5, 1]))
    )
    np.testing.assert_allclose(mixed, plain, atol=1e-6)
    assert np.abs(plain - model(real)).min() > 1e-5


@pytest.mark.parametrize("scorer", get_args(ScorerName))
def test_the_winner_only_gradient_equals_the_plain_one(scorer, monkeypatch):
    monkeypatch.setattr(models.classifiers, "CUBES_AT_ONCE", 4)
    model, batch = models.patient_classifier(scorer, size=SIZE), with_padding(cubes(3, 3), [0, 3, 1, 2])
    batch[2] = 0
    if scorer == "ngcnn":
        batch = batch, np.random.default_rng(0).random((3, 4, 29), np.float32)
    assert model.get_layer("candidates")(batch, training=True).shape == (3, 1)
    plain = gradients(model, batch, training=False)
    np.testing.assert_allclose(gradients(model, batch, training=True), plain, atol=1e-4 * np.abs(plain).max())


def test_a_scorer_with_dropout_gets_the_full_gradient():
    cube = keras.Input((4, 4, 4, 2), dtype="uint8")
    flat = keras.layers.Flatten()(keras.layers.Rescaling(1 / 255)(cube))
    scorer = keras.Model(cube, keras.layers.Dense(1)(keras.layers.Dropout(0.5)(flat)))
    layer = models.patient_classifier(scorer).get_layer("candidates")
    assert layer(cubes(1, 3, 4), training=True).shape == (1, 3)


def test_a_patient_without_candidates_scores_low():
    model = models.patient_classifier(size=SIZE)
    for nothing in (np.zeros((2, count, SIZE, SIZE, SIZE, 2), np.uint8) for count in (0, 2)):
        assert 0 < models.candidate_scores(model)(nothing)["score"].numpy().max() < 0.01


def test_a_ct_only_start_ignores_the_second_channel_until_it_is_trained():
    source, target, batch = (
        models.cube_scorer(size=SIZE, ct_only=True),
        models.cube_scorer(size=SIZE),
        cubes(1, 2)[0],
    )
    copy_weights(source, target)
    np.testing.assert_allclose(target(batch), source(batch * np.array([1, 0], np.uint8)), atol=1e-5)


@pytest.mark.parametrize(
    ("scorer", "reduction"), [("resnet3d", "max"), ("compact", "leaky-noisy-or"), ("luna-net", "noisy-and")]
)
def test_compiles_fits_and_saves_like_any_model(scorer, reduction, tmp_path):
    model, batch = models.patient_classifier(scorer, reduction, size=40), cubes(2, 2, 40)
    before = model(batch)
    model.compile("adam", "binary_crossentropy")
    model.fit(batch, np.array([0, 1]), verbose=0)
    model.save(tmp_path / "model.keras")
    assert np.abs(model(batch) - before).min() > 0
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")(batch), model(batch))


def test_loads_in_a_fresh_process_that_imports_keras_and_tfnodule(tmp_path):
    models.patient_classifier().save(tmp_path / "model.keras")
    code = "import keras, sys, tfnodule; print(keras.saving.load_model(sys.argv[1]).input_shape)"
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "model.keras"], capture_output=True, text=True
    )
    assert done.stdout.strip() == "(None, None, 64, 64, 64, 2)"


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "float32"])
def test_the_path_for_gpus_trains_under_xla(precision, monkeypatch):
    for module in ("classifiers", "layers"):
        monkeypatch.setattr(f"tfnodule.models.{module}.on_tensorflow_cpu", lambda: False)
    keras.config.set_dtype_policy(precision)
    try:
        model = models.patient_classifier(size=16)
    finally:
        keras.config.set_dtype_policy("float32")
    model.compile("adam", "binary_crossentropy", jit_compile=True)
    losses = model.fit(
        with_padding(cubes(2, 2, 16), [0, 1, 2]), np.array([0, 1]), epochs=8, verbose=0
    ).history["loss"]
    assert losses[-1] < losses[0] / 2
