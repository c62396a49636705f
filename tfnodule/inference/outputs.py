"""The files that `predict` writes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfnodule.candidates.feature_names import FEATURE_NAMES
from tfnodule.cohorts.tables import FINDINGS, PATIENTS, POINT_HEADER, SEEN, write_table
from tfnodule.files import sha256_of_text
from tfnodule.inference.report import write_index
from tfnodule.inference.results import Finding, Prediction
from tfnodule.settings import Settings

REPORTS, RESULTS, MARKUPS, LABEL_MAPS = "reports", "results", "markups", "labels"
SUFFIXES = {RESULTS: ".json", REPORTS: ".html", MARKUPS: ".mrk.json", LABEL_MAPS: ".nii.gz"}
"""The folders that hold a file for each scan."""
INDEX = "index.html"
FAILURES = "failures.csv"
TABLES = (FINDINGS, PATIENTS, INDEX)
_SAFE_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)


class SavedResult(Settings):
    id: str
    path: str
    series: str | None
    stamp: str
    prediction: Prediction


def file_name(scan_id: str, suffix: str) -> str:
    """The id where that is a plain file name; otherwise its plain parts and a hash that keeps it unique."""
    if _SAFE_NAME.fullmatch(scan_id):
        return scan_id + suffix
    return "-".join([*re.findall(r"\w+", scan_id[:60], re.ASCII), sha256_of_text(scan_id)[:8]]) + suffix


def scan_file(out: Path, folder: str, scan_id: str) -> Path:
    return out / folder / file_name(scan_id, SUFFIXES[folder])


def write_tables(out: Path, results: Sequence[SavedResult], failures: Mapping[str, str]) -> None:
    for name in (*TABLES, FAILURES):
        (out / name).unlink(missing_ok=True)
    if failures:
        write_table(out / FAILURES, ["id", "cause"], failures.items())
    if not results:
        return
    links = [(each.id, scan_file(Path(), REPORTS, each.id).as_posix(), each.prediction) for each in results]
    write_index(out / INDEX, links, failures)
    # Two files named alike must not pass for one scan.
    uses = Counter(result.prediction.series_uid for result in results)
    uids = {each.id: uid if uses[uid := each.prediction.series_uid] == 1 else each.id for each in results}
    score_name = results[0].prediction.score_name
    patients = (
        [
            result.id,
            result.prediction.score,
            uids[result.id],
            int(result.prediction.seen_in_training),
        ]
        for result in results
    )
    write_table(out / PATIENTS, ["id", score_name, "seriesuid", SEEN], patients)
    header = [*POINT_HEADER, "probability", "diameter_mm", "volume_mm3", "mean_hu", "side"]
    header += ["malignancy", f"{score_name}_score", "id", SEEN]
    if any(finding.features for result in results for finding in result.prediction.findings):
        header += FEATURE_NAMES
    rows = (
        [uids[result.id], *_row(result, finding)]
        for result in results
        for finding in result.prediction.findings
    )
    write_table(out / FINDINGS, header, rows)


def _row(result: SavedResult, finding: Finding) -> list[object]:
    return [
        *(round(position, 3) for position in finding.centre_xyz),
        finding.probability,
        *(each and round(each, 1) for each in (finding.diameter_mm, finding.volume_mm3, finding.mean_hu)),
        finding.side,
        finding.malignancy,
        finding.score,
        result.id,
        int(result.prediction.seen_in_training),
        *(round(value, 4) for value in (finding.features or {}).values()),
    ]
