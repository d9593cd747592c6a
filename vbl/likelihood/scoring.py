"""Log-probabilities that neither underflow nor pass the memory limit, whatever the models and the data."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vbl.checks import MAX_BYTES
from vbl.likelihood import kernels
from vbl.likelihood.lanes import WIDTH, kernel
from vbl.likelihood.layout import unpack
from vbl.likelihood.tries import Tries, build_tries, distinct_words
from vbl.sequences import Sequences, to_codes

# While every transition × emission exceeds FRAGILE, rescaling keeps all states in range. Below it a state
# may underflow, which can only matter to a word whose logarithm is below DOUBTFUL.
FRAGILE, DOUBTFUL = 1e-15, -600.0


def is_fragile(flat: NDArray, states: int) -> NDArray[np.bool_]:
    """Which of the flat models could lose a state to underflow."""
    transition, emission, _ = unpack(flat, states)
    if min(transition.min(), emission.min()) ** 2 >= FRAGILE:  # much quicker than a minimum for each model
        return np.zeros(len(flat), bool)
    return transition.min(axis=(1, 2)) * emission.min(axis=(1, 2)) < FRAGILE


def log_likelihoods(flat: NDArray, states: int, data: Sequences) -> NDArray:
    """ln L (Eq. 4) of each flat model."""
    tries = build_tries(data)
    careful = is_fragile(flat, states) | (kernels.workspace_bytes(tries, states) > MAX_BYTES)
    totals = np.empty(len(flat))
    if not careful.all():
        models = kernels.to_lanes(flat)
        values = kernels.aligned(len(models))
        kernels.evaluate(models, tries, kernels.allocate(tries, states), values)
        totals = values.ravel()[: len(flat)]
    if careful.any():
        chunks = word_log_probabilities(flat[careful], states, data, tries)
        totals[careful] = np.concatenate([(chunk * tries.counts).sum(axis=1) for chunk in chunks])
    return totals


def word_log_probabilities(flat: NDArray, states: int, data: Sequences, tries: Tries) -> Iterator[NDArray]:
    """ln p of the distinct words, ``(models, words)``, for as many models at a time as suits the memory."""
    words = len(tries.counts)
    fits = kernels.workspace_bytes(tries, states) <= MAX_BYTES
    work = kernels.allocate(tries, states) if fits else None
    size = WIDTH * max(1, 2**17 // max(1, words))
    for begin in range(0, len(flat), size):
        chunk = flat[begin : begin + size]
        if work:
            values = kernels.word_logs(kernels.to_lanes(chunk), tries, work)[: len(chunk)]
        else:
            values = np.full((len(chunk), words), -np.inf)
        for i in np.flatnonzero(is_fragile(chunk, states) | (not fits)):
            if (doubtful := np.flatnonzero(values[i] < DOUBTFUL)).size:
                values[i, doubtful] = _exact_logs(chunk[i], states, distinct_words(data, tries)[doubtful])
        yield values


def _exact_logs(row: NDArray, states: int, data: Sequences) -> list[float]:
    with np.errstate(divide="ignore"):
        logs = unpack(np.log(row), states)
    codes, offsets = to_codes(data)
    return [_forward_in_logs(*logs, word) for word in np.split(codes, offsets[1:-1])]


@kernel
def _forward_in_logs(transition: NDArray, emission: NDArray, initial: NDArray, codes: NDArray) -> float:
    """ln p(word) from the logarithms of one model. Slow, but no state's probability can underflow."""
    forward, following = initial.copy(), initial.copy()
    for code in codes:
        for j in range(len(forward)):
            following[j] = -np.inf
            for i in range(len(forward)):
                term = forward[i] + transition[i, j] + (emission[i, code] if code >= 0 else 0.0)
                following[j] = np.logaddexp(following[j], term)
        forward, following = following, forward
    total = -np.inf
    for term in forward:
        total = np.logaddexp(total, term)
    return total
