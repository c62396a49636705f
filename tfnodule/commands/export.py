from pathlib import Path

DEFAULT_FOLDER = Path("saved_models")


def export(run: Path | None = None, /, *, out: Path | None = None, finder: Path | None = None) -> None:
    """Save a run as the next version of a SavedModel, with a signature for each stage.

    Args:
        run: A run's or an ensemble's folder. By default the bundled model.
        out: TF Serving's base path for the model. By default `saved_models/RUN`.
        finder: A finder to export with a run that learnt from a list of candidates.
    """
    from tfnodule.runs.ensemble import open_members

    opened = open_members(run, finder=finder)  # A mistyped path should not wait for TensorFlow.

    from tfnodule.inference import export as exporting

    print(exporting.export(opened, out or DEFAULT_FOLDER / (run.resolve().name if run else "pretrained")))
