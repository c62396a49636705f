import random
from collections import Counter
from itertools import product

from tfnodule.cohorts.folds import deal_folds


def scans(positives, negatives):
    return [(f"p{index}", int(index < positives)) for index in range(positives + negatives)]


def classes_by_fold(labelled):
    folds = deal_folds(labelled)
    return [Counter(label for patient, label in labelled if folds[patient] == fold) for fold in range(10)]


def test_each_class_is_spread_evenly_and_both_meet_in_as_many_folds_as_can_be():
    for positives, negatives in product([0, 1, 3, 4, 9, 10, 15, 37], repeat=2):
        folds = classes_by_fold(scans(positives, negatives))
        assert sum(len(fold) == 2 for fold in folds) == min(positives, negatives, 10)
        for label in (0, 1):
            assert max(fold[label] for fold in folds) - min(fold[label] for fold in folds) <= 1
        if min(positives, negatives) >= 10:
            assert max(map(Counter.total, folds)) - min(map(Counter.total, folds)) <= 1


def test_a_rare_class_goes_to_training_then_test_then_validation():
    for rare, expected in ((1, [0]), (2, [0, 9]), (3, [0, 8, 9])):
        for counts in ((rare, 7), (7, rare)):
            assert [n for n, fold in enumerate(classes_by_fold(scans(*counts))) if len(fold) == 2] == expected


def test_four_patients_fill_three_folds():
    assert [fold.total() for fold in classes_by_fold(scans(2, 2))] == [2, 0, 0, 0, 0, 0, 0, 0, 1, 1]


def test_order_and_further_scans_of_a_patient_change_nothing():
    labelled = scans(12, 30)
    more = [*labelled, ("p0", 0), ("p20", 0)]
    random.Random(0).shuffle(more)
    assert deal_folds(more) == deal_folds(labelled)
