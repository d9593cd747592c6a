"""Every number that tunes the sampler, with its reason. None changes the distribution that is sampled."""

from typing import NamedTuple

from vbl.posterior import R_HAT_LIMIT


class Tuning(NamedTuple):
    """Work is counted in multiplications, about 10^10 a second. After a change, run the calibration study."""

    # Hamiltonian moves.
    #: The share of moves to accept. It is high because a rejected particle stays a copy of its parent.
    acceptance: float = 0.88
    #: The leapfrog step at first, and its range. The masses make it about one; past 2 it is unstable.
    step: tuple[float, float, float] = (0.7, 0.02, 1.4)
    #: The leapfrog steps in a move at first, and their range. The cap bounds the cost on a long ridge.
    steps: tuple[float, float, float] = (4.0, 2.0, 48.0)
    #: The share of a straight line's squared distance that a move should cover. Tempering makes many short
    #: moves; chains need longer ones, which bend more, to give independent draws.
    straightness_tempering: float = 0.55
    straightness_chains: float = 0.33
    #: The mass of a row that no data reach: enough that its radius stays well above zero.
    least_mass: float = 8.0
    #: Sparser priors give probabilities too small for single precision, and some CPUs are slow on those.
    single_precision_prior: float = 0.25
    #: Drawn probabilities are at least this, since no move leads away from zero.
    floor: float = 1e-100
    #: At this prior, one probability in 100,000 falls under the floor.
    least_prior: float = 0.05

    # Tempering.
    #: The share of the effective particles that one step may cost, at the least effort.
    step_loss: float = 0.25
    #: A step gives up at most this share of an anchor's hold on a count of this size; the weights' variance
    #: is infinite at a half. Larger counts are seldom ones that the data can do without.
    release: float = 0.25
    loose_count: float = 10.0
    #: If the log-weights spread over less than this, the bound is exact and one step will do.
    exact: float = 0.01
    #: Independent islands from the prior: enough for a standard error, few enough that each is large.
    islands: int = 8
    #: From the prior, an island has one block of particles for this many parameters, and slower steps alike.
    parameters_per_block: int = 16
    #: Resampled particles are not independent: the weights' variance counts this many times, over √α.
    kinship: float = 3.0
    #: A standard error from few islands has Student's tails, and is widened to keep three of them rare.
    widening_prior: float = 1.2
    #: From the modes it is widened more, because the islands also miss the minor modes around theirs.
    widening_modes: float = 3.0

    # The search for modes.
    #: Independent searches, one island each. A mode that a fifth of them find is then rarely missed.
    searches: int = 16
    #: Sharing the posterior among their islands costs the square of their number.
    most_searches: int = 128
    #: EM steps in a round: enough to rank the modes, though not to settle in them.
    em_steps: int = 20
    #: EM stops sooner if no probability moves by this much, as when nothing is hidden.
    settled: float = 1e-6
    #: The concentration of random rows. Lopsided rows leave EM's plateau sooner than flat ones.
    restart_prior: float = 0.5
    #: One random start in so many is a cycle: enough to try each period, and few where there is none.
    cycle_every: int = 4
    #: Of a search's models in a round, so many are new, in case its best is a dead end.
    fresh: int = 4
    #: Added to an altered model's probabilities, since EM is slow to raise one that is nearly zero.
    revival: float = 1e-3
    #: The bounds rank modes only to a few nats, so a search draws its answer at this temperature.
    mode_temperature: float = 2.0
    #: Searches whose bounds are this close have found modes as good as each other.
    same_bound: float = 3.0
    #: A relabelling whose density is this many nats below a particle's own is left out of the sum.
    negligible: float = 10.0
    #: Give up summing relabellings past this many a particle: six spare states, which the prior's route
    #: suits.
    most_relabellings: int = 1000

    # Chains.
    #: Draws from a chain: the fewest from which R-hat can be judged.
    chain_length: int = 16
    #: More chains than this gain nothing over longer ones.
    most_chains: int = 256
    #: Moves that tune the step before any draw is kept.
    warm_up: int = 4
    #: The leapfrog steps at first for chains that no tempering has tuned: what the paper's sizes settle at.
    warm_steps: float = 8.0
    #: Thinning stops at this many effective draws a draw, or at the most thinning.
    independence: float = 0.9
    most_thinning: int = 10
    #: Chains that need more thinning than this may be stuck on their first state, and propose others.
    thinning_before_swaps: int = 3
    #: Above this R-hat, which mixed chains of 16 draws stay under, chains sit in different modes.
    r_hat_limit: float = R_HAT_LIMIT
    #: Draws must be worth this share of their number, or this many, which fixes a mean to 5% of its spread.
    least_effective: tuple[float, int] = (0.25, 400)

    # The budget.
    #: Work that nobody waits for. Small problems spend it on more particles, up to so many blocks an island.
    free_work: float = 5e7
    most_free_blocks: int = 16
    #: The first run from the prior is cut down to this work, and waits its turn if that is not possible.
    check_work: float = 1e10
    #: Past this work nothing is tried again.
    most_work: float = 4e11
    #: Each further try does this many times the work, and a route runs at most so many times.
    growth: int = 4
    most_runs: int = 4
    #: One route refutes the other if its free energy is lower by this many standard errors.
    refutation: float = 2.0
    #: Or by this many nats, whatever the errors: an unbiased estimate of Z is e^6 too high once in 400 runs
    #: at most.
    hopeless: float = 6.0
    #: Work goes on until the free energy's standard error is under the goal, over √effort. Over the limit it
    #: draws a warning, since three errors would then pass 3 nats.
    error_goal: float = 0.6
    error_limit: float = 1.0


TUNING = Tuning()
