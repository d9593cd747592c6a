"""A Monte Carlo figure with its standard error."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Estimate(NamedTuple):
    """A Monte Carlo ``value`` and its standard error ``se``. ``f"{estimate:.3f}"`` prints both."""

    value: float
    se: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ± {self.se:{spec}}"


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The first less the second, for independent estimates."""
    return Estimate(first.value - second.value, math.hypot(first.se, second.se))


def estimate_mean(samples: ArrayLike) -> Estimate:
    """The mean of independent samples, with standard error s / √n (infinite for one sample)."""
    values = np.asarray(samples, dtype=float)
    if values.size < 2 or not np.isfinite(values).all():
        return Estimate(float(values.mean()), np.inf)
    return Estimate(float(values.mean()), float(values.std(ddof=1) / np.sqrt(values.size)))
