"""The errors that a user can act on. The command line prints each as one line."""


class InputError(ValueError):
    """A scan, table, record set, run or setting cannot be used. The message names it and the cause."""


class TrainingError(RuntimeError):
    """Training started and could not give a usable model."""
