"""Feature maps on finite spaces of words, and the errors that they leave (Eqs. 10 to 14)."""

from collections.abc import Callable, Hashable, Iterable
from itertools import product
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from vbl.checks import Seed, check_count, check_memory
from vbl.estimate import Estimate, estimate_mean
from vbl.grids import check_work, count_vectors, grid_errors
from vbl.hmm import HMM
from vbl.reading.symbols import check_alphabet

MAX_LENGTH = 20
MAX_WORDS = 2**20


class FeatureMap:
    r"""A feature map :math:`\Phi: x \mapsto y` on all the words of one length.

    Wherever a method takes a model, give an :class:`~vbl.HMM` or an array with the probability of every
    word, in the order of ``itertools.product(alphabet, repeat=length)``. Several models are a batch of
    HMMs, or an array with one row for each.

    Parameters
    ----------
    function
        Takes a word, as a tuple of symbols, and returns its feature: a number, string, tuple or list.
        ``tuple`` is the identity map, whose errors are the paper's :math:`H` and :math:`G`.
    alphabet
        The symbols. Those of an HMM are matched to them by value.
    length
        The length of a word, at most 20. There may be at most :math:`2^{20}` words.

    Examples
    --------
    >>> heads = FeatureMap(sum, alphabet=[0, 1], length=2)
    >>> heads.features
    (0, 1, 2)
    >>> heads.distribution([0.25, 0.25, 0.25, 0.25])
    array([0.25, 0.5 , 0.25])
    """

    def __init__(self, function: Callable[[tuple], Any], *, alphabet: Iterable, length: int) -> None:
        if not callable(function):
            raise TypeError(f"function must be a function of a word, not {function!r}")
        self._alphabet = check_alphabet(alphabet)
        self._length = check_count("length", length, most=MAX_LENGTH)
        check_count("the number of words", len(self._alphabet) ** self._length, most=MAX_WORDS)
        places: dict[Hashable, int] = {}
        words = product(self._alphabet, repeat=self._length)
        self._place = np.array([places.setdefault(_feature(function, word), len(places)) for word in words])
        self._features = tuple(places)

    @property
    def features(self) -> tuple:
        """The values that the map takes, in order of first appearance."""
        return self._features

    @property
    def alphabet(self) -> tuple:
        """The symbols, in the order that numbers the words."""
        return self._alphabet

    @property
    def length(self) -> int:
        """The length of a word."""
        return self._length

    @property
    def places(self) -> np.ndarray:
        """Each word's feature, as an index into :attr:`features`: shape (words,)."""
        return self._place.copy()

    def distribution(self, model: HMM | ArrayLike) -> np.ndarray:
        r"""The probability of each feature, :math:`\sum_{x: \Phi(x) = y} p(x)` (Eqs. 10 and 11).

        The shape is (features,) for one model and (models, features) for several.
        """
        if isinstance(model, HMM):
            size = 32 * model.initial[..., 0].size * len(self._place)
            check_memory(size, "the word probabilities", "use fewer models or shorter words")
            total = pooling(self, model.alphabet) @ model.distribution(self._length).T
        else:
            total = pooling(self, self._alphabet) @ check_probabilities(model, len(self._place)).T
        return (total / total.sum(axis=0)).T

    def divergence(self, truth: HMM | ArrayLike, model: HMM | ArrayLike) -> float | np.ndarray:
        r""":math:`H_\Phi = \sum_y q_\Phi(y) \ln (q_\Phi(y) / p_\Phi(y))`, one value a model (Eq. 14)."""
        return np.maximum(
            scipy.special.rel_entr(self._truth(truth), self.distribution(model)).sum(axis=-1), 0.0
        )

    def average_error(
        self, truth: HMM | ArrayLike, grid: HMM | ArrayLike, *, n: int, weights: ArrayLike | None = None
    ) -> float:
        r"""The generalization error :math:`G_\Phi(n)`, summed over the training sets (Eq. 13).

        A training set matters only through its count of each feature. The sum runs over those counts,
        leaving out rare ones whose total chance is below :math:`10^{-10}`. It is refused past
        :math:`2 \cdot 10^7` count vectors × features, or :math:`10^{10}` count vectors × features ×
        models; :meth:`estimate_error` goes further.

        Parameters
        ----------
        truth
            One model, :math:`q`.
        grid
            The models :math:`p(\cdot|w)` on which the prior lies. The result is exact for that discrete
            prior. To stand for a continuous one, the grid must be finer than the posterior is wide:
            refine it until the result settles. A :class:`~vbl.ConvergenceWarning` says when the data leave
            fewer than ten effective points. :meth:`Learner.integral` needs no grid.
        n
            The size of a training set, from 0 to :math:`10^9`.
        weights
            The prior weight of each model, up to a factor, such as quadrature weights. Equal by default.
        """
        q, p, log_prior = self._problem(truth, grid, weights)
        counts, chances = count_vectors(q, check_count("n", n, least=0, most=10**9))
        check_work(len(counts), *p.shape)
        return float(np.average(grid_errors(q, p, log_prior, counts, chances), weights=chances))

    def estimate_error(
        self,
        truth: HMM | ArrayLike,
        grid: HMM | ArrayLike,
        *,
        n: int,
        weights: ArrayLike | None = None,
        sets: int = 1000,
        seed: Seed = None,
    ) -> Estimate:
        """As :meth:`average_error`, from ``sets`` random training sets, and with the same limits on them.

        The standard error covers the choice of training sets, not that of the grid.
        """
        q, p, log_prior = self._problem(truth, grid, weights)
        n = check_count("n", n, least=0, most=10**9)
        check_work(check_count("sets", sets, least=2), *p.shape)
        counts = np.random.default_rng(seed).multinomial(n, q, size=sets)
        return estimate_mean(grid_errors(q, p, log_prior, counts))

    def _truth(self, truth: HMM | ArrayLike) -> np.ndarray:
        q = np.atleast_2d(self.distribution(truth))
        if len(q) != 1:
            raise ValueError(f"truth must be one model, not {len(q)}")
        return q[0]

    def _problem(
        self, truth: HMM | ArrayLike, grid: HMM | ArrayLike, weights: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """q, p and the log prior, less the features that never occur and the models of no weight."""
        q, p = self._truth(truth), np.atleast_2d(self.distribution(grid))
        prior = np.ones(len(p)) if weights is None else np.asarray(weights, dtype=float)
        if prior.shape != (len(p),):
            raise ValueError(
                f"weights needs one value for each of {len(p):,} models, not shape {prior.shape}"
            )
        if not (np.isfinite(prior).all() and (prior >= 0).all() and prior.any()):
            raise ValueError("weights must be finite, not negative and not all zero")
        return q[q > 0], p[np.ix_(prior > 0, q > 0)], np.log(prior[prior > 0])


def pooling(feature_map: FeatureMap, alphabet: tuple) -> Any:
    """The sparse matrix, ``(features, words)``, that adds up each feature's words in this ``alphabet``."""
    if set(alphabet) != set(feature_map.alphabet):
        raise ValueError(f"the HMM's alphabet is {alphabet}, but the map's is {feature_map.alphabet}")
    order, length = [*map(feature_map.alphabet.index, alphabet)], feature_map.length
    places = feature_map.places.reshape([len(order)] * length)[np.ix_(*[order] * length)].ravel()
    return scipy.sparse.csc_array((np.ones(len(places)), places, np.arange(len(places) + 1)))


def check_probabilities(model: ArrayLike, size: int) -> np.ndarray:
    """The probabilities of ``size`` words, as an array: one model, or a row for each of several."""
    words = np.asarray(model, dtype=float)
    if words.ndim not in (1, 2) or words.shape[-1] != size or not words.size:
        raise ValueError(
            f"a model needs one probability for each of the {size:,} words, and several models "
            f"one such row each; got shape {words.shape}"
        )
    if not (words >= 0).all():
        raise ValueError("word probabilities must not be negative or NaN")
    sums = np.atleast_1d(words.sum(axis=-1))
    worst = sums[np.abs(sums - 1).argmax()]
    if abs(worst - 1) > 1e-6:
        raise ValueError(f"a model's word probabilities must sum to one, not {worst:.7g}")
    return words


def _feature(function: Callable[[tuple], Any], word: tuple) -> Hashable:
    value = function(word)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | set):
        value = tuple(value) if isinstance(value, list) else frozenset(value)
    # A generator equals only itself and NaN nothing, so either would silently keep all words apart.
    if hasattr(value, "__next__") or isinstance(value, float) and np.isnan(value):
        raise ValueError(f"the feature of {word} is {value!r}, which cannot be compared with others")
    try:
        hash(value)
    except TypeError:
        raise TypeError(f"the feature of {word} is {value!r}; return a number, string or tuple") from None
    return value
