"""How short may the sequences be? The held-out loss and the time of each way to cut them."""

import time
from collections.abc import Iterable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vbl.checks import MAX_STATES, Seed, Start, check_count, check_sampling, warn_caller
from vbl.likelihood.tries import build_tries, count_operations
from vbl.parallel import run_tasks
from vbl.posterior import ConvergenceWarning, average
from vbl.sampling.sampler import SLOW
from vbl.sampling.windows import Length, check_length, cut_windows, fit_windows, identify_windows
from vbl.selection.criteria import compare_losses
from vbl.selection.folds import Units, cut_into_units
from vbl.sequences import Sequences, as_sequences


def compare_lengths(
    data: Any,
    *,
    states: int,
    start: Start,
    lengths: Iterable[Length],
    prior: float = 1.0,
    folds: int = 5,
    draws: int = 500,
    effort: float = 1.0,
    seed: Seed = None,
    jobs: int = -1,
) -> pd.DataFrame:
    """Compare learning from whole sequences, from windows, and from the first symbols alone.

    Every row is cross-validated on the same folds, and predicts whole held-out sequences, or blocks of a long
    one, by the mean over its draws (Eq. 26). A row whose fits would take many minutes is left out, with a
    warning. `plots.plot_lengths` draws the table.

    Parameters
    ----------
    data, states, start, prior, draws, effort
        As in `sample_posterior`.
    lengths
        The lengths to try, such as ``[3, 4, 6]``. One may be ``"minimal"``.
    folds, seed, jobs
        As in `select_states`.

    Returns
    -------
    pandas.DataFrame
        A row for the ``cut`` "whole", and rows for "windows" and "prefix" at each ``length``. ``words``
        counts the distinct sequences that a fit sees, and ``seconds`` is the mean CPU time of one fit.
        ``loss`` is the held-out −ln p, in nats a sequence. ``loss_diff`` is its excess over the best row's,
        with the standard error ``loss_se``, which leaves out the luck of the training sets.
        ``converged`` says whether the row's fits all passed.
    """
    data, states = as_sequences(data), check_count("states", states, most=MAX_STATES)
    settings = check_sampling(start, prior, draws, effort) | {"states": states}
    if isinstance(lengths, str) or not isinstance(lengths, Iterable):
        raise TypeError(f"lengths must list the lengths to try, such as [3, 4, 6], not {lengths!r}")
    longest, units, rng = int(data.lengths.max()), cut_into_units(data), np.random.default_rng(seed)
    tried = sorted({check_length(length, data, states) or longest for length in lengths})
    if not tried:
        raise ValueError("lengths lists no length")
    parts = units.deal(folds, rng)
    if tried[0] < longest:
        identify_windows([states], data, tried[0])

    rows = _affordable_rows(data, tried, states, len(parts))
    seeds = rng.integers(2**63, size=len(parts)).tolist()
    tasks = [
        (units, part, *row[:2], settings | {"seed": s})
        for row in rows
        for part, s in zip(parts, seeds, strict=True)
    ]
    losses, seconds, converged = zip(*run_tasks(_score, tasks, jobs=jobs, description="Fits"), strict=True)
    by_unit = np.concatenate(losses).reshape(len(rows), -1) / len(data)
    table = pd.DataFrame(rows, columns=["cut", "length", "words"]).assign(
        seconds=np.reshape(seconds, (len(rows), -1)).mean(axis=1),
        **compare_losses("loss", by_unit, units.size[np.concatenate(parts)]),
        converged=np.reshape(converged, (len(rows), -1)).all(axis=1),
    )
    if failed := (~table["converged"]).sum():
        warn_caller(f"{failed} of {len(rows)} rows have not converged; raise effort", ConvergenceWarning)
    return table


def _affordable_rows(
    data: Sequences, lengths: list[int], states: int, folds: int
) -> list[tuple[str, int, int]]:
    """The cut, length and distinct words of each row that will not take many minutes."""
    longest, rows, slow = int(data.lengths.max()), [], []
    for cut, length in [("whole", longest), *product(("windows", "prefix"), lengths)]:
        is_cut = cut == "windows" and length < longest
        tries = build_tries(cut_windows(data, length)[0] if is_cut else data.truncate(length))
        if folds * count_operations(tries, states) > 10 * SLOW:
            slow.append(f"{cut} at length {length:,}")
        else:
            rows.append((cut, length, len(tries.counts)))
    if not rows:
        raise ValueError("every row would take many minutes: try shorter lengths, or fewer states")
    if slow:
        warn_caller(f"left out, because their fits would take many minutes: {', '.join(slow)}", UserWarning)
    return rows


@cache
def _warm_up() -> None:
    """A process loads or compiles the kernels in its first fit, which must not be timed."""
    fit_windows(Sequences(["abba"], alphabet="ab"), 3, states=2, start="free", draws=16, seed=0)


def _score(
    units: Units, held_out: NDArray, cut: str, length: int, settings: dict
) -> tuple[NDArray, float, bool]:
    """The held-out units' losses, the fit's CPU time, and whether it converged."""
    _warm_up()
    data, begin = units.without(held_out), time.thread_time()
    if cut == "windows" and length < units.data.lengths.max():
        posterior = fit_windows(data, length, **settings)
    else:
        posterior = fit_windows(data.truncate(length), None, **settings)
    seconds = time.thread_time() - begin
    return -units.score(average, posterior.draws, held_out)[0], seconds, not posterior.diagnostics.problems
