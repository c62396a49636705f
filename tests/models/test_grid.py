import keras
import numpy as np
import pytest

from tfnodule.models import grid


def test_the_full_resnet_101_takes_a_training_step():
    model = grid.detector()
    assert sum(layer.name.endswith(("_conv", "stem", "logits")) for layer in model.layers) == 101
    crop = np.random.default_rng(0).integers(0, 2**16, (1, 128, 128, 128), np.uint16)
    cells = np.zeros((1, 8, 8, 8), np.uint8)
    cells[0, 3, 4, 5] = 1
    before = model.get_layer("stem").kernel.numpy()
    model.compile("sgd", grid.cell_loss)
    assert np.isfinite(model.train_on_batch(crop, cells))
    assert model.output_shape == (None, 8, 8, 8, 2)
    assert not np.array_equal(model.get_layer("stem").kernel.numpy(), before)


def test_each_class_that_occurs_counts_alike_in_the_loss():
    target, probability = np.zeros((2, 8, 8, 8)), np.empty((2, 8, 8, 8, 3), np.float32)
    probability[:] = (0.8, 0.1, 0.1)
    assert np.mean(grid.cell_loss(target, probability)) == pytest.approx(-np.log(0.8), rel=1e-4)
    target[0, 0, 0, :2], probability[0, 0, 0, 0] = 2, (0.25, 0.25, 0.5)
    wanted = (-np.log(0.8) - (np.log(0.5) + np.log(0.1)) / 2) / 2
    assert np.mean(grid.cell_loss(target, probability)) == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("crop_size", [32, 64])
def test_the_malignancy_detector_starts_as_the_detector(crop_size):
    two, three = (grid.detector(crop_size=crop_size, depths=(1,) * 4, width=8, classes=n) for n in (2, 3))
    grid.split_nodule_class(two, three)
    crop = np.random.default_rng(0).integers(0, 2**16, (1, *[crop_size] * 3), np.uint16)
    assert three(crop).shape == (1, 8, 8, 8, 3)
    np.testing.assert_allclose(three(crop), two(crop).numpy()[..., [0, 1, 1]] / [1, 2, 2], atol=1e-5)


def test_resnet_18_has_a_stride_in_its_third_stage_alone():
    scorer = grid.nodule_classifier(width=8).get_layer("scorer")
    assert sum(layer.name.endswith(("_conv", "stem", "logit")) for layer in scorer.layers) == 18
    sides = [scorer.get_layer(f"stage{stage}_block1_add").output.shape[1] for stage in range(4)]
    assert sides == [8, 8, 4, 4]


@pytest.mark.parametrize("examples", [None, np.random.default_rng(0).normal(5, 3, (50, 113))])
def test_the_patient_score_is_clipped_except_in_training(examples, tmp_path):
    keras.utils.set_random_seed(0)
    grid.feature_classifier(examples=examples, nodule_weight=2).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    features = np.random.default_rng(1).normal(0, 100, (200, 113))
    free = model(features, training=True).numpy()
    assert free.min() < 0.1 < 0.9 < free.max()
    np.testing.assert_allclose(model(features), free.clip(0.1, 0.9), atol=1e-6)
    if examples is not None:
        weighted = keras.Model(model.input, model.get_layer("weighted").output)
        assert weighted(examples).numpy().std(axis=0) == pytest.approx([1] * 97 + [2] * 16, rel=1e-3)
        assert np.abs(weighted(features)).max() == 10
