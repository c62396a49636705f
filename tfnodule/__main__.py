"""The `tfnodule` command."""

import atexit
import os
import sys
from collections.abc import Sequence

from tfnodule.commands.app import run
from tfnodule.commands.console import quiet_libraries


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    quiet_libraries(verbose="--verbose" in arguments)
    status = run([argument for argument in arguments if argument != "--verbose"])
    if "tensorflow_io" in sys.modules:  # It aborts as it unloads, which would replace the status with 134.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)


if __name__ == "__main__":
    main()
