"""How much of added noise a denoiser removes."""

from tfnodule.metrics.results import Result, table_text

NOISE_LEVELS_HU = (0, 25, 50, 100)


class DenoisingMetrics(Result):
    scans: int
    noise_hu: tuple[float, ...]
    """The deviations of the Gaussian noise that was added."""
    error_hu: tuple[float, ...]
    """At each of them, the root of the mean squared difference from the scan as it was."""

    def describe(self) -> str:
        pairs = zip(self.noise_hu, self.error_hu, strict=True)
        errors = {f"RMS error with {noise:g} HU of noise": f"{error:.1f} HU" for noise, error in pairs}
        return table_text({"Scans": f"{self.scans:,}"} | errors)
