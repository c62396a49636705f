from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from tfnodule.commands.console import report_failures
from tfnodule.commands.options import FLATTENED, Records, add_tasks
from tfnodule.training.settings import FitSettings, SearchSettings


def _command(settings_type: type[FitSettings]) -> Callable:
    def command(
        records: Records,
        /,
        *,
        out: Annotated[Path, Parameter(help="The folder for the trials, and for `best`.")],
        search: Annotated[SearchSettings | None, FLATTENED] = None,
        settings: FitSettings | None = None,
    ) -> int:
        from tfnodule.checks.runs import summarise
        from tfnodule.training import tuning

        best, trials = tuning.tune(settings or settings_type(), search or SearchSettings(), records, out)
        print(summarise(best).describe())
        return report_failures({f"trial {each.folder.name}": each.failure for each in trials if each.failure})

    return command


tune = add_tasks(App("tune", help="Search a stage's settings. One that you give stays fixed."), _command)
