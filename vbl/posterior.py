"""Draws from a posterior, and the predictions that they make."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vbl.checks import Start, warn_caller
from vbl.estimate import Estimate, log_mean_exp
from vbl.hmm import HMM
from vbl.likelihood.tries import build_tries, distinct_words
from vbl.reading.symbols import preview
from vbl.sequences import Sequences, as_sequences, concatenate

R_HAT_LIMIT = 1.2  # See `Diagnostics.r_hat`.
LEAST_CARRIERS = 25  # With fewer effective draws, a mean of probabilities can be nats too low.

Flagged = tuple[NDArray, NDArray[np.bool_]]  # estimates, and which of them are not to be trusted


class ConvergenceWarning(UserWarning):
    """The sampler's own checks say that its result may be wrong."""


class Diagnostics(NamedTuple):
    """The sampler's checks on itself, from quantities that do not depend on the states' labels."""

    #: How many independent draws would fix the probabilities of three-symbol words as well.
    effective_draws: float
    #: The largest R-hat between chains, of those probabilities and the log-likelihood. Chains are short, so
    #: values up to 1.2 are normal. Above that they sit in different modes, which the tempering has weighed,
    #: and ``effective_draws`` comes from comparing its independent runs.
    r_hat: float
    #: Why the result should not be trusted; empty if every check passed.
    problems: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior:
    r"""The posterior :math:`p(w \mid X^n)` of Eq. 6, as `sample_posterior` returns it."""

    #: A batch of equally weighted draws. Their states may be labelled differently.
    draws: HMM
    #: −ln Z, with Z the normaliser in Eq. 6. The estimate of Z is unbiased up to the tuning, so this one is
    #: too high by about se²/2. Windows do not give it, so there it is NaN.
    free_energy: Estimate
    #: The sampler's checks on itself.
    diagnostics: Diagnostics
    #: The log-likelihood of each draw. For windows it is NaN; ``draws.log_likelihood(data)`` computes it.
    log_likelihood: NDArray = field(repr=False)
    #: Draw i comes from chain ``i % chains``.
    chains: int = field(repr=False)
    #: The training sequences.
    data: Sequences = field(repr=False)
    #: The kind of start.
    start: Start
    #: The concentration of the Dirichlet prior.
    prior: float
    #: The length of the windows that it was learnt from, or None if the sequences were whole.
    length: int | None = None

    def __repr__(self) -> str:
        basis = f"windows of {self.length}" if self.length else f"free energy {self.free_energy:.1f}"
        return f"<Posterior: {self.draws}, start={self.start!r}, {basis}; {self.diagnostics}>"

    def log_predictive(self, data: Any) -> NDArray:
        r"""The log-probability of each new sequence, given the training data (Eq. 26).

        .. math:: p(x \mid X^n) \approx \frac{1}{N_w} \sum_i p(x \mid w_i)

        A sequence may be long or strange enough to move the posterior, and then a few draws carry this mean.
        Such a sequence is added to the data in a new fit, and its value is the change in ln Z.
        """
        from vbl.sampling.predictive import refit_doubtful  # here, because the sampler imports this module

        new = as_sequences(data, self.draws.alphabet)
        values, problems = refit_doubtful(
            self,
            *reduce_draws(average, self.draws, new),
            grow=lambda i: concatenate(self.data, new[[i]]),
            score=lambda draws, i: draws.log_likelihood(new[[i]]),
        )
        if problems:
            warn_caller(f"The fit with a new sequence added may be wrong: {problems[0]}.", ConvergenceWarning)
        return values

    def leave_one_out(self) -> NDArray:
        r"""The log-probability of each training sequence, given the others. It needs a fit without windows.

        .. math:: \ln p(X_i \mid X_{-i}) = -\ln \mathrm{E}[1 / p(X_i \mid w)]

        This is importance sampling from the draws. It is too hopeful about a sequence that moves the
        posterior much by itself: one of very few, a very long one, or the only one with some symbol. A
        `ConvergenceWarning` names the sequences whose weights show it. For any sequence the value is also the
        free energy of a fit without it, less this posterior's.
        """
        if self.length:
            raise ValueError("leave-one-out needs a fit to whole sequences; for windows, use select_states")
        values, failed = reduce_draws(leave_out, self.draws, self.data)
        if failed.any():
            warn_caller(
                f"Leave-one-out may be too hopeful for {failed.sum():,} of {len(failed):,} sequences (ids "
                f"{preview(self.data.ids[failed].tolist())}): a few draws carry their importance weights. "
                "Fit without such a sequence, and take that free energy less this one; or use "
                "select_states, which refits.",
                ConvergenceWarning,
            )
        return values


def reduce_draws(rule: Callable[[NDArray], Flagged], draws: HMM, data: Sequences) -> Flagged:
    """Apply ``rule`` to each sequence's ln p at the draws: once a distinct word, and 32 MB at a time."""
    tries = build_tries(data)
    words, size = distinct_words(data, tries), 1 + 2**22 // len(draws)
    pieces = (rule(draws.log_probability(words[i : i + size])) for i in range(0, len(words) or 1, size))
    values, flags = zip(*pieces, strict=True)
    return np.concatenate(values)[tries.word], np.concatenate(flags)[tries.word]


@np.errstate(invalid="ignore")  # a sequence that no draw can produce gets −∞, and no refit
def average(log_probabilities: NDArray) -> Flagged:
    """ln mean(p) over the first axis, that of the draws, and whether too few of them carry the mean."""
    draws, mean = len(log_probabilities), log_mean_exp(log_probabilities)
    effective = draws * np.exp(2 * mean - log_mean_exp(2 * log_probabilities))
    return mean, effective < min(LEAST_CARRIERS, 0.95 + draws / 20)


def leave_out(log_probabilities: NDArray) -> Flagged:
    """−ln mean(1/p) over the first axis, that of the draws, and whether the weights 1/p are too heavy-tailed.

    The mean excess of the largest log weights is Hill's estimate of their Pareto shape. The tail's length
    and the limit are those of Vehtari et al., "Pareto smoothed importance sampling" (2024).
    """
    draws = len(log_probabilities)
    tail = int(min(draws / 5, 3 * draws**0.5))
    lowest = np.partition(log_probabilities, tail, axis=0)[: tail + 1]
    shape = (lowest[tail] - lowest).sum(axis=0) / max(tail, 1)
    limit = min(0.7, 1 - 1 / np.log10(max(draws, 10)))
    return -log_mean_exp(-log_probabilities), ~(shape < limit)
