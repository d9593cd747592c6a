"""One log-likelihood within a batch: hmmlearn, dynamax, JAX with tables, and vbl."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model.inference import hmm_filter
from hmmlearn.hmm import CategoricalHMM

import vbl
from benchmarks import jax_tables
from benchmarks.measure import seconds_per_call, timed
from benchmarks.workloads import SYMBOLS, prepare_kernel, random_models, training_sets

Contender = Callable[[], np.ndarray]


def _hmmlearn(models: vbl.HMM, rows: np.ndarray) -> Contender:
    """hmmlearn has neither batches nor weights, so each model scores the words of equal count together."""
    words, counts = np.unique(rows, axis=0, return_counts=True)
    groups = [(count, words[counts == count]) for count in np.unique(counts)]
    groups = [(count, group.reshape(-1, 1), np.full(len(group), rows.shape[1])) for count, group in groups]
    peer = CategoricalHMM(models.states, n_features=SYMBOLS, implementation="scaling")

    def score(draw: int) -> float:
        peer.startprob_, peer.transmat_ = models.initial[draw].copy(), models.transition[draw].copy()
        peer.emissionprob_ = models.emission[draw].copy()
        # Public score() validates the model and data at every call, which would be most of its time.
        return sum(
            count * peer._score_scaling(*group, compute_posteriors=False)[0] for count, *group in groups
        )

    return lambda: np.array([score(draw) for draw in range(8)])


def _compiled(function: Callable, *arguments: object) -> Contender:
    arguments = jax.device_put(arguments)
    program = jax.jit(function).lower(*arguments).compile()
    return lambda: np.asarray(program(*arguments)).ravel()


def _dynamax(models: vbl.HMM, rows: np.ndarray) -> Contender:
    def one(model: tuple, words: jax.Array, counts: jax.Array) -> jax.Array:
        initial, transition, emission = model
        filtered = jax.vmap(partial(hmm_filter, initial, transition))(jnp.log(emission).T[words])
        return filtered.marginal_loglik @ counts

    words, counts = np.unique(rows, axis=0, return_counts=True)
    batch = models.initial, models.transition, models.emission
    return _compiled(jax.vmap(one, (0, None, None)), batch, words, counts.astype(float))


def _tables(models: vbl.HMM, rows: np.ndarray, block: int) -> Contender:
    """Draws on the last axis, where XLA vectorises them, and ``block`` at a time, to stay in the cache."""

    def blocks(batch: list, words: jax_tables.Words) -> jax.Array:
        return jax.lax.map(lambda model: jax_tables.log_likelihood(*model, words, rows.shape[1]), batch)

    arrays = models.initial, models.transition, models.emission
    batch = [np.moveaxis(array.reshape(-1, block, *array.shape[1:]), 1, -1).copy() for array in arrays]
    return _compiled(blocks, batch, jax_tables.count_words(rows, SYMBOLS))


def measure(quick: bool) -> dict:
    """Microseconds a model for each contender, once its values have been checked against vbl's."""
    jax.config.update("jax_enable_x64", True)  # the precision of vbl's and hmmlearn's values
    models, cells = random_models(), []
    for length in 4, 10:
        rows = training_sets(2, length, 1)[0]
        data = vbl.Sequences(rows, alphabet=range(SYMBOLS))
        expected = models.log_likelihood(data)
        builders = [
            ("hmmlearn", partial(_hmmlearn, models, rows)),
            ("dynamax", partial(_dynamax, models, rows)),
        ]
        builders += [
            ("JAX with tables", partial(_tables, models, rows, block)) for block in (16, 64, len(models))
        ]
        builders += [("vbl", partial(prepare_kernel, models, data))]
        builders += [("vbl, counting included", partial(partial, models.log_likelihood, data))]
        contenders, preparations = zip(*(timed(build) for _, build in builders), strict=True)
        times = seconds_per_call(contenders, 0.15 if quick else 1.5)
        best: dict[str, dict] = {}
        for (name, _), contender, preparation, seconds in zip(
            builders, contenders, preparations, times, strict=True
        ):
            values = contender()
            np.testing.assert_allclose(values, expected[: len(values)], rtol=1e-10, err_msg=name)
            microseconds = 1e6 * seconds / len(values)
            if name not in best or microseconds < best[name]["microseconds"]:
                best[name] = {"microseconds": microseconds, "preparation_seconds": preparation}
        cells.append({"L": length, "words": len(np.unique(rows, axis=0)), "contenders": best})
    return {"batch": len(models), "cells": cells}
