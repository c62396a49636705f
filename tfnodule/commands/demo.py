from pathlib import Path
from typing import Annotated

from tfnodule.commands.options import FLATTENED, Spark, cluster_at
from tfnodule.demo.settings import DemoSettings


def demo(
    *,
    out: Path = Path("demo"),
    settings: Annotated[DemoSettings | None, FLATTENED] = None,
    spark: Spark = None,
) -> None:
    """Take the whole road on generated chest phantoms: convert, train, evaluate, export and predict.

    Args:
        out: The folder for everything that it makes.
    """
    from tfnodule.demo.road import run_demo

    print(run_demo(settings or DemoSettings(), out, cluster_at(spark)).describe())
