"""The bundled model on a scan that is already in memory."""

from dataclasses import replace

import numpy as np

import tfnodule
from tfnodule.candidates.cropping import windowed
from tfnodule.inference.pipeline import Pipeline
from tfnodule.runs.run import BUNDLED, Run
from tfnodule.scans.scan import Scan
from tools.benchmarks.turn import Inputs, Turn, laps

WINDOW_HU = (-1000, 400)
ONE_WINDOW_MM = 238
"""RetinaNet's window is 240 mm long. A whole chest takes two, which overlap: this is its best case."""


def middle_of(inputs: Inputs) -> Scan:
    scan = tfnodule.read_scan(inputs.largest)
    margin = np.ceil(max(0, len(scan.hu) - ONE_WINDOW_MM / scan.spacing[0]) / 2).astype(int)
    box = (slice(margin, len(scan.hu) - margin), slice(None), slice(None))
    return replace(scan, hu=scan.hu[box], grid=scan.grid.crop(box), stored_grid=None)


def sample_slices(scan: Scan) -> np.ndarray:
    """Some on which both finders must agree, with a ball painted in so that there is something to mark."""
    hu = scan.hu[len(scan.hu) // 2 :][:9, 192:320, 64:192].copy()
    hu[np.linalg.norm(np.moveaxis(np.indices(hu.shape), 0, -1) - (4, 64, 80), axis=-1) < 5] = 0
    return windowed(hu, WINDOW_HU)


def _on_gpu() -> bool:
    from tfnodule.models.layers import on_tensorflow_cpu  # The peers import this file too.

    return not on_tensorflow_cpu()


def our_map(inputs: Inputs) -> Turn:
    scan, pipeline = tfnodule.read_scan(inputs.largest), Pipeline(Run.open(BUNDLED))
    answer = pipeline.networks(pipeline.stages["finder"], sample_slices(scan))["probability"]
    return Turn(laps(lambda: pipeline.survey(scan), 3), answer, ["keras", "tensorflow"], _on_gpu())


def our_findings(inputs: Inputs) -> Turn:
    scan, model = middle_of(inputs), tfnodule.load()
    return Turn(laps(lambda: model.predict(scan), 4)[1:], None, ["keras", "tensorflow"], _on_gpu())
