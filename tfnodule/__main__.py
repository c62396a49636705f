"""The `tfnodule` command."""

import sys
from collections.abc import Sequence

from tfnodule.commands.app import run
from tfnodule.commands.console import quiet_libraries


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    quiet_libraries(verbose="--verbose" in arguments)
    sys.exit(run([argument for argument in arguments if argument != "--verbose"]))


if __name__ == "__main__":
    main()
