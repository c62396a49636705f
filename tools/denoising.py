"""The denoiser on real CT with added noise: `python -m tools.denoising LIDC SLICES WORK`.

It prints the denoiser's error beside that of two filters, and then the AUC of NG-CNN with it and without.
The arguments are those of `tools.bundled`.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
from scipy import ndimage

from tfnodule.cohorts.tables import POINT_HEADER, write_table
from tfnodule.inference.pipeline import Pipeline
from tfnodule.metrics.denoising import NOISE_LEVELS_HU
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.runs.run import Run
from tfnodule.scans.lungs import find_lungs
from tfnodule.scans.read import read_scan
from tfnodule.scans.scan import Scan
from tfnodule.scans.write import write_metaimage
from tfnodule.settings import Augmentation
from tfnodule.training.settings import DenoiserSettings, MalignancySettings
from tools.bundled.cohort import Data, alike
from tools.bundled.columns import column

CLASSIFIER_NOISE_HU = 100
EVERY_NTH_SLICE = 8
FOLDS, TEST_FOLDS = 4, (2, 3)
CUBES = RecordSettings(records="candidates", features=True, cube_size=40, spacing_mm=0.9)


def main(lidc: Path, slices: Path, work: Path, /) -> None:
    from tfnodule.evaluation.runs import evaluate_run  # Workers load this file too.
    from tfnodule.methods.road import Road

    data, road = Data(lidc, slices, FOLDS), Road(out=work)
    patches = road.convert(Source(layout="lidc", path=lidc), RecordSettings(records="patches"), "patches")
    denoiser = road.fit(DenoiserSettings(epochs=10, test_folds=(7, 8, 9)), patches, "denoiser")
    tested = {scan.id for scan in patches.scans(denoiser.card.data.split.test)}
    _print_errors(
        denoiser, [read_scan(case.path, series=case.series) for case in data.cases if case.id in tested]
    )

    source = _noisy_nodules(data, work / "scans")
    settings = MalignancySettings(
        scorer="ngcnn",
        epochs=8,
        steps_per_epoch=50,
        learning_rate=1e-3,
        balance=0,
        augmentation=Augmentation().turns_only(),
        validation_folds=(),
        test_folds=TEST_FOLDS,
    )
    for name, stage in {"plain": None, "denoised": denoiser}.items():
        records = road.convert(source, CUBES, f"{name}-cubes", denoiser=stage)
        print(
            name,
            evaluate_run(road.fit(settings, records, name).path, records.path).text(json=False),
            sep="\n",
        )


def _noisy(scan: Scan, noise_hu: float, rng: np.random.Generator) -> Scan:
    return replace(scan, hu=np.rint(scan.hu + rng.normal(0, noise_hu, scan.hu.shape)).astype(np.int16))


def _print_errors(denoiser: Run, scans: list[Scan]) -> None:
    """In the lung mask, against the scans as they were, which have noise of their own."""
    pipeline, rng = Pipeline(denoiser), np.random.default_rng(0)
    filters: dict[str, Callable] = {
        "none": lambda hu: hu,
        "median, 3 × 3": partial(ndimage.median_filter, size=(1, 3, 3)),
    }
    for sigma in (0.5, 0.7, 1.0):
        filters[f"Gaussian, σ = {sigma}"] = partial(
            ndimage.gaussian_filter, sigma=(0, sigma, sigma), output=float
        )
    squares: dict[str, list[list[float]]] = {name: [] for name in ("autoencoder", *filters)}
    for scan in scans:
        inside = find_lungs(scan).on_grid(scan.grid)[::EVERY_NTH_SLICE]
        clean = replace(scan, hu=scan.hu[::EVERY_NTH_SLICE])
        noisy = [_noisy(clean, level, rng) for level in NOISE_LEVELS_HU]
        for name, rows in squares.items():
            results = (
                filters[name](each.hu) if name in filters else pipeline.denoised(each).hu for each in noisy
            )
            rows.append([np.square(hu[inside] - clean.hu[inside].astype(float)).mean() for hu in results])
    print(f"RMS error on {len(scans)} unseen scans, with added noise of {NOISE_LEVELS_HU} HU")
    for name, rows in squares.items():
        print(f"  {name:20}", np.sqrt(np.mean(rows, axis=0)).round(1))


def _noisy_nodules(data: Data, out: Path) -> Source:
    """The rated nodules of patients whom the denoiser never saw, as a cohort with a list of candidates."""
    known, rng = {case.patient for case in data.cases}, np.random.default_rng(0)
    scans: list[list] = []
    rows: list[list] = []
    for fold in range(FOLDS):
        stacks = [stack for stack in data.stacks(fold, 3) if stack.patient not in known]
        for number, group in enumerate(alike(stacks)):
            (scan, nodules), name = column(group, rng), f"fold{fold}-{number}"
            noisy = _noisy(scan, CLASSIFIER_NOISE_HU, rng)
            if not (out / f"{name}.mhd").exists():
                write_metaimage(noisy, out / f"{name}.mhd")
            scans.append([f"{name}.mhd", 1, name, fold])
            rows += ([name, *each.centre_xyz, each.diameter_mm, list(each.ratings), 1] for each in nodules)
    write_table(out / "scans.csv", ["path", "label", "patient", "fold"], scans)
    write_table(out / "nodules.csv", [*POINT_HEADER, "diameter_mm", "mal_details", "class"], rows)
    nodule_table = out / "nodules.csv"
    return Source(layout="table", path=out / "scans.csv", annotations=nodule_table, candidates=nodule_table)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    cyclopts.run(main)
