"""The likelihood as an expert would write it in JAX: counts, and tables of all prefixes and suffixes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_cpu_enable_async_dispatch", False)  # one core: a second thread only costs


class Words(NamedTuple):
    """Each distinct word as the numbers of its two halves, and how often it occurs."""

    prefix: jax.Array
    suffix: jax.Array
    count: jax.Array


def count_words(rows: np.ndarray, symbols: int, size: int | None = None) -> Words:
    """Collapse equal rows. Padding to ``size`` with zero counts lets data sets share a compiled program."""
    length = rows.shape[1]
    numbers, counts = np.unique(rows @ symbols ** np.arange(length)[::-1], return_counts=True)
    padding = (0, (size or len(numbers)) - len(numbers))
    prefix, suffix = np.divmod(np.pad(numbers, padding), symbols ** (length - length // 2))
    return Words(
        jnp.asarray(prefix, jnp.int32),
        jnp.asarray(suffix, jnp.int32),
        jnp.asarray(np.pad(counts, padding), float),
    )


def _product(table: jax.Array, matrix: jax.Array) -> jax.Array:
    # XLA fuses this with its neighbours, which makes it faster than ``@`` at these sizes.
    return (table[:, :, None] * matrix).sum(1)


def tables(
    initial: jax.Array, transition: jax.Array, emission: jax.Array, length: int
) -> tuple[jax.Array, jax.Array]:
    """Forward vectors of every first half of a word, and backward vectors of every second half.

    The parameters may carry a last axis of draws.
    """
    emitted = emission.swapaxes(0, 1)
    forward, backward = initial[None], emitted
    for _ in range(length // 2):
        forward = _product((forward[:, None] * emitted).reshape(-1, *initial.shape), transition)
    for _ in range(length - length // 2 - 1):
        backward = (emitted[:, None] * _product(backward, transition.swapaxes(0, 1))).reshape(
            -1, *initial.shape
        )
    return forward, backward


def log_likelihood(
    initial: jax.Array, transition: jax.Array, emission: jax.Array, words: Words, length: int
) -> jax.Array:
    """The log-likelihood of the counted words, for one model or along a last axis of draws."""
    forward, backward = tables(initial, transition, emission, length)
    logs = jnp.log((forward[words.prefix] * backward[words.suffix]).sum(1))
    return (logs.T * words.count).sum(-1)
