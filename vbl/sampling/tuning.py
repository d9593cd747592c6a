"""The sampler's settings, by stage, each with its reason. None changes the distribution that is sampled."""

# --- Hamiltonian moves
#: The share of moves to accept. It is high because a rejected particle stays a copy of its parent.
ACCEPTANCE = 0.88
#: The range of the leapfrog step's size. The masses make the right one about 1; past 2 it is unstable.
STEP_SIZES = 0.02, 1.4
#: The range of the leapfrog steps in a move. The cap bounds the cost on a long ridge.
STEP_COUNTS = 2, 48
#: The share of a straight line's squared distance that a move should cover. Tempering makes many short
#: moves; chains need longer ones, which bend more, to give independent draws.
STRAIGHTNESS_TEMPERING, STRAIGHTNESS_CHAINS = 0.55, 0.33
#: The mass of a row that no data reach: enough that its radius stays well above zero.
LEAST_MASS = 8.0
#: Sparser priors give probabilities too small for single precision, and some CPUs are slow on those.
SINGLE_PRECISION_PRIOR = 0.25
#: Drawn probabilities are at least the floor, since no move leads away from zero. At the least prior, one in
#: 100,000 would fall under it.
FLOOR = 1e-100

# --- The search for modes
#: Independent searches, so that a mode which a fifth of them find is rarely missed. Sharing the posterior
#: among them costs the square of their number, hence the cap. Both are whole blocks.
SEARCHES, MOST_SEARCHES = 16, 128
#: EM steps in a round: enough to rank the modes, though not to settle in them.
EM_STEPS = 20
#: Momentum doubles EM's speed along a ridge. So many steps at each end of a round have none: the first are
#: leaps, and the last damp the overshoot.
PLAIN_STEPS = 2
#: The concentration of random rows. Lopsided rows leave EM's plateau sooner than flat ones.
RESTART_PRIOR = 0.5
#: One model in so many begins afresh, in case the best is a dead end; and one fresh model in so many is a
#: cycle, which EM is slow to build.
RESTART_EVERY = 4
#: Added to an altered model's probabilities, since EM is slow to raise one that is nearly zero.
REVIVAL = 1e-3
#: The bounds rank modes only to about this many nats, so closer ones count as equally good. Two searches
#: ended at one mode if their Dirichlet densities there differ by less.
SAME_BOUND = 3.0
#: For the same reason a search draws its answer among its modes, at this temperature.
MODE_TEMPERATURE = 2.0
#: A bound overcharges for complexity, and so undervalues a mode that fits more closely. The searches forgive
#: from none to this share of the charge, so that both kinds of mode get islands.
OPTIMISM = 0.3

# --- Tempering
#: The share of the effective sample size that one step may cost, at the least effort.
STEP_LOSS = 0.25
#: Hamiltonian moves at each temperature. Further work goes into finer steps, which lessen the bias.
MOVES_PER_STEP = 1
#: A step takes away at most this share of a pseudo-count of this size; the weights' variance is infinite at
#: a half. Larger counts are seldom ones that the data can do without.
RELEASE, LOOSE_COUNT = 0.25, 10.0
#: If the log-weights spread over less than this, the search's bound is exact and one step will do.
EXACT = 0.01
#: Independent islands from the prior: enough for a standard error, few enough that each is large.
ISLANDS = 8
#: Resampled particles are not independent, so the weights' variance counts this many times.
INEFFICIENCY = 3.0
#: A standard error from few islands has Student's tails, and is widened to keep three of them rare. From
#: the modes it is widened more, because the islands also miss the minor modes around theirs.
WIDENING_PRIOR, WIDENING_MODES = 1.2, 3.0
#: A mode or relabelling that is this many nats down weighs nothing.
NEGLIGIBLE = 10.0
#: Give up summing relabellings past this many a particle: six spare states, which the prior's route suits.
MOST_RELABELLINGS = 1000

# --- Chains
#: Draws from a chain: the fewest from which R-hat can be judged. `R_HAT_LIMIT` is set for this length and
#: for unsplit chains. More chains gain nothing over longer ones.
CHAIN_LENGTH, MOST_CHAINS = 16, 256
#: Moves that tune the leapfrog before any draw is kept.
WARM_UP = 4
#: Thinning stops at this many effective draws a draw, or at the most thinning.
INDEPENDENCE, MOST_THINNING = 0.9, 10
#: An error curve needs fewer: with 250 effective draws, their noise raises G by under half a percent. A fit
#: that has taken a second stops here too: on a long ridge, five times the thinning gains only a third more.
ROUGH_INDEPENDENCE = 0.5
#: Chains that need more thinning than this may be stuck on their first state, and propose others.
THINNING_BEFORE_SWAPS = 3
#: The effective draws must be this share of the draws, or this many, which fix a mean to 5% of its spread.
LEAST_EFFECTIVE_SHARE, ENOUGH_EFFECTIVE = 0.25, 400

# --- Bridge sampling
#: A mode is regular if this share of the searches find it, and of the draws tell its states apart.
REGULAR = 0.8
#: Its standard error comes from few chains, and is widened as the islands' is.
WIDENING_BRIDGE = 1.2
#: The draws that it needs for each parameter: half of them fit its Gaussian, and some cannot be ordered.
BRIDGE_DRAWS = 5
#: With those, one search in so many gets an island, which leaves two particles for each chain. So does every
#: search that ended at another mode.
SEARCHES_PER_ISLAND = 4

# --- The routes. Work is counted in multiplications, about 10^10 a second.
#: From the prior, an island has one block of particles for this many parameters, and finer steps alike.
PARAMETERS_PER_BLOCK = 16
#: Work that nobody waits for. Small problems spend it on more particles, up to so many blocks an island.
FREE_WORK, MOST_FREE_BLOCKS = 2.5e7, 16
#: The first run from the prior is cut down to this work, and waits its turn if that is not possible.
CHECK_WORK = 1e10
#: Each further run does this many times the work, up to so many runs a route and so much work in all.
GROWTH, MOST_RUNS, MOST_WORK = 4, 4, 4e11
#: One route refutes the other if its free energy is lower by this many standard errors, or by this many
#: nats whatever the errors: an unbiased estimate of Z is e^6 too high once in 400 runs at most.
REFUTATION, HOPELESS = 2.0, 6.0
#: Work goes on until the free energy's standard error is under the goal, over √effort. Over the limit it
#: draws a warning, since three errors would then pass 3 nats.
ERROR_GOAL, ERROR_LIMIT = 0.6, 1.0
