from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from tfnodule.commands.options import Records, Spark, add_tasks, cluster_at
from tfnodule.training.settings import FitSettings


def _command(settings_type: type[FitSettings]) -> Callable:
    def command(
        records: Records,
        /,
        *,
        out: Annotated[Path, Parameter(help="The run's folder.")],
        settings: FitSettings | None = None,
        spark: Spark = None,
    ) -> None:
        from tfnodule.checks.runs import summarise
        from tfnodule.training import fit as training

        run = training.fit(settings or settings_type(), records, out, cluster=cluster_at(spark))
        print(summarise(run).describe())

    return command


fit = add_tasks(App("fit", help="Train one stage."), _command)
