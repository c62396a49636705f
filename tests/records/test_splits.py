import pytest

from tfnodule.errors import InputError
from tfnodule.records.splits import Split

TEN = Split.default(range(10))


@pytest.mark.parametrize(
    ("folds", "wanted"),
    [([0, 8, 9, 3], ((0, 3), (8,), (9,))), ([1, 4], ((1,), (), (4,))), ([2], ((2,), (), ()))],
)
def test_the_default_holds_out_the_highest_folds_and_always_trains(folds, wanted):
    split = Split.default(folds)
    assert (split.train, split.validation, split.test) == wanted


@pytest.mark.parametrize(
    ("given", "validation", "test"),
    [
        ({"test": [0, 1]}, (8,), (0, 1)),
        ({"test": [8]}, (9,), (8,)),
        ({"validation": [9]}, (9,), (8,)),
        ({"test": []}, (8,), ()),
    ],
)
def test_a_fold_that_is_not_given_stays_or_moves_aside(given, validation, test):
    split = TEN.changed(**given)
    assert (split.validation, split.test) == (validation, test)
    assert sorted([*split.train, *validation, *test]) == list(range(10))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"test": [10]}, "no fold 10"),
        ({"test": [1], "validation": [1]}, "both"),
        ({"test": range(9)}, "none to train"),
    ],
)
def test_impossible_splits_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        TEN.changed(**given)


def test_following_another_split_keeps_every_fold():
    split = TEN.following(Split.default([0, 3, 4]))
    assert (split.train, split.validation, split.test) == ((0, 1, 2, 5, 6, 7, 8, 9), (3,), (4,))
    assert Split.default([8, 9]).following(TEN) == Split.default([8, 9])
