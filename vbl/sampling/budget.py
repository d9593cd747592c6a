"""Which route to believe, and where to spend more work."""

import math
from typing import NamedTuple

import numpy as np

from vbl.estimate import Estimate, difference
from vbl.likelihood.lanes import WIDTH
from vbl.sampling.chains import Sample, are_too_few, chain_count, run_chains
from vbl.sampling.convergence import Probes
from vbl.sampling.problem import Problem, select
from vbl.sampling.search import Modes, climb, find_modes
from vbl.sampling.tempering import Cloud, from_modes, from_prior, resample
from vbl.sampling.tuning import TUNING

PRIOR, MODES = "prior", "modes"


def sample(problem: Problem, probes: Probes, draws: int, effort: float, rng: np.random.Generator) -> Sample:
    """Temper by each route that is needed, repeat the better until it is precise, and run chains from it."""
    plan = _plan(problem, probes.observed)
    goal = min(TUNING.error_goal / math.sqrt(effort), TUNING.error_limit)
    runs = {PRIOR: 0, MODES: 0}

    def search(scale: float) -> Modes:
        searches = min(TUNING.searches * math.ceil(effort * scale), TUNING.most_searches)
        return find_modes(problem, searches, scale, rng)

    def temper(route: str) -> Cloud:
        # Half of any extra work goes into more particles or searches, and half into slower ones.
        scale = math.sqrt(TUNING.growth) ** runs[route]
        runs[route] += 1
        if route == MODES:
            found = modes if scale == 1 else search(scale)
            blocks = math.ceil(effort * scale * TUNING.searches / len(found.bounds))
            return from_modes(problem, found, blocks, scale, rng)
        cloud = from_prior(problem, math.ceil(effort * scale * plan.blocks), scale * plan.slowness, rng)
        # Islands that are hurried lag alike, which their spread does not show.
        value, error = cloud.free_energy
        return cloud._replace(free_energy=Estimate(value, error * math.sqrt(max(1, plan.haste / scale))))

    modes = search(1.0)
    clouds = {PRIOR: temper(PRIOR)} if plan.affordable else {}
    if not clouds or not _is_confirmed(problem, clouds[PRIOR], modes, goal, rng):
        clouds[MODES] = temper(MODES)
    chains = chain_count(draws, effort)
    while True:
        route = believe(clouds)
        # Only the prior's route can reach every mode, so it gets the work while it is in the running.
        following = route if _refutes(clouds[route], clouds.get(PRIOR)) else PRIOR
        too_dear = TUNING.growth * problem.spent > TUNING.most_work * effort
        last = too_dear or runs[following] == TUNING.most_runs
        if last or clouds[route].free_energy.se <= goal:
            result = run_chains(problem, clouds[route], probes, draws, chains, rng)
            if are_too_few(result.diagnostics.effective_draws, draws) and chains < draws:
                # Chains that are slow to change modes do better with a particle for each draw.
                chains = chain_count(draws, TUNING.chain_length)
                result = run_chains(problem, clouds[route], probes, draws, chains, rng)
            if last or not result.diagnostics.problems:
                return result
        again = temper(following)
        if not _refutes(clouds.get(following), again):  # a mode that was seen once is not forgotten
            clouds[following] = again


def believe(clouds: dict[str, Cloud]) -> str:
    """The more precise route, unless the other refutes it."""
    precise, *others = sorted(clouds, key=lambda route: clouds[route].free_energy.se)
    return next((other for other in others if _refutes(clouds[other], clouds[precise])), precise)


def _refutes(cloud: Cloud | None, other: Cloud | None) -> bool:
    """Whether the first has found clearly more of Z, which the other must then have missed."""
    if cloud is None or other is None:
        return False
    gap = difference(other.free_energy, cloud.free_energy)
    return gap.value > min(TUNING.refutation * gap.se, TUNING.hopeless)


def _is_confirmed(
    problem: Problem, cloud: Cloud, modes: Modes, goal: float, rng: np.random.Generator
) -> bool:
    """Whether a run from the prior needs no second route.

    It must be precise, and its particles must lead to a mode as good as any that the searches found. Its Z
    must also be clear of their bound: near a tight bound, the other route is much the more precise.
    """
    record = modes.bounds.max()
    if cloud.free_energy.se > goal or -cloud.free_energy.value < record + TUNING.same_bound:
        return False
    starts = select(cloud.particles, resample(cloud.weights[None], WIDTH, rng))
    return bool(climb(problem, starts.models)[2].max() > record - TUNING.same_bound)


class _Plan(NamedTuple):
    """The first run from the prior."""

    blocks: int
    slowness: float
    #: Whether it is worth making before the other route has been tried.
    affordable: bool
    #: How many times slower it would be, if it were not cut down to a check.
    haste: float


def _plan(problem: Problem, observed: int) -> _Plan:
    # A sparse prior's probabilities switch on and off about once in 1/α moves.
    sparsity = math.sqrt(max(1, 1 / problem.prior))
    temperatures = sparsity * (1 + math.isqrt(problem.dimension)) * observed.bit_length()
    least_work = TUNING.steps[0] * TUNING.islands * WIDTH * temperatures * problem.cost
    # The breadth multiplies both the blocks and the slowness, and so the work by its square.
    wanted = math.ceil(problem.dimension / TUNING.parameters_per_block)
    cut, full = (
        max(1, min(wanted, math.isqrt(int(work / least_work))))
        for work in (TUNING.check_work, TUNING.most_work / TUNING.growth)
    )
    free_blocks = min(TUNING.most_free_blocks, int(TUNING.free_work / least_work))
    return _Plan(max(cut, free_blocks), cut * sparsity, least_work <= TUNING.check_work, full / cut)
