import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tfnodule.cohorts.tables import Points, read_points, read_scan_list
from tfnodule.errors import InputError
from tfnodule.metrics.froc import FrocMetrics, froc_metrics

NODULE = ("a", 0, 10)


def points(rows):
    """Rows of (scan, x or xyz, value)."""
    centres = [(at, 0, 0) if np.isscalar(at) else at for _, at, _ in rows]
    return Points(
        path=Path("table.csv"),
        seriesuids=np.array([row[0] for row in rows], object),
        centres_xyz=np.array(centres, float).reshape(-1, 3),
        values=np.array([row[2] for row in rows], float),
        rows=np.arange(len(rows)) + 2,
    )


def score(findings, annotations=(NODULE,), excluded=(), scans=("a",), **options):
    return froc_metrics(points(findings), points(annotations), points(excluded), scans, **options)


def counts(result):
    return result.true_positives, result.false_positives, result.false_negatives


def test_official_figures(real_data):
    folder = real_data / "luna16"
    result = froc_metrics(
        read_points(folder / "froc-example/findings.csv", "probability"),
        read_points(folder / "annotations.csv", "diameter_mm"),
        read_points(folder / "annotations_excluded.csv", "diameter_mm"),
        read_scan_list(folder / "froc-example/seriesuids.csv"),
    )
    official = [0.676190, 0.752381, 0.828571, 0.885714, 0.923810, 0.933333, 0.933333]
    assert result.sensitivities == pytest.approx(official, abs=5e-7)
    assert result.cpm == pytest.approx(0.847619, abs=5e-7)
    assert counts(result) == (98, 1358, 7)
    assert result.intervals["cpm"][0] < result.cpm < result.intervals["cpm"][1]
    assert "0.847619" in result.describe()


@pytest.mark.parametrize(
    ("findings", "cpm", "expected"),
    [
        pytest.param([("a", 5, 0.9), ("a", 4.99, 0.5)], 0.571429, (1, 1, 0), id="on the radius"),
        pytest.param([("a", 0, 0.5), ("a", 50, 0.5)], 0.696429, (1, 1, 0), id="tie"),
        pytest.param([("a", 50, 0.5)], 0, (0, 1, 1), id="no hit"),
        pytest.param([], 0, (0, 0, 1), id="no finding"),
        pytest.param([("a", 0, -3)], 1, (1, 0, 0), id="no false positive, score on any scale"),
    ],
)
def test_one_nodule(findings, cpm, expected):
    result = score(findings)
    assert result.cpm == pytest.approx(cpm, abs=5e-7)
    assert counts(result) == expected


def test_a_nodule_takes_its_best_hit_and_one_finding_can_hit_two():
    result = score([("a", 1, 0.1), ("a", 2, 0.9), ("a", 50, 0.5)], [NODULE, ("a", 4, 10)])
    assert (result.cpm, counts(result), result.repeated_findings) == (1, (2, 1, 0), 1)


def test_nodules_come_before_excluded_findings_whose_unknown_diameter_is_10_mm():
    result = score([("a", 0, 0.5), ("a", 54.9, 0.9), ("a", 55, 0.1)], excluded=[NODULE, ("a", 50, -1)])
    assert (result.cpm, counts(result), result.ignored_findings) == (1, (1, 1, 0), 1)


@pytest.mark.parametrize(("tied", "capped"), [(1, 0), (2, 2), (30, 30)])
def test_the_cap_drops_every_tie_with_the_101st(tied, capped):
    result = score([("a", 50, 0.9)] * 99 + [("a", 0, 0.5)] * tied)
    assert (result.capped_findings, result.true_positives) == (capped, int(not capped))


def test_the_list_defines_the_scans():
    findings = [("a", 50, 0.9), ("a", 0, 0.5), ("other", 0, 1)]
    result = score(findings, [NODULE, ("other", 0, 10)], scans=["a", "empty", "a"])
    assert (result.scans, result.nodules, result.unlisted_findings) == (2, 1, 1)
    assert result.sensitivities == (0, 0, 1, 1, 1, 1, 1)
    with pytest.raises(InputError, match="no scans"):
        score(findings, scans=[])


@pytest.mark.parametrize("annotations", [[], [NODULE]])
def test_json_round_trip_leaves_out_the_curve(annotations):
    result = score([("a", 0, 0.5)], annotations, scans=["a", "b"])
    assert FrocMetrics.model_validate_json(result.model_dump_json()) == result.model_copy(
        update={"curve": None}
    )
    assert result.cpm == (1 if annotations else None)
    assert ("undefined" in result.describe()) == (not annotations)


def naive(findings, annotations, excluded, scans):
    """The rules, one loop each. A scan that is listed twice counts twice."""

    def inside(finding, sphere):
        return sum((a - b) ** 2 for a, b in zip(finding[1], sphere[1], strict=True)) ** 0.5 < (
            5 if sphere[2] < 0 else sphere[2] / 2
        )

    true, false, total = [], [], 0
    for scan in scans:
        own, nodules, others = (
            [r for r in rows if r[0] == scan] for rows in (findings, annotations, excluded)
        )
        if len(own) > 100:
            limit = sorted((f[2] for f in own), reverse=True)[100]
            own = [f for f in own if f[2] > limit]
        total += len(nodules)
        true += [max(hits) for n in nodules if (hits := [f[2] for f in own if inside(f, n)])]
        false += [f[2] for f in own if not any(inside(f, sphere) for sphere in nodules + others)]
    curve = [(0, 0)] + [
        (sum(s >= limit for s in false) / len(scans), sum(s >= limit for s in true) / total)
        for limit in sorted({*true, *false}, reverse=True)
    ]
    sensitivities = []
    for rate in 2.0 ** np.arange(-3, 4):
        x0, y0 = max(point for point in curve if point[0] <= rate)
        x1, y1 = min((point for point in curve if point[0] > rate), default=(rate + 1, y0))
        sensitivities.append(y0 + (y1 - y0) * (rate - x0) / (x1 - x0))
    return sensitivities, (len(true), len(false), total - len(true))


def random_tables(seed, scans, sizes):
    """Whole millimetres and few scores, so that ties and findings exactly on a radius are common."""
    random = np.random.default_rng(seed)

    def table(sizes, values):
        return [
            (scan, random.integers(12, size=3).tolist(), float(random.choice(values)))
            for scan in [*scans, "unlisted"]
            for _ in range(random.choice(sizes))
        ]

    return table(sizes, np.linspace(0, 1, 30)), table([1, 2, 4], [-1, 4, 6]), table([0, 3], [-1, 6])


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_a_naive_loop(seed):
    scans = list("abcdefg")[: 1 + seed % 7]
    tables = random_tables(seed, scans, [0, 2, 8, 20, 100, 101, 130])
    sensitivities, expected = naive(*tables, scans)
    result = score(*tables, scans, resamples=0)
    assert result.sensitivities == pytest.approx(sensitivities)
    assert counts(result) == expected


def test_intervals_agree_with_scoring_each_resample_afresh():
    scans = list("abcdefgh")
    tables = random_tables(0, scans, [3, 15])
    random = np.random.default_rng(5)
    resampled = np.array([naive(*tables, random.choice(scans, len(scans)))[0] for _ in range(40)])
    result = score(*tables, scans[::-1], resamples=40, seed=5)
    assert result.intervals["cpm"] == pytest.approx(np.percentile(resampled.mean(axis=1), [2.5, 97.5]))
    np.testing.assert_allclose(result.sensitivity_intervals, np.percentile(resampled, [2.5, 97.5], axis=0).T)


def test_importing_the_metrics_loads_no_heavy_library():
    code = "import sys; from tfnodule.metrics import calibration, classification, froc; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"tensorflow", "keras", "matplotlib", "scipy", "sklearn"} & set(loaded.split())
