"""NumPyro's NUTS on an HMM with flat priors, warm-up and sampling compiled as one program.

It runs in single precision, which is JAX's default and the faster.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions.transforms import StickBreakingTransform
from numpyro.infer.hmc import hmc

from benchmarks.jax_tables import Words, count_words, log_likelihood
from benchmarks.measure import Parameters, timed

WARM_UP = 200


def _constrain(point: jax.Array, states: int, symbols: int, free: bool) -> tuple[tuple, jax.Array]:
    """The initial, transition and emission probabilities at a point, and the map's log Jacobian."""
    stick = StickBreakingTransform()
    split = (states + free) * (states - 1)
    if states == symbols:  # one transform of all rows is quicker than two
        blocks = [point.reshape(-1, states - 1)]
    else:
        blocks = [point[:split].reshape(-1, states - 1), point[split:].reshape(-1, symbols - 1)]
    rows = [stick(block) for block in blocks]
    jacobian = sum(stick.log_abs_det_jacobian(*pair).sum() for pair in zip(blocks, rows, strict=True))
    initial = rows[0][states] if free else jnp.eye(states)[0]
    return (initial, rows[0][:states], rows[-1][-states:]), jacobian


def _chain(
    key: jax.Array, words: Words, *, states: int, symbols: int, length: int, free: bool, draws: int
) -> tuple:
    def potential(words: Words, point: jax.Array) -> jax.Array:
        parameters, jacobian = _constrain(point, states, symbols, free)
        return -jacobian - log_likelihood(*parameters, words, length)

    begin, step = hmc(potential_fn_gen=lambda words: partial(potential, words), algo="NUTS")
    point_key, chain_key = jax.random.split(key)
    dimension = (states + free) * (states - 1) + states * (symbols - 1)
    point = jax.random.uniform(point_key, (dimension,), minval=-2, maxval=2)  # NumPyro's default start
    state = begin(
        point, WARM_UP, dense_mass=True, trajectory_length=None, model_args=(words,), rng_key=chain_key
    )

    def advance(state: tuple, _: None) -> tuple:
        moved = step(state, model_args=(words,))
        return moved, (moved.z, moved.num_steps)

    _, (points, steps) = jax.lax.scan(advance, state, length=WARM_UP + draws)
    return jax.vmap(lambda point: _constrain(point, states, symbols, free)[0])(points[WARM_UP:]), steps.sum()


class Nuts:
    """Compiles once for each shape of problem, and keeps that time apart in ``compile_seconds``."""

    def __init__(self, *, states: int, symbols: int, free: bool, draws: int) -> None:
        self._chain = partial(_chain, states=states, symbols=symbols, free=free, draws=draws)
        self._symbols = symbols
        self._programs: dict[tuple[int, int], jax.stages.Compiled] = {}
        self.compile_seconds: list[float] = []

    def prepare(self, training_sets: list[np.ndarray]) -> None:
        """Choose the one program that serves all of these training sets."""
        self.gradients: list[int] = []  # of each run from now on
        length = training_sets[0].shape[1]
        self._size = max(len(np.unique(rows, axis=0)) for rows in training_sets)
        if self._symbols**length < 100:  # so few words that every truth can share the program
            self._size = self._symbols**length
        if (length, self._size) not in self._programs:
            words = count_words(training_sets[0], self._symbols, self._size)
            chain = jax.jit(partial(self._chain, length=length))
            program, seconds = timed(lambda: chain.lower(jax.random.key(0), words).compile())
            self._programs[length, self._size] = program
            self.compile_seconds.append(seconds)

    def __call__(self, rows: np.ndarray, seed: int) -> Parameters:
        program = self._programs[rows.shape[1], self._size]
        (initial, transition, emission), steps = program(
            jax.random.key(seed), count_words(rows, self._symbols, self._size)
        )
        self.gradients.append(int(steps))
        return np.asarray(initial, float), np.asarray(transition, float), np.asarray(emission, float)
