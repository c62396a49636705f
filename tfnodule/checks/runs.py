"""Checks of a run."""

from pathlib import Path

from tfnodule.checks.records import describe_split
from tfnodule.checks.summary import Summary
from tfnodule.metrics.results import figure_text
from tfnodule.runs.ensemble import open_members
from tfnodule.runs.run import Run
from tfnodule.training.catalogue import TASK_SETTINGS


def summarise(run: Run) -> Summary:
    """Opening the run has already checked its files."""
    card, data = run.card, run.card.data
    facts: dict[str, object] = {
        "Stages": ", ".join(run.stages),
        "Network": _network(run),
        "Score": card.score_name,
        "Scans": f"{data.training_scans:,} for training, {data.validation_scans:,} for validation",
        "Folds": describe_split(data.split),
    }
    if not card.is_adopted:
        facts["Epochs"] = (
            f"{card.epochs} ({card.steps:,} steps); the weights are from epoch {card.best_epoch}"
        )
    notes = ["it learnt from phantoms, so its scores say nothing of patients"] * card.phantom
    if metrics := card.metrics:
        facts["Calibration"] = card.calibration.describe()
        for title, name in (
            ("AUC", "auc"),
            ("log-loss", "log_loss"),
            ("recall", "recall"),
            ("specificity", "specificity"),
        ):
            facts[f"Validation {title}"] = figure_text(getattr(metrics, name), metrics.intervals.get(name))
        notes.append("validation chose the epoch and the calibration; `tfnodule evaluate run` gives the test")
    return Summary(path=run.path, kind=f"{card.task} run", facts=facts, notes=notes)


def _network(run: Run) -> str:
    """The settings that shape it."""
    if run.card.is_adopted:
        return "trained by your own code"
    layout = {name: run.card.settings[name] for name in TASK_SETTINGS[run.card.task].layout}
    shown = (value if isinstance(value, str) else f"{name} {value}" for name, value in layout.items())
    return ", ".join(shown) or run.card.task


def summarise_ensemble(path: Path) -> Summary:
    members = open_members(path)
    facts: dict[str, object] = {"Stages": ", ".join(members[0].stages), "Score": members[0].score_name}
    facts |= {member.path.name: describe_split(member.card.data.split) for member in members}
    return Summary(path=path, kind=f"{members[0].card.task} ensemble", facts=facts)
