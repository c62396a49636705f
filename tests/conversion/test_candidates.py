import numpy as np
import pytest

from tfnodule.cohorts.cohort import Nodule
from tfnodule.conversion.candidates import negative_examples, nodule_examples


def test_a_nodule_takes_its_class_from_its_ratings_and_is_kept_if_missed():
    nodules = [Nodule((0, 0, 0), 10, (4, 5)), Nodule((50, 0, 0), 6, (2, 3)), Nodule((0, 50, 0), 6, (3, 3))]
    centres_xyz = np.array([[4.9, 0, 0], [90, 0, 0], [0, 50, 1]])
    examples = nodule_examples(centres_xyz, np.array([True, False, True]), nodules)
    assert [(each.group, tuple(each.centre_xyz)) for each in examples] == [
        ("malignant", (4.9, 0, 0)),
        ("unrated", (0, 50, 1)),
        ("benign", (50, 0, 0)),
    ]


@pytest.mark.parametrize("count", [1, 7, 10, 500])
def test_mining_keeps_the_worst_mistakes_and_the_weights_still_add_up(count):
    centres_xyz, wrongness = np.arange(100.0)[:, None].repeat(3, axis=1), np.arange(100) - 96
    examples = negative_examples(centres_xyz, count, np.random.default_rng(0), wrongness=wrongness)
    mistakes = [99, 98, 97, 96][: count // 2]
    assert [(each.centre_xyz[0], each.weight) for each in examples[: len(mistakes)]] == [
        (at, 1) for at in mistakes
    ]
    assert len({each.centre_xyz[0] for each in examples}) == min(count, 100)
    assert sum(each.weight for each in examples) == pytest.approx(100)
