from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from tfnodule.commands.options import Json, Records, Workers, add_tasks
from tfnodule.training.settings import FitSettings


def _command(settings_type: type[FitSettings]) -> Callable:
    def command(
        records: Records,
        /,
        *,
        out: Annotated[Path, Parameter(help="The ensemble's folder.")],
        folds: Annotated[int, Parameter(help="How many runs share the cohort's folds as their tests.")] = 5,
        settings: FitSettings | None = None,
        workers: Workers = None,
        json: Json = False,
    ) -> None:
        from tfnodule.evaluation.cross_validation import cross_validate

        verdict = cross_validate(settings or settings_type(), records, out, count=folds, workers=workers)
        print(verdict.text(json=json))

    return command


crossval = add_tasks(App("crossval", help="Cross-validate a stage by patient, into an ensemble."), _command)
