"""Scores anyone's findings or patient scores against tables of the truth."""

from pathlib import Path

from tfnodule.cohorts.cohort import counted
from tfnodule.cohorts.tables import (
    FINDINGS,
    ID_NAMES,
    PATIENTS,
    SERIES_NAMES,
    Points,
    read_labels,
    read_patients,
    read_points,
    read_scan_list,
    read_scores,
    read_seen,
)
from tfnodule.errors import InputError
from tfnodule.evaluation.verdict import Verdict, require_unseen
from tfnodule.metrics.classification import classification_metrics
from tfnodule.metrics.froc import froc_metrics


def evaluate_findings(
    findings: Path, annotations: Path, excluded: Path | None, scans: Path, *, plot: Path | None = None
) -> Verdict:
    found, listed = read_points(findings, "probability"), set(read_scan_list(scans))
    notes = counted(
        f"scans with findings that are not in {scans.name}, left out", set(found.seriesuids) - listed
    )
    seen = read_seen(findings, SERIES_NAMES)
    # A scan without a finding has no row to be marked in, but `predict` lists every scan next door.
    if findings.name == FINDINGS and findings.with_name(PATIENTS).is_file():
        seen |= read_seen(findings.with_name(PATIENTS), SERIES_NAMES)
    if seen := seen & listed:
        require_unseen(findings, unseen=len(listed - seen), seen=len(seen))
    notes += counted(
        f"scans in {scans.name} without a finding, whose nodules count as missed",
        listed - seen - set(found.seriesuids),
    )
    ignored = read_points(excluded, "diameter_mm") if excluded else Points.none()
    metrics = froc_metrics(found, read_points(annotations, "diameter_mm"), ignored, sorted(listed - seen))
    if plot:
        from tfnodule.metrics.plots import plot_froc  # Matplotlib would double the command's time.

        plot_froc(metrics, plot)
    return Verdict(metrics=metrics, seen_in_training=len(seen), notes=tuple(notes))


def evaluate_patients(
    scores: Path, labels: Path, *, name: str | None = None, out: Path | None = None
) -> Verdict:
    given, truth = read_scores(scores, name), read_labels(labels, name)
    shared = given.keys() & truth.keys()
    if not shared:
        raise InputError(f"{scores}: has no id that {labels} has")
    named = read_patients(labels)
    patients = {each: named.get(each) or each for each in shared}
    seen_patients = {patients[each] for each in read_seen(scores, ID_NAMES) & shared}
    seen = {each for each in shared if patients[each] in seen_patients}
    ids = sorted(shared - seen)
    require_unseen(scores, unseen=len(ids), seen=len(seen))
    columns = [truth[each] for each in ids], [given[each] for each in ids]
    if out:
        from tfnodule.metrics.plots import plot_scores

        plot_scores(*columns, out, subject=scores.name)
    notes = (
        *counted("scores without a label, left out", given.keys() - shared),
        *counted("labels without a score, left out", truth.keys() - shared),
    )
    metrics = classification_metrics(*columns, patients=[patients[each] for each in ids])
    return Verdict(metrics=metrics, seen_in_training=len(seen), notes=notes)
