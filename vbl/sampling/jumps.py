"""Metropolis-Hastings jumps, for the two things that Hamiltonian moves do slowly."""

import numpy as np
from numpy.typing import NDArray

from vbl.likelihood.layout import pack, relabel, unpack
from vbl.sampling.moves import Particles, reproducible
from vbl.sampling.problem import Problem
from vbl.sampling.tuning import TUNING


def swap_first_state(problem: Problem, particles: Particles, rng: np.random.Generator) -> None:
    """Propose that state 0 trade labels with another: long sequences hardly tell such modes apart."""
    order, other = np.arange(problem.states), int(rng.integers(1, problem.states))
    order[[0, other]] = other, 0
    places = unpack(np.arange(problem.entries)[None], problem.states)
    swapped = pack(*relabel(places, order[None])[:2], places[2])[0]  # the start stays where it is
    proposed = problem.evaluate(particles.models.take(swapped, axis=1))
    _accept(particles, proposed, proposed.log_likelihood - particles.log_likelihood, rng)


@np.errstate(all="ignore")  # a likelihood that underflows gives NaN, and with it a rejection
def redraw_small(
    problem: Problem,
    particles: Particles,
    beta: float,
    counts: NDArray,
    mass: NDArray,
    rng: np.random.Generator,
) -> None:
    """Redraw the probabilities that are too small to matter, for the density of `moves`.

    A sparse prior spreads them over dozens of orders of magnitude, and a Hamiltonian move crosses one. Write
    y for an entry over its row's largest. Under 1/mass the density of ln y is close to y^a, with a the
    concentration plus β times the uses that the data cannot do without. So propose from that.
    """
    concentration = problem.prior + (counts if len(counts) else 0)

    def exponents(at: Particles) -> NDArray:
        return concentration + beta * np.floor(problem.expected_counts(at) + 0.25)

    old = particles.models[:, : problem.learnt]
    largest = np.maximum.reduceat(old, problem.target.rows[:-1], axis=1)
    edge = problem.by_entry(largest / (TUNING.least_mass + mass))
    small, forward = old < edge, exponents(particles)
    drawn = np.maximum(-rng.standard_exponential(old.shape) / forward, np.log(TUNING.floor))
    weights = np.where(small, edge * reproducible(np.exp(drawn)), old)
    proposed = problem.evaluate(problem.normalise(weights))
    backward, depth = exponents(proposed), np.log(old / edge)
    terms = (
        (backward - concentration) * depth - (forward - concentration) * drawn + np.log(backward / forward)
    )
    gain = np.where(small, terms, 0).sum(axis=1) + beta * (proposed.log_likelihood - particles.log_likelihood)
    gain -= (concentration * problem.by_entry(np.log(problem.row_sums(weights)))).sum(axis=1)
    _accept(particles, proposed, gain, rng)


def _accept(particles: Particles, proposed: Particles, gain: NDArray, rng: np.random.Generator) -> None:
    accepted = -gain < rng.standard_exponential(gain.shape)
    np.copyto(particles.models, proposed.models, where=accepted[:, None])
    np.copyto(particles.gradient, proposed.gradient, where=accepted[:, None])
    np.copyto(particles.log_likelihood, proposed.log_likelihood, where=accepted)
