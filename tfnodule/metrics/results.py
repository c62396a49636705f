"""What every result shares: strict JSON, bootstrap intervals, and how a figure is printed."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import BaseModel, ConfigDict

from tfnodule.errors import InputError

Interval = tuple[float, float]
"""The low and high ends of a 95% interval."""


class Result(BaseModel):
    """A frozen value that survives strict JSON: an undefined figure is None, never NaN."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Sums divided by totals: NaN, without a warning, where there was nothing to count."""
    with np.errstate(invalid="ignore"):
        return np.divide(numerator, denominator)


def defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def draws(units: int, *, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """For each resample, how often each unit (patient or scan) is drawn. One unit has no spread to show."""
    if min(resamples, seed) < 0:
        raise InputError(f"resamples and seed cannot be negative, but are {resamples} and {seed}")
    random = np.random.default_rng(seed)
    for _ in range(resamples if units > 1 else 0):
        yield np.bincount(random.integers(units, size=units), minlength=units).astype(float)


def intervals(resampled: list[Mapping[str, float]]) -> dict[str, Interval]:
    """Each figure's percentile interval, over the resamples in which it is defined."""
    found = {}
    for name in resampled[0] if resampled else ():
        values = np.array([figures[name] for figures in resampled])
        if not np.isnan(values).all():
            found[name] = tuple(np.nanpercentile(values, [2.5, 97.5]).tolist())
    return found


def figure_text(value: float | None, interval: Interval | None = None, *, decimals: int = 4) -> str:
    """Such as "0.8476 (0.7280 to 0.9450)"."""
    if value is None:
        return "undefined"
    spread = f" ({interval[0]:.4f} to {interval[1]:.4f})" if interval else ""
    return f"{value:.{decimals}f}{spread}"


def table_text(rows: Mapping[str, str]) -> str:
    width = max(map(len, rows))
    return "\n".join(f"{name:<{width}}  {text}" for name, text in rows.items())
