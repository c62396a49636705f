import numpy as np
import pytest

from tfnodule.cohorts.cohort import Nodule
from tfnodule.conversion.candidates import negative_examples, nodule_examples


def test_a_candidate_takes_its_class_from_the_ratings_of_the_nodule_that_it_hits():
    nodules = [Nodule((0, 0, 0), 10, (4, 5)), Nodule((50, 0, 0), 6, (2, 3)), Nodule((0, 50, 0), 6, (3, 3))]
    examples = nodule_examples(np.array([[4.9, 0, 0], [0, 50, 1], [52, 0, 0], [5, 0, 0]]), nodules)
    assert [each.group for each in examples] == ["malignant", "unrated", "benign", "unrated"]
    assert [each.arrays()["malignancy"] for each in examples] == [4.5, 3, 2.5, 0]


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
