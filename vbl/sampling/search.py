"""Independent searches for the posterior's modes: EM (Baum et al., 1970) from random and altered models.

Let c be the expected counts under any model v. By Jensen's inequality L(w) ≥ L(v)·Π (w/v)^c for every w, and
integrating over the prior gives a lower bound on Z that ranks the modes. It is exact for one state.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vbl.likelihood.kernels import from_lanes, to_lanes
from vbl.likelihood.lanes import WIDTH
from vbl.likelihood.layout import pack, relabel, unpack
from vbl.sampling.problem import Problem
from vbl.sampling.tuning import TUNING


class Modes(NamedTuple):
    """One mode from each search: its expected counts, ``(searches, learnt)``, and its bound on ln Z."""

    counts: NDArray
    bounds: NDArray


def find_modes(problem: Problem, searches: int, patience: float, rng: np.random.Generator) -> Modes:
    """Run the searches side by side.

    A search is a block of models. In each round they are altered copies of its best one so far. The rounds
    end when ``patience`` of them a state bring nothing better, or sooner if random starts alone reached the
    best. That the searches agree after altering is not enough: they may all have met the same obstacle.
    """
    each = np.arange(searches)
    models = _start(problem, searches, rng)
    found, bounds = np.empty((searches, 0, problem.entries)), np.empty((searches, 0))
    record, stale = -np.inf, 0
    while True:
        models, _, bound = climb(problem, models)
        found, bounds = np.hstack([found, models.swapaxes(1, 2)]), np.hstack([bounds, bound])
        record, stale = bounds.max(), 0 if bounds.max() > record + TUNING.same_bound else stale + 1
        easy = (bounds[:, :WIDTH].max(axis=1) > record - TUNING.same_bound).mean()
        problem.report("searching", stale / (patience * problem.states + 1))
        if stale >= patience * problem.states * (1 - easy):
            break
        # The noise breaks ties, which the last bit of a logarithm would otherwise decide.
        leaders = found[each, (bounds + rng.random(bounds.shape)).argmax(axis=1)]
        models = _alter(problem, np.repeat(leaders, WIDTH, axis=0), rng)

    # Each distinct bound, to the nat, has a chance ∝ exp(bound/temperature), however often it was found.
    level = np.floor(bounds)
    repeats = (level[:, :, None] == level[:, None]).sum(axis=2)
    score = bounds / TUNING.mode_temperature - np.log(repeats) + rng.gumbel(size=bounds.shape)
    _, counts, bound = climb(problem, to_lanes(found[each, score.argmax(axis=1)]))
    return Modes(from_lanes(counts)[:searches], bound.ravel()[:searches])


def climb(problem: Problem, models: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The models after some steps of EM, their expected counts, and their bounds."""
    for _ in range(TUNING.em_steps):
        mean = problem.prior + problem.expected_counts(problem.evaluate(models, value=False))
        # Close to variational Bayes's exp ψ, which raises the bound itself, but never so small as to be
        # final.
        models, before = problem.normalise(mean * mean / (mean + 0.5)), models
        if np.abs(models - before).max() < TUNING.settled:
            break
    particles = problem.evaluate(models)
    counts = problem.expected_counts(particles)
    entropy = particles.log_likelihood - (counts * np.log(models[:, : problem.learnt])).sum(axis=1)
    return models, counts, entropy + problem.log_integral(counts)


def _start(problem: Problem, blocks: int, rng: np.random.Generator) -> NDArray:
    """Random models. Some mostly go round a cycle of random length, which EM is slow to build."""
    rows, states = from_lanes(problem.draw(TUNING.restart_prior, blocks, rng)), np.arange(problem.states)
    transition = unpack(rows[:: TUNING.cycle_every], problem.states)[0]
    following = (states + 1) % rng.integers(1, problem.states + 1, (len(transition), 1))
    transition[...] = (transition + 9 * (following[..., None] == states)) / 10
    return to_lanes(rows)


def _alter(problem: Problem, rows: NDArray, rng: np.random.Generator) -> NDArray:
    """Give one state of each model a new job, as in split-and-merge EM (Ueda et al., 2000).

    It becomes a rough copy of another state, and takes a random share of the ways into it. With a fixed
    start, half the models then begin in another state. In each block one model stays as it is, and a few
    begin afresh.
    """
    size, states = len(rows), problem.states
    each, fresh = np.arange(size), _start(problem, size // WIDTH, rng)
    transition, emission, initial = unpack(rows.copy(), states)
    noise = unpack(from_lanes(fresh), states)
    new, old = rng.integers(states, size=(2, size))
    share, roughness = rng.random((size, states)), rng.random((size, 1))
    for part, random in zip((transition, emission), noise, strict=False):
        part[each, new] = (1 - roughness) * part[each, old] + roughness * random[each, new]
    entering = transition[each, :, old] + transition[each, :, new] / WIDTH
    transition[each, :, new], transition[each, :, old] = share * entering, (1 - share) * entering
    order = np.tile(np.arange(states), (size, 1))
    first = rng.integers(states, size=size) * (each % 2)
    order[each, 0], order[each, first] = first, 0
    altered = pack(*relabel((transition, emission, np.ones_like(initial)), order))
    models = problem.normalise(to_lanes(altered)[:, : problem.learnt] + TUNING.revival)
    models[..., 0], models[..., -TUNING.fresh :] = rows[::WIDTH], fresh[..., -TUNING.fresh :]
    return models
