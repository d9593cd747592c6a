"""The public entry point to the sampler."""

from typing import Any

from vbl.checks import MAX_STATES, Seed, Start, check_count, check_sampling, warn_caller
from vbl.likelihood.tries import operation_count
from vbl.parallel import progress_bar
from vbl.posterior import ConvergenceWarning, Posterior
from vbl.sampling.windows import Length, check_length, fit_windows, identify_windows
from vbl.sequences import Sequences, as_sequences

SLOW = 500_000  # multiplications in one likelihood, from which the easiest fit takes ten seconds
# A bar appears only once a fit has lasted some seconds.
BAR = {"delay": 3, "mininterval": 0.2, "bar_format": "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"}


def sample_posterior(
    data: Any,
    *,
    states: int,
    start: Start,
    length: Length = None,
    prior: float = 1.0,
    draws: int = 500,
    seed: Seed = None,
    effort: float = 1.0,
) -> Posterior:
    r"""Draw from the posterior (Eq. 6), and estimate the free energy −ln Z.

    .. math:: p(w \mid X^n) = L(w, X^n)\,\varphi(w) / Z

    Islands of particles are tempered to the posterior by two routes: from the prior, and from the modes that
    independent searches find. Each that is needed gives Z. Hamiltonian chains then run from the better
    until the draws are nearly independent. If a check fails the sampler works more, and only then gives a
    `ConvergenceWarning`. A fit that lasts shows its progress.

    Parameters
    ----------
    data
        `Sequences`, or anything that it accepts.
    states
        The number of hidden states, K + 1. At most 32.
    start
        ``"first"``: state 0 emits the first symbol, as in the paper. ``"free"``: learn the initial law.
    length
        Learn from consecutive windows of this many symbols, which is much faster for long sequences.
        ``"minimal"`` is ``minimal_length(..., start="stationary")``, and `compare_lengths` shows what a
        length loses. None, or a length that no sequence exceeds, keeps the sequences whole. The result
        predicts whole sequences as usual, but has no free energy.
    prior
        The concentration of the symmetric Dirichlet prior on every row. At least 0.05; tested up to 4.
    draws
        How many draws to return.
    seed
        One seed gives the same draws on every CPU.
    effort
        Multiplies the number of particles, and about so the time. Raise it after a warning, or for a more
        precise free energy.

    Warns
    -----
    ConvergenceWarning
        If the fit fails the sampler's checks.
    IdentificationWarning
        If the windows are too short for so many states.
    UserWarning
        At the start of a fit that will be slow, with the remedy.
    """
    data, states = as_sequences(data), check_count("states", states, most=MAX_STATES)
    settings, length = check_sampling(start, prior, draws, effort), check_length(length, data, states)
    if length:
        identify_windows([states], data, length)
    else:
        warn_if_slow(data, states)
    with progress_bar(total=1, miniters=0, leave=False, **BAR) as bar:

        def report(stage: str, share: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update(share - bar.n)

        posterior = fit_windows(data, length, states=states, seed=seed, report=report, **settings)
    if problems := posterior.diagnostics.problems:
        warn_caller(
            f"The posterior with {states} states may be wrong: {'; '.join(problems)}. "
            f"Try effort={4 * effort:g}, or fewer states.",
            ConvergenceWarning,
        )
    return posterior


def warn_if_slow(data: Sequences, states: int) -> None:
    """Name the remedy before a long fit to whole sequences."""
    if states > 1 and data.lengths.max() > 20 and operation_count(data, states=states) > SLOW:
        warn_caller(
            f"fitting {states} states to {data.lengths.sum():,} symbols in whole sequences can take minutes. "
            "Windows are much faster: pass length='minimal' or a number, and see compare_lengths",
            UserWarning,
        )
