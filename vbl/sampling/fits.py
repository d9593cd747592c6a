"""One posterior, the posteriors at rising lengths, and one given only features."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from vbl.checks import MAX_STATES, Seed, Start, check_count, check_memory, check_positive, check_sampling
from vbl.estimate import Estimate, effective_share, log_mean_exp, resample
from vbl.hmm import HMM, from_flat
from vbl.likelihood.kernels import to_lanes
from vbl.likelihood.layout import entry_count
from vbl.likelihood.tries import Tries, build_tries, pool_tries
from vbl.posterior import Diagnostics, Posterior
from vbl.sampling import tuning
from vbl.sampling.chains import PROBES, Job, Probes, Sample, chain_count, run_chains
from vbl.sampling.moves import NO_COUNTS
from vbl.sampling.problem import Problem, Report
from vbl.sampling.routes import sample
from vbl.sampling.search import finds_rival
from vbl.sampling.tempering import Cloud, State
from vbl.sequences import Sequences


def _ignore(stage: str, share: float) -> None:
    pass


def fit(
    data: Sequences,
    *,
    states: int,
    start: Start,
    prior: float = 1.0,
    draws: int = 500,
    seed: Seed = None,
    effort: float = 1.0,
    report: Report = _ignore,
) -> Posterior:
    """`sample_posterior` without the warning, for callers that report the diagnostics themselves."""
    problem = _pose(build_tries(data), states, start, prior, draws, report)
    effort, rng = check_positive("effort", effort), np.random.default_rng(seed)
    return _posterior(problem, data, sample(Job(problem, Probes(data, states), draws, rng, effort)))


def fit_features(
    words: Sequences,
    features: NDArray,
    counts: NDArray,
    *,
    states: int,
    start: Start,
    prior: float = 1.0,
    draws: int = 500,
    seed: Seed,
) -> tuple[HMM, Estimate, Diagnostics]:
    """The draws, free energy and diagnostics of a posterior given features alone (Eq. 12).

    ``words`` holds every word of one length once. Word i has the feature ``features[i]``, and feature y was
    seen ``counts[y]`` times.
    """
    seen = counts[features] > 0
    words = words[seen]
    problem = _pose(pool_tries(words, features[seen], counts), states, start, prior, draws)
    result = sample(Job(problem, Probes(words, states), draws, np.random.default_rng(seed)))
    return from_flat(result.flat, states, words.alphabet), result.free_energy, result.diagnostics


def fit_lengths(
    data: Sequences,
    lengths: Iterable[int],
    *,
    states: int,
    start: Start,
    prior: float = 1.0,
    draws: int = 500,
    seed: Seed,
) -> Iterator[Posterior]:
    """The posteriors of ``data`` cut to each of the rising lengths, each started from the one before."""
    rng, result = np.random.default_rng(seed), None
    for length in lengths:
        cut = data.truncate(length)
        problem = _pose(build_tries(cut), states, start, prior, draws)
        job = Job(problem, Probes(cut, states), draws, rng, independence=tuning.ROUGH_INDEPENDENCE)
        result = (result and _lengthen(job, result)) or sample(job)
        yield _posterior(problem, cut, result)


def _lengthen(job: Job, old: Sample) -> Sample | None:
    """The posterior of sequences that continue those behind ``old``.

    The old draws, weighted by the new symbols' likelihood, stand in for the tempering. Return None if too few
    of them carry weight, if the new symbols favour another mode, or if the result fails its checks.
    """
    problem, draws, chains = job.problem, job.draws, chain_count(job.draws)
    increments = problem.log_likelihood(to_lanes(old.flat)).ravel()[:draws] - old.log_likelihood
    weights = np.exp(increments - increments.max())[None]
    share = effective_share(weights)
    if share * draws < chains / 2 or old.diagnostics.problems:
        return None
    free_energy = Estimate(
        float(old.free_energy.value - log_mean_exp(increments)),
        math.sqrt(old.free_energy.se**2 + (1 / share - 1) / old.effective_draws),
    )
    models = to_lanes(old.flat[resample(weights, chains, job.rng)])
    if finds_rival(problem, models[:1], job.rng):
        return None
    state = State(problem.evaluate(models), NO_COUNTS, old.leapfrog)
    cloud = Cloud(free_energy, state, weights=np.ones(chains), island=np.arange(chains))
    longer = run_chains(job, cloud, chains)
    return (
        longer
        if longer.effective_draws > job.independence * draws and not longer.diagnostics.problems
        else None
    )


def _pose(
    tries: Tries, states: int, start: Start, prior: float, draws: int, report: Report = _ignore
) -> Problem:
    states = check_count("states", states, most=MAX_STATES)
    start, prior, draws = check_sampling(start, prior, draws).values()
    history = tuning.MOST_THINNING * draws * (entry_count(states, tries.symbols) + PROBES)
    check_memory(8 * history, f"{draws:,} draws", "ask for fewer")
    return Problem(tries, states, start, prior, report)


def _posterior(problem: Problem, data: Sequences, result: Sample) -> Posterior:
    return Posterior(
        draws=from_flat(result.flat, problem.states, data.alphabet),
        free_energy=result.free_energy,
        diagnostics=result.diagnostics,
        log_likelihood=result.log_likelihood,
        chains=result.chains,
        data=data,
        start=problem.start,
        prior=problem.prior,
    )
