"""The optimiser, and its learning rate over a run."""

import keras
from keras.optimizers import schedules

from tfnodule.training.settings import FitSettings

WARM_UP_SHARE = 0.05
STEP_SHARE = 0.4


def optimizer_for(settings: FitSettings, total_steps: int) -> keras.Optimizer:
    rate, decay = _rate(settings, total_steps), settings.weight_decay or None
    if settings.optimizer == "adam":
        return keras.optimizers.Adam(rate, beta_1=settings.momentum, weight_decay=decay)
    return keras.optimizers.SGD(rate, momentum=settings.momentum, weight_decay=decay)


def _rate(settings: FitSettings, total_steps: int) -> schedules.LearningRateSchedule | float:
    peak = settings.learning_rate
    if settings.schedule == "constant":
        return peak
    if settings.schedule == "step":
        return schedules.PiecewiseConstantDecay([round(STEP_SHARE * total_steps) - 1], [peak, peak / 10])
    warm_up = round(WARM_UP_SHARE * total_steps)
    return schedules.CosineDecay(peak / 10, total_steps - warm_up, warmup_target=peak, warmup_steps=warm_up)
