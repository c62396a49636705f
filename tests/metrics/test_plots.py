import numpy as np
import pytest
from matplotlib.image import imread
from sklearn.metrics import auc, average_precision_score, roc_auc_score

from tests.metrics.test_classification import sample
from tests.metrics.test_froc import NODULE, score
from tfnodule.metrics import plots

pytestmark = pytest.mark.filterwarnings("error")
BAD_MATHTEXT = r"$\nonsense{$"


@pytest.fixture
def figures(monkeypatch):
    drawn = []
    monkeypatch.setattr(plots, "_save", lambda figure, path: drawn.append(figure))
    return drawn


def assert_only_a_picture(folder):
    (path,) = folder.iterdir()
    assert path.name == "plot.png"
    assert imread(path).std() > 0


@pytest.mark.parametrize("plot", [plots.plot_roc, plots.plot_precision_recall, plots.plot_reliability])
@pytest.mark.parametrize("labels", [[0, 1, 0], [0, 0, 0], [1, 1, 1]])
def test_score_plots_are_saved_whatever_the_classes(plot, labels, tmp_path):
    plot(labels, [0, 1, 0.5], tmp_path / "plot.png", title=BAD_MATHTEXT)
    assert_only_a_picture(tmp_path)


@pytest.mark.parametrize("annotations", [[], [NODULE]])
def test_froc_is_saved_with_or_without_nodules(annotations, tmp_path):
    result = score([("a", 0, 0.5), ("b", 0, 0.9)], annotations, scans=["a", "b"], resamples=10)
    plots.plot_froc(result, tmp_path / "plot.png", title=BAD_MATHTEXT)
    assert_only_a_picture(tmp_path)


@pytest.mark.parametrize("history", [{}, {"loss": [1], BAD_MATHTEXT: [np.nan]}])
def test_short_histories_are_saved(history, tmp_path):
    plots.plot_history(history, tmp_path / "plot.png")
    assert_only_a_picture(tmp_path)


def test_history_pairs_each_metric_with_its_validation_twin(figures, tmp_path):
    plots.plot_history({"auc": [0.5, 0.6], "loss": [3, 2], "val_loss": [4, 5], "val_f1": [0, 1]}, tmp_path)
    panels = [(axes.get_title(), [list(line.get_ydata()) for line in axes.lines]) for axes in figures[0].axes]
    assert panels == [("loss", [[3, 2], [4, 5]]), ("auc", [[0.5, 0.6]]), ("f1", [[0, 1]])]


def test_the_areas_drawn_are_scikit_learns(figures, tmp_path):
    labels, scores, weights = sample(0)
    plots.plot_roc(labels, scores, tmp_path, weights=weights)
    plots.plot_precision_recall(labels, scores, tmp_path, weights=weights)
    roc, steps = figures[0].axes[0].lines[0].get_data(), figures[1].axes[0].patches[0].get_data()
    assert auc(*roc) == pytest.approx(roc_auc_score(labels, scores, sample_weight=weights))
    area = np.diff(steps.edges) @ steps.values
    assert area == pytest.approx(average_precision_score(labels, scores, sample_weight=weights))
