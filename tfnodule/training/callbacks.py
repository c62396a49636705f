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
State = list[np.ndarray]
"""A model's weights, and then its optimiser's variables."""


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

    @property
    def latest(self) -> State | None:
        return load_state(self._path(self.epochs)) if self.epochs else None

    def resume(self, model: keras.Model) -> None:
        """Gives a compiled model, and its optimiser, the state of the last epoch."""
        model.optimizer.build(model.trainable_variables)
        if state := self.latest:
            set_state(model, state)

    def load_best(self, model: keras.Model) -> None:
        model.set_weights(load_state(self._path(self.best_epoch))[: len(model.weights)])

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self._require(math.isfinite(logs["loss"]))

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.record(state_of(self.model), logs)
        self.model.stop_training = self.out_of_patience

    def record(self, state: State, logs: Logs) -> None:
        """Of one more epoch."""
        self._require(all(np.isfinite(values).all() for values in [*state, np.array([*logs.values()])]))
        save_state(self._path(self.epochs + 1), state)
        for name, value in logs.items():
            self.history.setdefault(name, []).append(float(value))
        write_text(self.folder / HISTORY, json.dumps(self.history, indent=2))
        for stale in set(self.folder.glob("*.npz")) - {self._path(self.epochs), self._path(self.best_epoch)}:
            stale.unlink()

    def _require(self, finite: bool) -> None:
        if not finite:
            raise TrainingError(
                f"the loss became NaN or infinite in epoch {self.epochs + 1}; lower --learning-rate"
            )

    def _path(self, epoch: int) -> Path:
        return self.folder / f"epoch-{epoch}.npz"


def state_of(model: keras.Model) -> State:
    return [variable.numpy() for variable in (*model.weights, *model.optimizer.variables)]


def set_state(model: keras.Model, state: State) -> None:
    for variable, values in zip((*model.weights, *model.optimizer.variables), state, strict=True):
        variable.assign(values)


def save_state(path: Path, state: State) -> None:
    with atomic(path) as draft:
        np.savez(draft, *state)


def load_state(path: Path) -> State:
    with np.load(path) as saved:
        return list(saved.values())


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
