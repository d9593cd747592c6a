"""Check a fitted model against its data, by simulating data sets like them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vbl.checks import Seed, check_count
from vbl.posterior import Posterior
from vbl.sequences import to_codes


def predictive_check(posterior: Posterior, *, replicates: int = 500, seed: Seed = None) -> pd.DataFrame:
    """Compare the data with data sets simulated from the posterior, with the same lengths and gaps.

    Missing symbols are skipped. The first five statistics are means over the sequences that hold a symbol.

    ================ ==================================================================================
    Statistic        Meaning
    ================ ==================================================================================
    ``changes``      The symbols that differ from the one before.
    ``constant``     The share of sequences with no change.
    ``returns``      The changes that the next symbol undoes, as in a, b, a.
    ``longest run``  The longest stretch of one symbol.
    ``slowing``      The changes in a sequence's first half, less those in its second.
    ``shift``        The total variation between the symbols' shares in the first and second halves.
    ================ ==================================================================================

    Returns
    -------
    pandas.DataFrame
        For each statistic: its ``observed`` value, the replicates' mean (``predicted``), the ends of their
        central 99% (``low``, ``high``), and whether the observed value is outside them (``misfit``). The
        data are used twice, so the check is lenient: passing it does not show that the model is right.
    """
    if not isinstance(posterior, Posterior):
        raise TypeError(f"expected the result of sample_posterior, not {type(posterior).__name__}")
    replicates = check_count("replicates", replicates, least=100)
    (codes, offsets), lengths = to_codes(posterior.data), posterior.data.lengths
    seen = codes >= 0
    if not seen.any():
        raise ValueError("the posterior's data hold no symbol to check it against")
    owner = np.unique(np.repeat(np.arange(len(lengths)), lengths)[seen], return_inverse=True)[1]
    places = [
        offsets[:-1][lengths == size, None] + np.arange(size) for size in np.unique(lengths[lengths > 0])
    ]

    generator, replica, rows = np.random.default_rng(seed), np.empty_like(codes), []
    for draw in posterior.draws[np.arange(replicates) * len(posterior.draws) // replicates]:
        for place in places:
            replica[place.ravel()] = to_codes(draw.sample(*place.shape, seed=generator)).values
        rows.append(_statistics(replica[seen], owner))
    simulated, observed = pd.DataFrame(rows), pd.Series(_statistics(codes[seen], owner))
    low = simulated.quantile(0.005, interpolation="lower")
    high = simulated.quantile(0.995, interpolation="higher")
    columns = {"observed": observed, "predicted": simulated.mean(), "low": low, "high": high}
    return pd.DataFrame(columns).assign(misfit=~observed.between(low, high)).rename_axis("statistic")


def _statistics(codes: NDArray, owner: NDArray) -> dict[str, float]:
    """The statistics of symbols laid end to end; ``owner`` numbers their sequences from 0."""
    lengths = np.bincount(owner)
    first = np.cumsum(lengths) - lengths
    past_middle = 2 * (np.arange(len(codes)) - first[owner]) - lengths[owner]  # of the step to each symbol
    begins = np.diff(owner, prepend=-1) > 0
    changed = (np.diff(codes, prepend=0) != 0) & ~begins
    runs = np.flatnonzero(begins | changed)
    longest = np.maximum.reduceat(np.diff(runs, append=len(codes)), np.flatnonzero(begins[runs]))
    halves = np.bincount(codes, weights=np.sign(past_middle + 1))
    return {
        "changes": changed.sum() / len(lengths),
        "constant": np.mean(longest == lengths),
        "returns": (changed[1:-1] & changed[2:] & (codes[:-2] == codes[2:])).sum() / len(lengths),
        "longest run": longest.mean(),
        "slowing": -np.sign(past_middle[changed]).sum() / len(lengths),
        "shift": np.abs(halves).sum() / max(1, 2 * (lengths // 2).sum()),
    }
