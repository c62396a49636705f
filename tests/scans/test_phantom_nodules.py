import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tfnodule.scans.phantom_nodules import draw_ratings, draw_sizes


@pytest.mark.parametrize(
    ("feature", "low", "high"),
    [(lambda sizes: max(sizes, default=(0,))[0], 0.75, 0.85), (len, 0.45, 0.6)],
    ids=["largest diameter", "count"],
)
def test_size_and_count_do_not_settle_the_label(feature, low, high):
    rng = np.random.default_rng(0)
    labels = [False, True] * 5000
    auc = roc_auc_score(labels, [feature(draw_sizes(rng, malignant=label)) for label in labels])
    print(f"AUC {auc:.2f}")
    assert low < auc < high


@pytest.mark.parametrize("malignant", [False, True])
def test_ratings_agree_with_the_kind(malignant):
    rng = np.random.default_rng(0)
    drawn = [draw_ratings(rng, malignant=malignant) for _ in range(300)]
    assert {len(ratings) for ratings in drawn} == {3, 4}
    assert set().union(*drawn) <= {1, 2, 3, 4, 5}
    assert {np.sign(np.mean(ratings) - 3) for ratings in drawn} == {1 if malignant else -1}
