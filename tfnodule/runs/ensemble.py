"""The runs of a cross-validation, which serve as one model."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from tfnodule.runs.run import ENSEMBLE, Run
from tfnodule.settings import Settings


class Ensemble(Settings):
    format_version: Literal[1] = 1
    members: tuple[Annotated[str, Field(pattern=r"^\w+$")], ...] = Field(min_length=1)
    """The runs' folders, beside this file."""


def open_members(path: str | os.PathLike) -> list[Run]:
    """An ensemble's runs, or the one run at `path`."""
    path = Path(path)
    if not (path / ENSEMBLE).is_file():
        return [Run.open(path)]
    return [Run.open(path / name) for name in Ensemble.read(path / ENSEMBLE).members]
