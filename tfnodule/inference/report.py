"""One offline HTML page for each scan, and an index of a batch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from tfnodule import __version__
from tfnodule.files import write_text
from tfnodule.inference.pictures import AXIAL_SLICES, overview, views
from tfnodule.inference.results import Prediction
from tfnodule.scans.scan import Scan

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tfnodule.inference"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"version": __version__, "AXIAL_SLICES": AXIAL_SLICES}
_TEMPLATES.filters["figure"] = lambda value, pattern: "n/a" if value is None else pattern.format(value)


def write_report(path: Path, scan_id: str, scan: Scan, prediction: Prediction) -> None:
    featured = ((index + 1, prediction.findings[index]) for index in prediction.featured)
    shown = [
        {"number": number, "finding": finding, "views": views(scan, finding)} for number, finding in featured
    ]
    template = _TEMPLATES.get_template("report.html")
    write_text(
        path,
        template.render(id=scan_id, scan=scan, prediction=prediction, overview=overview(scan), shown=shown),
    )


def write_index(
    path: Path, scans: Sequence[tuple[str, str, Prediction]], failures: Mapping[str, str]
) -> None:
    """`scans` are each an id, the link to its report, and its prediction."""
    ranked = sorted(scans, key=lambda scan: -scan[2].score)
    write_text(path, _TEMPLATES.get_template("index.html").render(scans=ranked, failures=failures))
