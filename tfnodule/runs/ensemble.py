"""The runs of a cross-validation, which serve as one model."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from tfnodule.runs.run import BUNDLED, ENSEMBLE, Run
from tfnodule.settings import Settings


class Ensemble(Settings):
    format_version: Literal[1] = 1
    members: tuple[Annotated[str, Field(pattern=r"^\w+$")], ...] = Field(min_length=1)
    """The runs' folders, beside this file."""


def open_members(path: str | os.PathLike | None, *, finder: str | os.PathLike | None = None) -> list[Run]:
    """An ensemble's runs, one run, or the bundled one; each behind `finder`, if one is given."""
    path = BUNDLED if path is None else Path(path)
    names = Ensemble.read(path / ENSEMBLE).members if (path / ENSEMBLE).is_file() else [""]
    runs = [Run.open(path / name) for name in names]
    return [run.after(Run.open(finder)) for run in runs] if finder else runs
