"""What reaches standard error."""

import logging
import os
import sys
import warnings


def quiet_libraries(*, verbose: bool) -> None:
    """Shows the project's notes, and other libraries' only if `verbose`."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if not verbose:
        # TensorFlow's first lines ignore every setting. So the descriptor that native code and workers
        # write to is closed off, and Python keeps a copy of its own.
        sys.stderr = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        warnings.simplefilter("ignore")
        for name in ("tensorflow", "absl", "matplotlib"):
            logging.getLogger(name).addFilter(lambda _: False)
    logger = logging.getLogger("tfnodule")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.propagate = False


def complain(message: object) -> None:
    """One line, whatever a file's name or a library's message holds."""
    line = " ".join(str(message).split())
    print("tfnodule:", "".join(c if c.isprintable() else "?" for c in line), file=sys.stderr)


def report_failures(failures: dict[str, str]) -> int:
    """Lists a batch's failed scans, and returns its exit status."""
    for name, cause in failures.items():
        complain(f"{name} failed: {cause}")
    return 1 if failures else 0
