"""The generalization error (Eq. 13) of a prior on finitely many models, from counts of the features."""

import numpy as np
from scipy.special import gammaln, rel_entr, xlog1py, xlogy

from vbl.checks import warn_caller
from vbl.posterior import ConvergenceWarning

MAX_COUNTS = 2 * 10**7  # training sets × features, held at once
MAX_PRODUCTS = 10**10  # training sets × grid points × features: about a minute
NEGLIGIBLE = 1e-20  # with MAX_COUNTS, the training sets left out have a total chance below 1e-10
MIN_POINTS = 10  # effective points of a posterior; on k random ones the error is too high by about 1/k
LOG_ZERO = -1e200  # finite, so that a count of zero cancels it in a matrix product


def check_work(sets: int, models: int, features: int) -> None:
    """Refuse too many training sets."""
    if sets * features > MAX_COUNTS or sets * features * models > MAX_PRODUCTS:
        raise ValueError(
            f"{sets:,} or more training sets over {features:,} features are past the limit; use a smaller "
            "n or grid, or estimate_error with fewer sets"
        )


def count_vectors(q: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The multinomial's outcomes and their chances, built up as one binomial count a feature."""
    counts, chances, left = np.zeros((1, 0), dtype=int), np.ones(1), np.array([n])
    tail = -np.log(NEGLIGIBLE)
    for share in (q / np.cumsum(q[::-1])[::-1])[:-1]:
        # Bernstein's inequality: counts further than this from the mean are negligible.
        reach = tail / 3 + np.sqrt(tail**2 / 9 + 2 * tail * left * share * (1 - share))
        low, high = (np.clip(left * share + side * reach, 0, left).astype(int) for side in (-1, 1))
        sizes = high - low + 1
        check_work(int(sizes.sum()), 1, len(q))
        parent = np.repeat(np.arange(len(sizes)), sizes)
        count = np.arange(len(parent)) + (low + sizes - sizes.cumsum())[parent]
        rest = left[parent] - count
        log_ways = gammaln(count + rest + 1) - gammaln(count + 1) - gammaln(rest + 1)
        chances = chances[parent] * np.exp(log_ways + xlogy(count, share) + xlog1py(rest, -share))
        keep = chances > NEGLIGIBLE
        counts = np.column_stack([counts[parent[keep]], count[keep]])
        chances, left = chances[keep], rest[keep]
    return np.column_stack([counts, left]), chances


def grid_errors(
    q: np.ndarray, p: np.ndarray, log_prior: np.ndarray, counts: np.ndarray, chances: np.ndarray | None = None
) -> np.ndarray:
    """The divergence from q to the predictive distribution, for each row of counts."""
    log_p = np.log(p, out=np.full(p.shape, LOG_ZERO), where=p > 0)
    errors, overlaps = np.empty((2, len(counts)))
    step = max(1, 2**17 // len(p))  # blocks that stay in the cache
    for first in range(0, len(counts), step):
        log_posterior = counts[first : first + step] @ log_p.T + log_prior
        top = log_posterior.max(axis=1, keepdims=True)
        if top.min() <= LOG_ZERO:
            raise ValueError("the truth gives a training set that no model of the grid can produce")
        posterior = np.exp(log_posterior - top)
        total = posterior.sum(axis=1)
        predictive = posterior @ p / total[:, None]
        overlaps[first : first + step] = np.vecdot(posterior, posterior) / total**2
        errors[first : first + step] = rel_entr(q, predictive).sum(axis=1)
    # A prior on a handful of models is meant as it stands, and is no grid.
    if (points := 1 / np.average(overlaps, weights=chances)) < MIN_POINTS < len(p):
        warn_caller(
            f"the posterior rests on about {points:.1f} of the grid's {len(p):,} models, so the error may "
            "be far from a continuous prior's; use a finer grid, a smaller n or Learner.integral",
            ConvergenceWarning,
        )
    return errors
