from pathlib import Path

from cyclopts import App

from tfnodule.commands.options import Json, Records, RunFolder

evaluate = App("evaluate", help="Judge a run, a list of findings, or patients' scores.")


@evaluate.command
def run(run: RunFolder, records: Records, /, *, out: Path | None = None, json: Json = False) -> None:
    """A run's metrics and plots on the patients that none of its stages has seen.

    Args:
        out: The folder for the metrics, scores and plots. By default `RUN/evaluation`, or for another
            cohort `RUN/evaluation-RECORDS`.
    """
    from tfnodule.evaluation.runs import evaluate_run

    print(evaluate_run(run, records, out).text(json=json))


@evaluate.command
def froc(
    findings: Path,
    /,
    *,
    annotations: Path,
    scans: Path,
    excluded: Path | None = None,
    plot: Path | None = None,
    json: Json = False,
) -> None:
    """LUNA16's score of a list of findings.

    Args:
        findings: `seriesuid,coordX,coordY,coordZ,probability`.
        annotations: The nodules, as in LUNA16's `annotations.csv`.
        scans: The scans to score, as in `seriesuids.csv`.
        excluded: Findings that count neither way, as in `annotations_excluded.csv`.
        plot: A PNG file for the FROC curve.
    """
    from tfnodule.evaluation.tables import evaluate_findings

    print(evaluate_findings(findings, annotations, excluded, scans, plot=plot).text(json=json))


@evaluate.command
def patients(
    scores: Path,
    /,
    *,
    labels: Path,
    label_name: str | None = None,
    out: Path | None = None,
    json: Json = False,
) -> None:
    """Log-loss, AUC and calibration of any submission.

    Args:
        scores: `id,cancer`, with a probability for each scan.
        labels: `id,cancer`, with 0 or 1.
        label_name: The name of both tables' column, if it is no usual one.
        out: A folder for plots.
    """
    from tfnodule.evaluation.tables import evaluate_patients

    print(evaluate_patients(scores, labels, name=label_name, out=out).text(json=json))
