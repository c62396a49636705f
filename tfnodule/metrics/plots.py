"""Charts of training and evaluation. Each function saves one PNG."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from tfnodule.files import atomic
from tfnodule.metrics.curves import average_precision, precision_recall_curve, roc_auc, roc_curve
from tfnodule.metrics.froc import FALSE_POSITIVE_RATES, FrocMetrics, sensitivity_at
from tfnodule.metrics.results import defined, figure_text
from tfnodule.metrics.scored import RELIABILITY_BINS, Scored

_CHART_INCHES = (5.6, 5.2)
_UNIT_RANGE = (-0.02, 1.02)
_PANEL_COLUMNS = 3
_LEGEND: dict[str, Any] = {"loc": "outside lower center", "ncols": 3, "frameon": False, "fontsize": "small"}


def _save(figure: Figure, path: Path) -> None:
    with atomic(path) as draft:
        # The tight box grows to hold a long title, which would otherwise be cut off.
        figure.savefig(draft, format="png", bbox_inches="tight")


@contextmanager
def _figure(path: Path, title: str, inches: tuple[float, float]) -> Iterator[Figure]:
    figure = Figure(figsize=inches, dpi=120, layout="constrained")
    figure.suptitle(title, parse_math=False)
    yield figure
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    _save(figure, path)


@contextmanager
def _chart(path: Path, title: str, *, x: str, y: str) -> Iterator[Axes]:
    with _figure(path, title, _CHART_INCHES) as figure:
        yield figure.add_subplot(xlabel=x, ylabel=y, xlim=_UNIT_RANGE, ylim=_UNIT_RANGE)
        figure.legend(**_LEGEND)


def _reference(axes: Axes, ends: tuple[float, float], label: str) -> None:
    axes.plot((0, 1), ends, color="grey", linestyle="--", linewidth=1, label=label, zorder=1)


def plot_history(history: dict[str, list[float]], path: Path, *, title: str = "Training") -> None:
    """A panel for each metric in a Keras history, the loss first, each with its `val_` twin."""
    names = sorted({name.removeprefix("val_") for name in history}, key=lambda name: (name != "loss", name))
    columns = min(len(names), _PANEL_COLUMNS) or 1
    rows = ceil(len(names) / columns) or 1
    legend = {}
    with _figure(path, title, (4 * columns, 2.8 * rows + 0.4)) as figure:
        for panel, name in enumerate(names, 1):
            axes = figure.add_subplot(rows, columns, panel, xlabel="Epoch")
            axes.set_title(name, parse_math=False, fontsize="medium")
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
            for key, label, colour in ((name, "Training", "C0"), (f"val_{name}", "Validation", "C1")):
                if key in history:
                    epochs = np.arange(len(history[key])) + 1
                    (line,) = axes.plot(epochs, history[key], marker=".", color=colour)
                    legend[label] = line
        if legend:
            figure.legend(legend.values(), legend.keys(), **_LEGEND)


def plot_roc(
    labels: ArrayLike, scores: ArrayLike, path: Path, *, weights: ArrayLike | None = None, title: str = "ROC"
) -> None:
    by_level = Scored.of(labels, scores, weights).by_level()
    with _chart(path, title, x="1 - specificity", y="Recall") as axes:
        axes.plot(*roc_curve(*by_level), label=f"AUC {figure_text(defined(roc_auc(*by_level)))}")
        _reference(axes, (0, 1), "Chance")


def plot_precision_recall(
    labels: ArrayLike,
    scores: ArrayLike,
    path: Path,
    *,
    weights: ArrayLike | None = None,
    title: str = "Precision and recall",
) -> None:
    scored = Scored.of(labels, scores, weights)
    by_level = scored.by_level()
    recall, precision = precision_recall_curve(*by_level)
    base_rate = float(np.average(scored.labels, weights=scored.weights))
    with _chart(path, title, x="Recall", y="Precision") as axes:
        label = f"AUC {figure_text(defined(average_precision(*by_level)))}"
        axes.stairs(precision, np.append(0, recall), baseline=None, linewidth=1.5, label=label)
        _reference(axes, (base_rate, base_rate), f"Base rate {base_rate:.3g}")


def plot_reliability(
    labels: ArrayLike,
    scores: ArrayLike,
    path: Path,
    *,
    weights: ArrayLike | None = None,
    title: str = "Reliability",
) -> None:
    scored = Scored.of(labels, scores, weights)
    mean_scores, observed, shares = scored.reliability()
    with _chart(path, title, x="Score", y="Share that is positive") as axes:
        axes.plot(mean_scores, observed, "o-", label=f"Calibration error {scored.calibration_error():.4f}")
        _reference(axes, (0, 1), "Perfect")
        axes.bar(mean_scores, shares, 0.2 / RELIABILITY_BINS, color="0.85", label="Share of all scores")
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def plot_scores(
    labels: ArrayLike, scores: ArrayLike, folder: Path, *, weights: ArrayLike | None = None, subject: str
) -> None:
    """The three charts of a classifier."""
    for name, title, plot in (
        ("roc", "ROC", plot_roc),
        ("precision-recall", "Precision and recall", plot_precision_recall),
        ("reliability", "Reliability", plot_reliability),
    ):
        plot(labels, scores, folder / f"{name}.png", weights=weights, title=f"{title}: {subject}")


def plot_froc(metrics: FrocMetrics, path: Path, *, title: str = "FROC") -> None:
    """The curve over LUNA16's range, with the seven points of the CPM and their intervals."""
    rates = FALSE_POSITIVE_RATES
    with _chart(path, title, x="False positives per scan", y="Sensitivity") as axes:
        axes.set(xscale="log", xlim=(rates[0] / 1.1, rates[-1] * 1.1))
        axes.set_xticks(rates, [f"{rate:g}" for rate in rates])
        axes.minorticks_off()
        label = f"CPM {figure_text(metrics.cpm, metrics.intervals.get('cpm'))}"
        axes.plot(rates, np.array(metrics.sensitivities, float), "o", color="C0", label=label)
        if metrics.curve:
            # Sampled densely, since a straight piece of the curve bends on a logarithmic axis.
            dense = np.geomspace(rates[0], rates[-1], 1000)
            axes.plot(dense, sensitivity_at(dense, metrics.curve), color="C0")
        if metrics.sensitivity_intervals:
            low, high = np.transpose(metrics.sensitivity_intervals)
            axes.vlines(rates, low, high, color="C0", alpha=0.3, linewidth=4, label="95% interval")
