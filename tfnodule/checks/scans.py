"""Checks of a scan, and of a cohort by reading each of its scans."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfnodule.candidates.cropping import windowed
from tfnodule.checks.members import class_counts, duplicates, grouped_notes
from tfnodule.checks.settings import CheckSettings
from tfnodule.checks.summary import MOST_TILES, Summary
from tfnodule.cohorts.cohort import Case
from tfnodule.cohorts.read import read_cohort
from tfnodule.metrics.sheets import Tile, three_views
from tfnodule.runs.seen import scan_hashes
from tfnodule.scans.lungs import Lungs, find_lungs
from tfnodule.scans.read import read_scan, scan_name
from tfnodule.scans.scan import Scan
from tfnodule.settings import LayoutName
from tfnodule.workers import run_each

TILE_VOXELS = 128
TILE_WINDOW_HU = (-1000, 400)


def check_scan(path: Path, *, series: str | None, draw: bool) -> Summary:
    scan = read_scan(path, series=series)
    lungs = find_lungs(scan)
    tilt_degrees = np.degrees(np.arccos(np.diag(scan.grid.direction).min().clip(max=1)))
    facts: dict[str, object] = {
        "Series": scan.series_uid,
        "Voxels (z, y, x)": " × ".join(map(str, scan.hu.shape)),
        "Spacing (z, y, x)": " × ".join(f"{mm:.4g}" for mm in scan.spacing) + " mm",
        "Origin (x, y, z)": ", ".join(f"{mm:.2f}" for mm in scan.grid.origin_xyz) + " mm",
        "Tilt": f"{tilt_degrees:.1f}°",
        "Values": f"{scan.hu.min()} to {scan.hu.max()} HU",
        "Searched volume": f"{lungs.volume_litres:.1f} litres",
    }
    tiles = [_lung_tile(scan, lungs, scan_name(path))] if draw else []
    return Summary(path=path, kind="scan", facts=facts, notes=[*scan.notes, *lungs.notes], tiles=tiles)


def _lung_tile(scan: Scan, lungs: Lungs, caption: str) -> Tile:
    small = scan.resample(max(np.multiply(scan.hu.shape, scan.spacing)) / TILE_VOXELS)
    image = three_views(windowed(small.hu, TILE_WINDOW_HU))
    return Tile(image=image, overlay=three_views(lungs.on_grid(small.grid)), caption=caption)


@dataclass(frozen=True)
class _Look:
    spacing: tuple[float, ...]
    hashes: tuple[str, ...]
    notes: tuple[str, ...]
    hidden_nodules: int
    tile: Tile | None


def _look(job: tuple[Case, bool]) -> _Look:
    case, draw = job
    scan = read_scan(case.path, series=case.series)
    case.check_nodules(scan.grid)
    lungs = find_lungs(scan)
    hidden = case.nodules_outside(lungs)
    tile = _lung_tile(scan, lungs, case.id) if draw else None
    return _Look(
        scan.spacing, scan_hashes(scan, case.patient_name), (*scan.notes, *lungs.notes), hidden, tile
    )


def check_cohort(layout: LayoutName, path: Path, settings: CheckSettings, workers: int | None) -> Summary:
    cohort = read_cohort(
        layout, path, labels=settings.labels, annotations=settings.annotations, label_name=settings.label_name
    )
    cases = cohort.cases
    summary = Summary(path=path, kind=f"{layout} cohort", facts=class_counts(cases, cohort.label_meaning))
    summary.notes += cohort.notes
    if any(case.nodules is not None for case in cases):
        summary.facts["Annotated nodules"] = sum(len(case.nodules or ()) for case in cases)
    if settings.quick:
        return summary
    jobs = {case.id: (case, bool(settings.sheet) and index < MOST_TILES) for index, case in enumerate(cases)}
    looks, failures = run_each(_look, jobs, "Checking", workers=workers, networks=False)
    for name, axis in (("Slice spacing", 0), ("Pixel spacing", 2)):
        if sizes_mm := [look.spacing[axis] for look in looks.values()]:
            summary.facts[name] = f"{min(sizes_mm):.3g} to {max(sizes_mm):.3g} mm"
    summary.notes += grouped_notes({name: look.notes for name, look in looks.items()})
    summary.problems += [f"{name}: {cause}" for name, cause in failures.items()]
    summary.problems += [
        f"{name}: annotated nodules outside the lung mask: {look.hidden_nodules}"
        for name, look in looks.items()
        if look.hidden_nodules
    ]
    summary.problems += duplicates(cases, {name: look.hashes for name, look in looks.items()})
    summary.tiles = [look.tile for look in looks.values() if look.tile]
    return summary
