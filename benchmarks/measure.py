"""The two yardsticks: CPU time and effective draws."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")
Parameters = tuple[np.ndarray, np.ndarray, np.ndarray]  # initial, transition, emission; draws come first

LEAST_SEEDS, MOST_SEEDS = 3, 60
STRAY = 0.25
ROUNDS = 15


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result of one call, and the CPU seconds that all of this process's threads spent on it."""
    begin = time.process_time()
    result = work()
    return result, time.process_time() - begin


def seconds_per_call(works: Sequence[Callable[[], object]], budget: float) -> list[float]:
    """Each work's least mean CPU time a call, over rounds that take it ``budget`` seconds in all.

    The works take turns, so that a slow spell of the machine does not fall on one alone.
    """

    def one_round(work: Callable[[], object]) -> float:
        calls, begin = 0, time.process_time()
        while (spent := time.process_time() - begin) < budget / ROUNDS or not calls:
            work()
            calls += 1
        return spent / calls

    return np.min([[one_round(work) for work in works] for _ in range(ROUNDS)], axis=0).tolist()


def word_probabilities(initial: np.ndarray, transition: np.ndarray, emission: np.ndarray) -> np.ndarray:
    """Each draw's probabilities of the words of length three, which no relabelling of states changes."""
    forward = initial[:, None, :]
    for _ in range(3):
        emitted = forward[:, :, None, :] * emission.transpose(0, 2, 1)[:, None]
        forward = emitted.reshape(len(initial), -1, initial.shape[1]) @ transition
    return forward.sum(-1)


def _inefficiency(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    between = means.var(1, ddof=1)
    return np.mean(between / (variances.mean(1) + between), axis=-1)


def effective_draws(runs: np.ndarray) -> tuple[float, float]:
    """Effective draws in one run, and their standard error, from ``runs[set, seed, draw, word]``.

    The posterior variance of a word's probability over the variance of its mean across seeds, as a
    harmonic mean over words and training sets. The standard error is a jackknife over the seeds.
    """
    sets, seeds = runs.shape[:2]
    means, variances = runs.mean(2), runs.var(2)
    left_out = [_inefficiency(np.delete(means, i, 1), np.delete(variances, i, 1)) for i in range(seeds)]
    error = np.sqrt((seeds - 1) * np.var(left_out, axis=0).sum()) / sets
    mean = _inefficiency(means, variances).mean()
    return float(1 / mean), float(error / mean**2)


def summarise_runs(runs: np.ndarray, seconds: np.ndarray) -> dict:
    """Cost and yield of a sampler, from ``runs[set, seed, draw, word]`` and ``seconds[set, seed]``.

    A stray run, one whose mean is ``STRAY`` posterior standard deviations from the median run's, has been
    stuck somewhere. One such run ruins the effective draws, so they are also given without those seeds.
    """
    means = runs.mean(2)
    distance = (means - np.median(means, axis=1, keepdims=True)) ** 2 / np.median(
        runs.var(2), 1, keepdims=True
    )
    stray = distance.mean(-1) > STRAY**2
    kept = runs.shape[1] - stray.sum(1).max()
    settled = np.array([one[~lost][:kept] for one, lost in zip(runs, stray, strict=True)])
    return {
        "runs": seconds.size,
        "seconds": seconds.mean(),
        "effective_draws": effective_draws(runs),
        "stray_runs": int(stray.sum()),
        "effective_draws_without_strays": effective_draws(settled if kept >= LEAST_SEEDS else runs),
    }


def repeat(
    sampler: Callable[[np.ndarray, int], Parameters], training_sets: list[np.ndarray], budget: float
) -> tuple[np.ndarray, np.ndarray]:
    """Run on every training set with one seed after another, until ``budget`` CPU seconds are spent."""
    runs, seconds = [], []
    while len(runs) < LEAST_SEEDS or (np.sum(seconds) < budget and len(runs) < MOST_SEEDS):
        first_seed = len(runs) * len(training_sets)
        results = [timed(partial(sampler, rows, seed)) for seed, rows in enumerate(training_sets, first_seed)]
        runs.append([word_probabilities(*parameters) for parameters, _ in results])
        seconds.append([spent for _, spent in results])
    return np.swapaxes(runs, 0, 1), np.transpose(seconds)
