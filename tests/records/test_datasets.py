import shutil
import subprocess
import sys

import keras
import numpy as np
import pytest

import tfnodule
from tfnodule.errors import InputError
from tfnodule.records import RecordSet, dataset
from tfnodule.records.datasets import training_batches
from tfnodule.records.feeds import PatientFeed


def whole(batches):
    return [np.concatenate(parts) for parts in zip(*batches.as_numpy_iterator(), strict=True)]


def fingerprints(cubes):
    return [int(patient.sum()) for patient in cubes]


def test_the_splits_share_no_patient_and_drop_none(patients):
    parts = [whole(dataset(patients, name, 2, augmentation=None)) for name in ("train", "validation", "test")]
    assert [len(labels) for _, labels in parts] == [24, 3, 3]
    assert len({each for cubes, _ in parts for each in fingerprints(cubes)}) == 30
    assert sum(labels.sum() for _, labels in parts) == 12
    assert parts[0][0].shape == (24, 3, 64, 64, 64, 2)
    assert parts[0][0].dtype == np.uint8


def test_validation_is_never_augmented(patients):
    plain = whole(dataset(patients, "validation", augmentation=None))[0]
    np.testing.assert_array_equal(whole(dataset(patients, "validation", seed=5))[0], plain)


def test_training_differs_by_pass_and_seed_and_repeats_for_a_seed(patients):
    keras.utils.set_random_seed(0)
    one, same, other = (dataset(patients, seed=seed, shuffle_memory_mb=5) for seed in (0, 0, 1))
    first, second = (fingerprints(whole(one)[0]) for _ in range(2))
    assert [fingerprints(whole(same)[0]) for _ in range(2)] == [first, second]
    assert set(first).isdisjoint([*second, *fingerprints(whole(other)[0])])


def test_it_feeds_a_plain_fit(patients):
    model = tfnodule.models.patient_classifier()
    model.compile("adam", "binary_crossentropy")
    history = model.fit(
        dataset(patients, batch_size=10), validation_data=dataset(patients, "validation"), verbose=0
    )
    assert model.optimizer.iterations == 3
    assert np.isfinite(history.history["val_loss"]).all()


def test_an_epoch_is_the_same_wherever_the_run_began(patients):
    feed = PatientFeed(records=RecordSet.open(patients))
    from_start, resumed = (
        fingerprints(
            whole(training_batches(feed, [0, 1, 2], batch_size=5, steps=2, epochs=epochs, seed=(3, 0)))[0]
        )
        for epochs in (range(2), range(1, 2))
    )
    assert from_start[10:] == resumed != from_start[:10]
    assert len(set(resumed[:9])) == 9


def test_candidate_batches_are_balanced_and_held_out_ones_weighted(candidates):
    assert {labels.sum() for _, labels in dataset(candidates, batch_size=4).take(5).as_numpy_iterator()} == {
        2
    }
    _, labels, weights = whole(dataset(candidates, "test"))
    assert (weights[labels[:, 0] == 1] == 1).all()


@pytest.mark.parametrize("keep", [0, 0.5])
def test_an_empty_or_cut_shard_is_refused_by_name(patients, tmp_path, keep):
    shard = next(shutil.copytree(patients, tmp_path / "copy").glob("fold0*"))
    shard.write_bytes(shard.read_bytes()[: int(keep * shard.stat().st_size)])
    with pytest.raises(InputError, match=f"{shard.name}: this shard is damaged"):
        dataset(shard.parent)


def test_short_epochs_reach_every_record_of_a_shard(patients):
    feed = PatientFeed(records=RecordSet.open(patients), memory_mb=0)
    cubes, _ = whole(training_batches(feed, [0], batch_size=1, steps=1, epochs=range(20), seed=(0, 0)))
    assert len(set(fingerprints(cubes))) == 3


def test_a_users_program_gets_no_warning_that_names_patients(patients):
    program = (
        f"import tfnodule; tfnodule.settings.Augmentation(); tfnodule.records.dataset({str(patients)!r})"
    )
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr
    assert RecordSet.open(patients).manifest.scans[0].id not in said
