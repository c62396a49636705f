"""Each method at a size that suits phantoms and two cores. Each ends with `run` and its `records`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tfnodule.methods import grid
from tfnodule.methods.road import Road
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.runs.run import Run
from tfnodule.training.grid_settings import DetectorSettings, MalignancyDetectorSettings, NoduleSettings
from tfnodule.training.settings import DenoiserSettings, FinderSettings, MalignancySettings, PatientSettings

CANDIDATES = 4


def _finder(road: Road, annotated: Source) -> Run:
    volumes = road.convert(annotated, RecordSettings(records="volumes"), "volumes")
    return road.fit(FinderSettings(crop_size=32, epochs=6), volumes, "finder")


def _multi_candidate(road: Road, annotated: Source, labelled: Source) -> Run:
    finder = _finder(road, annotated)
    records = road.convert(labelled, RecordSettings(max_candidates=CANDIDATES), "records", finder=finder)
    return road.fit(PatientSettings(epochs=14), records, "run")


def _luna_net(road: Road, annotated: Source, labelled: Source) -> Run:
    """luna-net learns from single candidates, and then scores a patient by the best of theirs."""
    finder = _finder(road, annotated)
    cubes: dict[str, Any] = {"cube_size": 32, "spacing_mm": 1, "window_hu": (-1000, 1000)}
    singles = road.convert(
        annotated, RecordSettings(records="candidates", **cubes), "candidates", finder=finder
    )
    settings = MalignancySettings(
        scorer="luna-net", against="all", steps_per_epoch=40, batch_size=16, epochs=6
    )
    start = road.fit(settings, singles, "luna-net")
    records = road.convert(
        labelled, RecordSettings(max_candidates=CANDIDATES, **cubes), "records", finder=finder
    )
    return road.fit(PatientSettings(start_from=start.path, epochs=6), records, "run")


def _grid(road: Road, annotated: Source, labelled: Source) -> Run:
    # A phantom is under half as wide as a chest, so this gives it cells of about the paper's size.
    preset = replace(
        grid.PRESETS["small"],
        cells=RecordSettings(records="cells", volume_size=128, crop_size=64),
        detector=DetectorSettings(epochs=6, steps_per_epoch=250, batch_size=8, crops=16, learning_rate=4e-3),
        malignancy_detector=MalignancyDetectorSettings(epochs=4, steps_per_epoch=200, batch_size=8, crops=4),
        nodule=NoduleSettings(epochs=10, steps_per_epoch=50),
        features=RecordSettings(records="features", transposes=2),
    )
    return grid.train_grid(road, annotated, labelled, preset)


def _ngcnn(road: Road, annotated: Source, labelled: Source) -> Run:
    """As luna-net does, its CNN learns from single candidates first."""
    patches = road.convert(annotated, RecordSettings(records="patches"), "patches")
    denoiser = road.fit(DenoiserSettings(epochs=6), patches, "denoiser")
    cubes: dict[str, Any] = {"by_shape": True, "features": True, "cube_size": 40, "spacing_mm": 0.9}
    singles = road.convert(
        annotated,
        RecordSettings(records="candidates", negatives=10, **cubes),
        "candidates",
        denoiser=denoiser,
    )
    settings = MalignancySettings(
        scorer="ngcnn", against="all", steps_per_epoch=80, epochs=12, learning_rate=1e-3
    )
    start = road.fit(settings, singles, "ngcnn")
    records = road.convert(
        labelled, RecordSettings(max_candidates=CANDIDATES, **cubes), "records", denoiser=denoiser
    )
    return road.fit(PatientSettings(start_from=start.path, epochs=12), records, "run")


METHODS: dict[str, Callable[[Road, Source, Source], Run]] = {
    "multi-candidate": _multi_candidate,
    "luna-net": _luna_net,
    "grid": _grid,
    "ngcnn": _ngcnn,
}
