"""The table of commands, and what an error does to the exit status."""

import logging
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from tfnodule import __version__
from tfnodule.commands.console import complain
from tfnodule.errors import InputError, TrainingError

COMMANDS = {
    "demo": "Take the whole road on generated phantoms.",
    "predict": "Find nodules in scans, and score each patient.",
    "check": "Say what a scan, cohort, record set or run holds, and what is wrong with it.",
    "convert": "Turn a cohort of scans into sharded TFRecords.",
    "fit": "Train one stage.",
    "train": "Train all of a method's stages in order.",
    "tune": "Search a stage's settings with keras-tuner.",
    "crossval": "Cross-validate a stage by patient, into an ensemble.",
    "evaluate": "Judge a run, a list of findings, or patients' scores.",
    "export": "Save a run as a SavedModel for TF Serving.",
}
FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def build_app() -> App:
    app = App(
        name="tfnodule",
        help="Lung nodule detection and cancer risk from chest CT. Research software, not a medical device.",
        help_epilogue="Add --verbose to any command to see TensorFlow's own messages.",
        version=__version__,
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"tfnodule.commands.{name}:{name}", name=name, help=summary, sort_key=order)
    return app


def run(arguments: Sequence[str]) -> int:
    try:
        return build_app()(list(arguments), print_error=False, exit_on_error=False) or 0
    except KeyboardInterrupt:
        complain("interrupted; the same command goes on from here")
        return INTERRUPTED
    except (CycloptsError, InputError, TrainingError, OSError) as error:
        logging.getLogger(__name__).debug("", exc_info=True)
        return _explain(error)


def _explain(error: Exception) -> int:
    from pydantic import ValidationError

    from tfnodule.jobs import is_out_of_space
    from tfnodule.settings import first_problem

    if isinstance(error, OSError) and is_out_of_space(error):
        place = error.filename or "writing the output"
        complain(f"{place}: {error.strerror}; free some disk space, and run the same command again")
        return FAILED
    if isinstance(error, OSError) and error.filename:
        complain(f"{error.filename}: {error.strerror}")
    else:
        complain(first_problem(error.__cause__) if isinstance(error.__cause__, ValidationError) else error)
    return FAILED if isinstance(error, TrainingError) else BAD_INPUT
