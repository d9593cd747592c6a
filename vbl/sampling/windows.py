"""Learn from consecutive windows of the sequences, as if they were independent: a composite likelihood.

Every symbol is used, and a likelihood costs only as much as the distinct windows do. The transitions and
emissions are fitted to all the windows with a free start. Each draw's start is then learnt again from the
first windows alone, since the later ones say nothing new of it.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any, Literal

import numpy as np
import scipy
from numpy.typing import NDArray

from vbl.alignment import align_states
from vbl.checks import MAX_STATES, Seed, Start, check_count, is_learnt
from vbl.estimate import Estimate
from vbl.hmm import HMM, from_flat, to_flat
from vbl.identification import identify
from vbl.lengths import minimal_length
from vbl.likelihood.layout import pack, relabel, unpack
from vbl.likelihood.tries import build_tries, distinct_words
from vbl.posterior import Posterior
from vbl.sampling.fits import fit
from vbl.sequences import Sequences, from_codes, to_codes

Length = int | Literal["minimal"] | None

PLACES = 8  # the windows of a row that can keep their own place; each further one would cost more
UNEVEN = 0.005  # the variance that a wave makes, in rows of two windows, if a seventh of them skip it
INFORMED = 0.3  # the share of a direction's precision that the data must give, for its scores to count
EM_STEPS, SWEEPS = 50, 4  # to bring a start to its mode, and then to spread it; its density has one peak


def check_length(length: Length, data: Sequences, states: int) -> int | None:
    """The windows' length, or None if the sequences stay whole."""
    if isinstance(length, str):
        if length != "minimal":
            raise ValueError(f"length must be an integer, 'minimal' or None, not {length!r}")
        K = check_count("states", states, most=MAX_STATES) - 1
        length = minimal_length(K=K, M=len(data.alphabet) - 1, start="stationary")
    if length is None or check_count("length", length) >= data.lengths.max():
        return None
    return int(length) if to_codes(data).values.max() >= 0 else None


def identify_windows(candidates: list[int], data: Sequences, length: int) -> list[bool]:
    """Whether windows of this length identify each candidate, even from a stationary start."""
    return identify(candidates, cut_windows(data, length)[0], "stationary", length)


def cut_windows(data: Sequences, length: int) -> tuple[Sequences, NDArray[np.int64]]:
    """The windows between each sequence's first symbol and its last, and the sequence that each is from.

    Pooled windows begin in the average of the state's laws at their places, which a free start can be. That
    fails if a window's shape tells its place. So a last short window reaches back to the full length, and
    where a wave is skipped or many rows are short, each window keeps its place behind missing symbols.
    """
    codes, offsets = to_codes(data)
    first, end = _extents(data)
    pieces = -((first - end) // length)  # rounded up
    owner = np.repeat(np.arange(len(data)), pieces)
    place = np.arange(len(owner)) - (pieces.cumsum() - pieces)[owner]
    sizes = np.minimum(end - first, length)[owner]
    begins = np.minimum(first[owner] + place * length, end[owner] - sizes)
    values, waits = _gather(codes, begins, sizes), (begins - offsets[owner]).clip(max=PLACES * length)
    if _need_places(values, sizes, waits // length):
        values, sizes = np.insert(values, np.repeat(sizes.cumsum() - sizes, waits), -1), sizes + waits
    used = np.maximum.reduceat(values, sizes.cumsum() - sizes) >= 0
    return from_codes(values, data.alphabet, sizes)[used], owner[used]


def _extents(data: Sequences) -> tuple[NDArray, NDArray]:
    """Where among the codes each sequence's symbols begin and end. Without a symbol, both are its offset."""
    codes, offsets = to_codes(data)
    shown = np.append(np.flatnonzero(codes >= 0), 0)
    bounds = np.searchsorted(shown[:-1], offsets)
    return tuple(np.where(np.diff(bounds), [shown[bounds[:-1]], shown[bounds[1:] - 1] + 1], offsets[:-1]))


def _gather(codes: NDArray, begins: NDArray, sizes: NDArray) -> NDArray:
    return codes[np.repeat(begins - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())]


def _need_places(values: NDArray, sizes: NDArray, places: NDArray) -> bool:
    """Whether the share of windows that show their t-th symbol varies enough with their place, for some t.

    Keeping places misplaces the windows past the last one, so the more of those, the more it takes.
    """
    if np.count_nonzero(values >= 0) == len(sizes) * sizes.max():
        return False
    within = np.arange(len(values)) - np.repeat(sizes.cumsum() - sizes, sizes)
    shown, weights = np.zeros((PLACES + 1, sizes.max())), np.bincount(places, minlength=PLACES + 1)
    np.add.at(shown, (np.repeat(places, sizes), within), values >= 0)
    variances = (
        weights @ (shown / weights.clip(1)[:, None] - shown.sum(axis=0) / len(sizes)) ** 2 / len(sizes)
    )
    return bool(variances.max() > UNEVEN + weights[PLACES] / len(sizes) / 4)


def fit_windows(
    data: Sequences, length: int | None, *, start: Start, seed: Seed, **settings: Any
) -> Posterior:
    """`fit` to the windows of this length, or with None to the whole sequences."""
    if length is None:
        return fit(data, start=start, seed=seed, **settings)
    rng = np.random.default_rng(seed)
    pooled, owner = fit_pooled(data, length, seed=rng, **settings)
    return replace(
        pooled,
        draws=learn_start(widen(pooled, owner), data, length, start, pooled.prior, rng),
        free_energy=Estimate(np.nan, np.nan),
        log_likelihood=np.full(len(pooled.draws), np.nan),
        data=data,
        start=start,
        length=length,
    )


def fit_pooled(data: Sequences, length: int, *, states: int, **settings: Any) -> tuple[Posterior, NDArray]:
    """The posterior that takes the windows for independent sequences, and the sequence that each is from."""
    windows, owner = cut_windows(data, length if states > 1 else 1)  # one state's symbols are independent
    return fit(windows, states=states, start="free", **settings), owner


def widen(pooled: Posterior, owner: NDArray) -> HMM:
    """Stretch the draws where one sequence's windows say the same thing, as when people differ.

    This is the open-faced sandwich (Shaby, 2014), with the draws in place of derivatives. In each direction
    the variance is multiplied by that of the sequences' scores over that of the windows' scores.
    """
    tries, draws = build_tries(pooled.data), pooled.draws
    if owner[0] == owner[-1]:
        return draws
    logs = draws.log_probability(distinct_words(pooled.data, tries))
    logs -= logs.mean(axis=0)
    axes, scales, _ = np.linalg.svd(logs * np.sqrt(tries.counts), full_matrices=False)
    informed = scales**2 > INFORMED * len(draws)
    axes, scales = axes[:, informed], scales[informed]
    if not informed.any():
        return draws
    scores = scipy.sparse.csr_array((np.ones(len(owner)), (owner, tries.word))) @ (logs.T @ axes / scales)
    ratios, turn = np.linalg.eigh(scores.T @ scores)
    # Noise alone spreads the ratios, so they shrink to their mean (Ledoit and Wolf, 2004).
    noise = np.square(np.vecdot(scores, scores)).sum() / len(ratios)
    ratios += noise / max(noise, ratios.var()) * (ratios.mean() - ratios)
    axes, stretch = axes @ turn, np.sqrt(ratios.clip(1)) - 1
    roots = np.sqrt(to_flat(align_states(pooled)))
    shift = axes * stretch @ (axes.T @ roots)
    # On a curved ridge or between modes a stretch costs more likelihood than it should, and is halved.
    for share in 1, 1 / 2, 1 / 4:
        parts = unpack(np.square(roots + share * shift), draws.states)
        wider = from_flat(
            pack(*(p / p.sum(axis=-1, keepdims=True) for p in parts)), draws.states, draws.alphabet
        )
        cost = (pooled.log_likelihood - wider.log_likelihood(pooled.data)).mean()
        if cost < 1 + (ratios - 1).clip(0).sum():
            return wider
    return draws


def learn_start(
    draws: HMM, data: Sequences, length: int, start: Start, prior: float, rng: np.random.Generator
) -> HMM:
    """Give each draw a start from its posterior, given the first windows and the draw's other rows."""
    (codes, offsets), (first, end) = to_codes(data), _extents(data)
    sizes = np.minimum(first + length, end) - offsets[:-1]
    firsts = from_codes(_gather(codes, offsets[:-1], sizes), data.alphabet, sizes)
    tries, each = build_tries(firsts), np.eye(draws.states)
    words, starts = distinct_words(firsts, tries), []
    size = 1 + 2**22 // (len(words) * draws.states)
    for part in (draws[i : i + size] for i in range(0, len(draws), size)):
        models = (HMM(part.transition, part.emission, initial=one, alphabet=part.alphabet) for one in each)
        logs = np.array([model.log_probability(words) for model in models])
        if is_learnt(start):
            starts.append(_draw_weights(np.exp(logs - logs.max(axis=0)), tries.counts, prior, rng).T)
        else:
            starts.append(each[(logs @ tries.counts + rng.gumbel(size=logs.shape[:2])).argmax(axis=0)])
    parts = draws.transition, draws.emission, np.concatenate(starts)
    if not is_learnt(start):  # The state that was drawn becomes state 0.
        parts = relabel(parts, np.argsort(-parts[2], axis=1, kind="stable"))
    return HMM(parts[0], parts[1], initial=parts[2], alphabet=draws.alphabet)


def _draw_weights(given: NDArray, counts: NDArray, prior: float, rng: np.random.Generator) -> NDArray:
    """One π for each draw, from Dirichlet(π)·Π_x (Σ_i π_i·given[i, draw, x])^counts[x].

    Slice sampling (Neal, 2003) shares out the weight of two states at a time. It works on the quantile of
    the share's prior, so it needs no tuning. Gibbs sampling would crawl where the words hardly tell the
    states apart.
    """
    states, draws, _ = given.shape
    weights = np.full((states, draws), 1 / states)
    for _ in range(EM_STEPS):
        weights *= np.einsum("idx,dx->id", given, counts / np.einsum("id,idx->dx", weights, given))
        weights = (weights + prior) / (counts.sum() + states * prior)
    for pair in map(list, SWEEPS * list(combinations(range(states), 2))):
        both, total = given[pair], weights[pair].sum(axis=0)
        mixture = np.einsum("id,idx->dx", weights, given)
        others = (mixture - np.einsum("id,idx->dx", weights[pair], both)).clip(0)
        level = np.log(mixture) @ counts - rng.exponential(size=draws)
        now = scipy.special.betainc(prior, prior, weights[pair[0]] / total)
        low, high, left = np.zeros(draws), np.ones(draws), np.arange(draws)
        while len(left):
            u = rng.uniform(low[left], high[left])
            shares = total[left] * scipy.special.betaincinv(prior, prior, [u, 1 - u])
            inside = (
                np.log(others[left] + np.einsum("id,idx->dx", shares, both[:, left])) @ counts > level[left]
            )
            weights[np.ix_(pair, left[inside])] = shares[:, inside]
            low[left], high[left] = np.where(u < now[left], [u, high[left]], [low[left], u])
            left = left[~inside & (high[left] - low[left] > 1e-12)]
    return weights
