"""Checkpoints that a killed run resumes from, early stopping, and the progress bar."""

import json
import math
from pathlib import Path

import keras
import numpy as np

from tfnodule.errors import TrainingError
from tfnodule.files import atomic, write_text
from tfnodule.progress import progress_bar

HISTORY = "history.json"
Logs = dict[str, float]


class Checkpoints(keras.callbacks.Callback):
    """Keeps the last epoch and the best, and stops when the best is `patience` epochs old.

    Keras's own callbacks forget the best epoch when a run resumes. Here all of that follows from the history,
    which is written after the weights, so a kill at any point leaves a state that agrees with itself.
    """

    def __init__(self, folder: Path, *, patience: int) -> None:
        super().__init__()
        self.folder, self.patience = folder, patience
        saved = folder / HISTORY
        self.history: dict[str, list[float]] = json.loads(saved.read_bytes()) if saved.exists() else {}

    @property
    def epochs(self) -> int:
        return len(self.history.get("loss", ()))

    @property
    def best_epoch(self) -> int:
        """Counted from 1. Without validation, the last."""
        return int(np.argmin(self.history["val_loss"])) + 1 if "val_loss" in self.history else self.epochs

    @property
    def out_of_patience(self) -> bool:
        return self.epochs - self.best_epoch >= self.patience

    def resume(self, model: keras.Model) -> None:
        """Gives a compiled model, and its optimiser, the state of the last epoch."""
        model.optimizer.build(model.trainable_variables)
        if self.epochs:
            for variable, value in zip(_state(model), self._load(self.epochs), strict=True):
                variable.assign(value)

    def load_best(self, model: keras.Model) -> None:
        model.set_weights(self._load(self.best_epoch)[: len(model.weights)])

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self._require(math.isfinite(logs["loss"]))

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        state = [variable.numpy() for variable in _state(self.model)]
        self._require(all(np.isfinite(values).all() for values in [*state, list(logs.values())]))
        with atomic(self._path(epoch + 1)) as draft:
            np.savez(draft, *state)
        for name, value in logs.items():
            self.history.setdefault(name, []).append(float(value))
        write_text(self.folder / HISTORY, json.dumps(self.history, indent=2))
        for stale in set(self.folder.glob("*.npz")) - {self._path(self.epochs), self._path(self.best_epoch)}:
            stale.unlink()
        self.model.stop_training = self.out_of_patience

    def _require(self, finite: bool) -> None:
        if not finite:
            raise TrainingError(
                f"the loss became NaN or infinite in epoch {self.epochs + 1}; lower --learning-rate"
            )

    def _path(self, epoch: int) -> Path:
        return self.folder / f"epoch-{epoch}.npz"

    def _load(self, epoch: int) -> list[np.ndarray]:
        with np.load(self._path(epoch)) as saved:
            return list(saved.values())


def _state(model: keras.Model) -> list[keras.Variable]:
    return [*model.weights, *model.optimizer.variables]


class Progress(keras.callbacks.Callback):
    """One bar for the whole run, on standard error, with the last epoch's figures."""

    def __init__(self, title: str, *, steps: int, epochs: range) -> None:
        super().__init__()
        self.bar = progress_bar(
            None, title, total=steps * epochs.stop, initial=steps * epochs.start, unit="step"
        )

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        shown = {name: f"{logs[name]:.3f}" for name in ("loss", "val_loss", "val_auc") if name in logs}
        self.bar.set_postfix({"epoch": epoch + 1} | shown, refresh=False)
