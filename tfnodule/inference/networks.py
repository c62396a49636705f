"""Where a pipeline's networks run."""

from collections.abc import Callable

import numpy as np

from tfnodule.runs.run import Run
from tfnodule.settings import TaskName


class LocalNetworks:
    """In this process. Each is loaded when it is first called, and traced once for all sizes."""

    def __init__(self, run: Run) -> None:
        self._stages = run.stages
        self._signatures: dict[TaskName, Callable] = {}

    def __call__(self, task: TaskName, inputs: np.ndarray) -> dict[str, np.ndarray]:
        if task not in self._signatures:
            from tfnodule.runs.signatures import signature  # A command's main process never needs TensorFlow.

            self._signatures[task] = signature(self._stages[task].load_network())
        return {name: output.numpy() for name, output in self._signatures[task](inputs).items()}
