"""The grid method's four stages. Each step resumes, so the whole does too."""

from dataclasses import dataclass

from tfnodule.methods.road import Road
from tfnodule.records.settings import RecordSettings, Source
from tfnodule.runs.run import CARD, Run
from tfnodule.settings import PresetName
from tfnodule.training.grid_settings import (
    DetectorSettings,
    GridPatientSettings,
    MalignancyDetectorSettings,
    NoduleSettings,
)

WHOLE_BATCH = 1_000_000
"""More examples than any cohort has."""


@dataclass(frozen=True, kw_only=True)
class Preset:
    cells: RecordSettings
    detector: DetectorSettings
    malignancy_detector: MalignancyDetectorSettings
    nodules: RecordSettings = RecordSettings(records="nodules")  # noqa: RUF009  It is frozen.
    nodule: NoduleSettings
    features: RecordSettings = RecordSettings(records="features")  # noqa: RUF009
    patient: GridPatientSettings


def _published(steps: int, rate: float, schedule: str = "constant") -> dict:
    """As 50 epochs, so that it can resume, and none stops it early."""
    length = {"epochs": 50, "patience": 50, "steps_per_epoch": steps // 50}
    return length | {"learning_rate": rate, "schedule": schedule, "weight_decay": 1e-4}


PRESETS: dict[PresetName, Preset] = {
    "paper": Preset(
        cells=RecordSettings(records="cells"),
        detector=DetectorSettings(
            depths=(3, 4, 23, 3), width=64, batch_size=24, augment=False, **_published(100_000, 0.01)
        ),
        malignancy_detector=MalignancyDetectorSettings(
            batch_size=24, augment=False, **_published(50_000, 0.01, "step")
        ),
        nodule=NoduleSettings(width=64, turn="rare", **_published(6000, 0.001)),
        patient=GridPatientSettings(batch_size=WHOLE_BATCH, **_published(2000, 0.001)),
    ),
    "small": Preset(
        cells=RecordSettings(records="cells", volume_size=256, crop_size=64),
        detector=DetectorSettings(epochs=20, steps_per_epoch=1000, crops=32),
        malignancy_detector=MalignancyDetectorSettings(epochs=10, steps_per_epoch=1000, crops=16),
        nodule=NoduleSettings(),
        patient=GridPatientSettings(),
    ),
}


def train_grid(
    road: Road, annotated: Source, labelled: Source, preset: Preset, denoiser: Run | None = None
) -> Run:
    """The detector learns from annotated nodules, and the other stages from patients' labels."""
    stages = (
        (annotated, preset.cells, "annotated-cells", preset.detector, "detector"),
        (labelled, preset.cells, "detected-cells", preset.malignancy_detector, "malignancy-detector"),
        (labelled, preset.nodules, "nodules", preset.nodule, "nodule"),
        (labelled, preset.features, "records", preset.patient, "run"),
    )
    run = None
    for source, records, records_name, settings, name in stages:
        if (road.out / name / CARD).exists():  # Converting again could add a scan that had failed.
            run = Run.open(road.out / name)
        else:
            run = road.fit(
                settings, road.convert(source, records, records_name, finder=run, denoiser=denoiser), name
            )
    assert run is not None
    return run
