"""LUNA16's score: sensitivity against false positives per scan. docs/metrics.md gives the rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from tfnodule.cohorts.tables import Points
from tfnodule.errors import InputError
from tfnodule.metrics.curves import rank_levels, running_total
from tfnodule.metrics.results import (
    Interval,
    Result,
    defined,
    draws,
    figure_text,
    intervals,
    ratio,
    table_text,
)

FALSE_POSITIVE_RATES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
MOST_FINDINGS_PER_SCAN = 100
UNKNOWN_DIAMETER_MM = 10.0

_RATE_NAMES = [f"Sensitivity at {rate:g} per scan" for rate in FALSE_POSITIVE_RATES]
_NO_ROWS = np.empty(0, int)
_Numbers = np.ndarray | Sequence[float]


class FrocMetrics(Result):
    """The CPM and sensitivities are None only when the listed scans have no nodule."""

    cpm: float | None
    sensitivities: tuple[float | None, ...]
    """At each of `FALSE_POSITIVE_RATES`."""
    true_positives: int
    false_positives: int
    false_negatives: int
    scans: int
    nodules: int
    findings: int
    """Every row given, counted or not."""
    ignored_findings: int
    """Inside an excluded finding."""
    repeated_findings: int
    """On a nodule that has a better hit."""
    capped_findings: int
    unlisted_findings: int
    intervals: dict[str, Interval]
    """95%, of `cpm`."""
    sensitivity_intervals: tuple[Interval, ...]
    """95%: seven, or none."""
    curve: tuple[list[float], list[float]] | None = Field(default=None, exclude=True, repr=False)
    """False positives per scan and sensitivity at every corner. JSON leaves it out."""

    def describe(self) -> str:
        heading = f"Scans: {self.scans:,}. Nodules: {self.nodules:,}. Findings: {self.findings:,}."
        if self.intervals:
            heading += "\nIn brackets: 95% intervals from resampling the scans."
        spreads = self.sensitivity_intervals or [None] * len(self.sensitivities)
        figures = {"CPM": figure_text(self.cpm, self.intervals.get("cpm"), decimals=6)}
        for name, sensitivity, spread in zip(_RATE_NAMES, self.sensitivities, spreads, strict=True):
            figures[name] = figure_text(sensitivity, spread, decimals=6)
        counts = {
            "True positives": self.true_positives,
            "False positives": self.false_positives,
            "False negatives": self.false_negatives,
            "Ignored: on an excluded finding": self.ignored_findings,
            "Ignored: a nodule's further hits": self.repeated_findings,
            f"Dropped: beyond {MOST_FINDINGS_PER_SCAN} a scan": self.capped_findings,
            "Dropped: on unlisted scans": self.unlisted_findings,
        }
        return f"{heading}\n{table_text(figures | {name: f'{count:,}' for name, count in counts.items()})}"


@dataclass(frozen=True, eq=False, kw_only=True)
class _Match:
    """What became of one scan's findings."""

    nodules: int
    true_scores: np.ndarray
    """The best hit of each nodule that has one."""
    false_scores: np.ndarray
    ignored: int
    repeated: int
    capped: int


def inside(centres_xyz: np.ndarray, spheres: Points, rows: np.ndarray) -> np.ndarray:
    """(centres, rows): whether each centre lies strictly inside each sphere."""
    diameters_mm = spheres.values[rows]
    radii_mm = np.where(diameters_mm < 0, UNKNOWN_DIAMETER_MM, diameters_mm) / 2
    x, y, z = centres_xyz.T[:, :, None] - spheres.centres_xyz[rows].T[:, None]
    return x**2 + y**2 + z**2 < radii_mm**2


def _within_cap(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    if len(rows) <= MOST_FINDINGS_PER_SCAN:
        return rows
    return rows[scores > np.sort(scores)[-MOST_FINDINGS_PER_SCAN - 1]]


def _match(findings: Points, annotations: Points, excluded: Points, scans: Iterable[str]) -> list[_Match]:
    by_scan = findings.by_scan(), annotations.by_scan(), excluded.by_scan()
    matches = []
    for scan in scans:
        rows, nodule_rows, excluded_rows = (table.get(scan, _NO_ROWS) for table in by_scan)
        kept = _within_cap(rows, findings.values[rows])
        centres_xyz, scores = findings.centres_xyz[kept], findings.values[kept]
        hits = inside(centres_xyz, annotations, nodule_rows)
        best = [np.where(column, scores, -np.inf).argmax() for column in hits.T if column.any()]
        unmatched = ~hits.any(axis=1)
        ignored = inside(centres_xyz[unmatched], excluded, excluded_rows).any(axis=1)
        match = _Match(
            nodules=len(nodule_rows),
            true_scores=scores[best],
            false_scores=scores[unmatched][~ignored],
            ignored=int(ignored.sum()),
            repeated=int((~unmatched).sum()) - len(set(best)),
            capped=len(rows) - len(kept),
        )
        matches.append(match)
    return matches


class _Tally:
    """The matches ranked once, so that the curve of any resample of the scans is two weighted counts."""

    def __init__(self, matches: list[_Match]) -> None:
        self.nodules = np.array([match.nodules for match in matches], float)
        false, true = [match.false_scores for match in matches], [match.true_scores for match in matches]
        true_scores = np.concatenate(true)
        self.sides = []
        for by_scan in (false, true):
            levels, size = rank_levels(np.concatenate(by_scan), true_scores)
            scans = np.repeat(np.arange(len(matches)), [len(scores) for scores in by_scan])
            # Most of a scan's false positives share a few levels, and are counted together.
            cells, counts = np.unique(scans * size + levels, return_counts=True)
            self.sides.append((*np.divmod(cells, size), counts.astype(float), size))

    def curve(self, times_drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        false, true = (
            running_total(np.bincount(levels, counts * times_drawn[scans], size))
            for scans, levels, counts, size in self.sides
        )
        return false / len(times_drawn), ratio(true, self.nodules @ times_drawn)

    def figures(self, times_drawn: np.ndarray) -> dict[str, float]:
        sensitivities = sensitivity_at(FALSE_POSITIVE_RATES, self.curve(times_drawn))
        return dict(zip(_RATE_NAMES, sensitivities, strict=True), cpm=sensitivities.mean())


def sensitivity_at(rates: _Numbers, curve: tuple[_Numbers, _Numbers]) -> np.ndarray:
    """Linear between the curve's corners, flat after the last, and the upper value at a vertical step."""
    return np.interp(rates, *curve)


def froc_metrics(
    findings: Points,
    annotations: Points,
    excluded: Points,
    scans: Sequence[str],
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> FrocMetrics:
    """Scores `findings`, whose values are scores, on `scans`. The other tables' values are diameters."""
    listed = set(scans)
    if not listed:
        raise InputError("there are no scans to score")
    # Sorted, so that the intervals do not depend on the order of the list.
    matches = _match(findings, annotations, excluded, sorted(listed))
    tally, once = _Tally(matches), np.ones(len(matches))
    figures, (rates, sensitivities) = tally.figures(once), tally.curve(once)
    resampled = map(tally.figures, draws(len(matches), resamples=resamples, seed=seed))
    spreads = intervals(list(resampled))
    nodules, found = int(tally.nodules.sum()), sum(len(match.true_scores) for match in matches)
    return FrocMetrics(
        cpm=defined(figures["cpm"]),
        sensitivities=tuple(defined(figures[name]) for name in _RATE_NAMES),
        true_positives=found,
        false_positives=sum(len(match.false_scores) for match in matches),
        false_negatives=nodules - found,
        scans=len(matches),
        nodules=nodules,
        findings=len(findings),
        ignored_findings=sum(match.ignored for match in matches),
        repeated_findings=sum(match.repeated for match in matches),
        capped_findings=sum(match.capped for match in matches),
        unlisted_findings=sum(scan not in listed for scan in findings.seriesuids),
        intervals={"cpm": spreads["cpm"]} if spreads else {},
        sensitivity_intervals=tuple(spreads[name] for name in _RATE_NAMES if spreads),
        curve=(rates.tolist(), sensitivities.tolist()) if nodules else None,
    )
