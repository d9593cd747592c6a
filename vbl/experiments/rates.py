"""λ from the fall of Z(n). ``log_z`` is ln Z at each rung of the ladder, ``(rungs, islands)``."""

import numpy as np
from numpy.typing import NDArray

from vbl.estimate import Estimate
from vbl.experiments.integral import ISLANDS, log_mean, pool

LADDER = 10.0 ** np.arange(4, 15, 2)
HIGHER_TERMS = np.array([0.01, 0.003, 0.001, 0.0003, 0.0001])  # what a third term of Z may add to each rate


def last_rate(log_z: NDArray) -> Estimate:
    """The rate over the last four decades. Its error is at least that of the islands' plain mean."""
    value, se = pool(lambda kept: rates(log_mean(log_z[:, kept]))[-2:].mean())
    alive = log_z[-1] > log_z[-1].max() - 100  # the others are stuck in a minimum that is no zero
    each = rates(log_z.T)[alive | (alive.sum() < 2), -2:].mean(axis=1)
    return Estimate(float(value), max(float(se), float(each.std(ddof=1) / np.sqrt(len(each)))))


def limiting_rate(log_z: NDArray, parameters: int) -> Estimate:
    """λ in Z = C·n^(−λ)·f(n), averaged over the forms f by how well each fits, with their spread.

    A slow approach to λ can come from m > 1 or from a second pole, and five rates seldom say which.
    """
    seen, se = pool(lambda kept: rates(log_mean(log_z[:, kept])))
    precision = 1 / (np.maximum(se, np.median(se)) ** 2 + HIGHER_TERMS**2)
    families = _forms(parameters)
    limits = seen - rates(np.vstack(families))
    fits = limits @ precision / precision.sum()
    misfits = (limits - fits[:, None]) ** 2 @ precision
    prior = np.concatenate([np.full(len(family), 1 / len(family)) for family in families])
    weights = prior * (ISLANDS + misfits) ** (-(ISLANDS + len(seen) - 1) / 2)  # Student's, as se is rough
    value, misfit = np.average([fits, misfits], weights=weights, axis=1)
    variance = np.average((fits - value) ** 2, weights=weights) + max(1, misfit / 4) / precision.sum()
    # A direction that shows late fits no form, and the rate may not have finished rising.
    unexplained = max(np.sqrt(variance), last_rate(log_z).se, (seen[-1] - seen[-2]) / 2, seen[-1] - value)
    return Estimate(float(value), float(unexplained))


def rates(log_z: NDArray) -> NDArray:
    """−d ln Z / d ln n between the rungs, which lie along the last axis."""
    return -np.diff(log_z) / np.diff(np.log(LADDER))


def _forms(parameters: int) -> list[NDArray]:
    """ln f at the rungs, by family: 1, (ln n + c)^(m−1), and 1 ∓ b·n^(−δ) where the 1 leads by the top."""
    shifts, sizes = np.linspace(-6, 12, 19)[:, None], np.linspace(0.05, 0.95, 19)[:, None]
    gaps = 1 / np.array([12, 8, 6, 4, 2])[:, None, None]
    families = [
        np.zeros(len(LADDER)),
        np.multiply.outer(range(1, min(parameters, 4)) or [0], np.log(np.log(LADDER) + shifts)),
        np.log1p(-sizes * (LADDER[0] / LADDER) ** gaps),
        np.log1p(1e-4**sizes * (LADDER[-1] / LADDER) ** gaps),
    ]
    return [family.reshape(-1, len(LADDER)) for family in families]
