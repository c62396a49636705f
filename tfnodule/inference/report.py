"""One self-contained HTML page for a scan."""

import base64
from pathlib import Path

import cv2
import jinja2

from tfnodule import __version__
from tfnodule.candidates.cropping import cut_cubes
from tfnodule.files import write_text
from tfnodule.inference.results import Prediction
from tfnodule.metrics.sheets import three_views
from tfnodule.scans.scan import Scan

SHOWN_FINDINGS = 20
LUNG_WINDOW_HU = (-1350, 150)

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tfnodule.inference", ""), autoescape=True, undefined=jinja2.StrictUndefined
)


def write_report(path: Path, scan_id: str, scan: Scan, prediction: Prediction) -> None:
    shown = prediction.findings[:SHOWN_FINDINGS]
    centres_xyz = [finding.centre_xyz for finding in shown]
    cubes = cut_cubes(scan, None, centres_xyz, size=64, spacing_mm=0.7, window_hu=LUNG_WINDOW_HU)
    pictures = [
        base64.b64encode(cv2.imencode(".png", three_views(cube[..., 0]))[1].data).decode() for cube in cubes
    ]
    page = _TEMPLATES.get_template("report.html").render(
        id=scan_id,
        scan=scan,
        prediction=prediction,
        shown=list(zip(shown, pictures, strict=True)),
        version=__version__,
    )
    write_text(path, page)
