"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from tfnodule.cluster import Cluster
from tfnodule.errors import InputError
from tfnodule.training.catalogue import TASK_SETTINGS
from tfnodule.training.settings import FitSettings

FLATTENED = Parameter(name="*")
"""Gives each field of a settings class a flag of its own."""

Json = Annotated[bool, Parameter(help="Print JSON.", negative="")]
Workers = Annotated[
    int | None,
    Parameter(
        help="Scans at once. By default one for each core, up to 8.", validator=validators.Number(gte=1)
    ),
]
Spark = Annotated[
    str | None,
    Parameter(help="A Spark master, such as `local[4]` or `spark://HOST:7077`; `submit` under spark-submit."),
]
Records = Annotated[Path, Parameter(help="A record set's folder.")]
RunFolder = Annotated[Path, Parameter(help="A run's folder.")]


def cluster_at(spark: str | None) -> Cluster | None:
    return Cluster(spark) if spark else None


def where(workers: int | None, spark: str | None) -> int | Cluster | None:
    if workers and spark:
        raise InputError("with --spark, Spark's own settings choose the workers; leave out --workers")
    return cluster_at(spark) or workers


def add_tasks(app: App, command_for: Callable[[type[FitSettings]], Callable]) -> App:
    """Adds a subcommand for each task, whose `settings` are that task's."""
    for order, (task, settings_type) in enumerate(TASK_SETTINGS.items()):
        command = command_for(settings_type)
        command.__annotations__["settings"] = Annotated[settings_type | None, FLATTENED]
        app.command(command, name=task, help=settings_type.__doc__, sort_key=order)
    return app
