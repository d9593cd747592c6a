"""What learning from windows saves and loses: python -m benchmarks.windows [SECTION ...] [--panels DIR].

The sections that run replace their part of windows.json. DIR holds biofam.txt and rlms.txt, one sequence a
row, from the R packages TraMineR and LMest. Their licences keep them out of this project.
"""

import argparse
import json
import re
import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from hmmlearn.hmm import CategoricalHMM

import vbl
from benchmarks.measure import timed
from vbl.sampling.windows import fit_pooled

HERE = Path(__file__).parent
THREE = vbl.HMM(
    [[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.2, 0.1, 0.7]],
    [[0.7, 0.1, 0.1, 0.1], [0.1, 0.6, 0.2, 0.1], [0.05, 0.1, 0.25, 0.6]],
)
EMISSION = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
SURVEYS = 100


def error_ratio(model: vbl.HMM, symbols: int) -> float:
    """The divergence a symbol from THREE, over d/2T. It is that of the tenth symbol given nine."""
    divergences = []
    for length in 9, 10:
        p, q = (stationary(each).distribution(length) for each in (THREE, model))
        divergences.append(p @ np.log(p / q))
    return float(np.diff(divergences)[0] * 2 * symbols / vbl.parameter_count(K=2, M=3))


def stationary(model: vbl.HMM) -> vbl.HMM:
    initial = np.linalg.matrix_power(model.transition, 10_000)[0]
    return vbl.HMM(model.transition, model.emission, initial=initial)


def one_long_sequence() -> dict:
    """Windows against one run of hmmlearn's EM, in its faster implementation and to its default tolerance."""
    rows = []
    for symbols, lengths, repeats in (10**6, (3, 4, 6), 10), (10**7, (4,), 6):
        for length in lengths:
            learn = partial(vbl.sample_posterior, states=3, start="free", length=length)
            seconds, errors = [], []
            for seed in range(repeats):
                data = THREE.sample(1, symbols, seed=seed)
                posterior, spent = timed(partial(learn, data, seed=seed))
                seconds.append(spent)
                errors.append(error_ratio(vbl.mean_model(posterior), symbols))
            tracemalloc.start()
            learn(data, seed=0)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            rows.append(
                {"symbols": symbols, "length": length, "repeats": repeats, "seconds": np.mean(seconds)}
                | {"error": vbl.estimate_mean(errors), "megabytes": peak / 1e6}
            )
    em = CategoricalHMM(3, n_iter=1000, implementation="scaling", random_state=0)
    _, spent = timed(partial(em.fit, *vbl.to_hmmlearn_data(THREE.sample(1, 10**6, seed=0))))
    error = error_ratio(vbl.from_hmmlearn(em), 10**6)
    return {"windows": rows, "hmmlearn": {"seconds": spent, "steps": em.monitor_.iter, "error": error}}


def panels(folder: Path) -> list[dict]:
    """The states that each cut chooses on two surveys, and the loss at the whole sequences' choice."""
    rows = []
    for name, states in ("biofam", range(2, 7)), ("rlms", range(2, 6)):
        data = vbl.Sequences(np.loadtxt(folder / f"{name}.txt", dtype=int))
        select = partial(vbl.select_states, states=states, start="free", seed=0, jobs=1)
        runs = {length: timed(partial(select, data, length=length)) for length in (None, 3, 4)}
        best, prefix = runs[None][0].best, select(data.truncate(3)).best
        rows += [
            {"panel": name, "length": length, "best": selection.best, "prefix": prefix, "seconds": spent}
            | {
                "loss": selection.table.cv[best] / len(data),
                "converged": bool(selection.table.converged.all()),
            }
            for length, (selection, spent) in runs.items()
        ]
    return rows


def chain(leave: float, emission: np.ndarray = EMISSION) -> vbl.HMM:
    return vbl.HMM([[1 - leave, leave], [leave / 2, 1 - leave / 2]], emission, initial=[0.8, 0.2])


def simulate(truths: list[vbl.HMM], n: int, length: int, skipped: int | None, seed: int) -> vbl.Sequences:
    """n people, each of whom follows one of the truths at random."""
    rng = np.random.default_rng(seed)
    shares = rng.multinomial(n, np.ones(len(truths)) / len(truths))
    parts = [truth.sample(k, length, seed=rng) for truth, k in zip(truths, shares.tolist(), strict=True)]
    table = np.vstack([vbl.to_hmmlearn_data(part)[0].reshape(-1, length) for part in parts])
    if skipped is not None:
        table[:, skipped] = -1
    return vbl.Sequences(table, alphabet=range(3), missing=[-1])


def entries(model: vbl.HMM) -> np.ndarray:
    """Each draw's start, then its chances to stay and its emissions, with state 0 the likelier to emit 0."""
    each, order = np.arange(len(model))[:, None], np.argsort(-model.emission[..., 0], axis=1)
    parts = (
        model.initial[each, order[:, :1]],
        model.transition[each, order, order],
        model.emission[each, order],
    )
    return np.hstack([part.reshape(len(model), -1) for part in parts])


def coverage() -> list[dict]:
    """How often 90% intervals from windows of four hold the truth, with and without their widening.

    Where people differ no HMM is true, and the target is the estimate from a thousand times as many people.
    """
    unlike = [chain(0.05, 0.8 * EMISSION + [0.2, 0, 0]), chain(0.4, 0.8 * EMISSION + [0, 0.2, 0])]
    cases = {
        "One sequence, fast chain": ([chain(0.4)], 1, 40_000, None),
        "One sequence, sticky chain": ([chain(0.02)], 1, 40_000, None),
        "Panel, fast chain": ([chain(0.4)], 1000, 16, None),
        "Panel, sticky chain": ([chain(0.02)], 1000, 16, None),
        "Panel of five waves": ([chain(0.2)], 2000, 5, None),
        "Panel that skips a wave": ([chain(0.2)], 2000, 8, 1),
        "People who differ": (unlike, 300, 60, None),
    }
    learn, rows = partial(vbl.sample_posterior, states=2, start="free", length=4), []
    for name, (truths, n, length, skipped) in cases.items():
        if len(truths) > 1:
            population = simulate(truths, 1000 * n, length, skipped, SURVEYS)
            target = entries(learn(population, seed=0).draws).mean(axis=0)
        else:
            target = np.r_[truths[0].initial[0], np.diag(truths[0].transition), truths[0].emission.ravel()]
        hits = np.empty((2, SURVEYS, len(target)))
        for seed in range(SURVEYS):
            data = simulate(truths, n, length, skipped, seed)
            for row, posterior in zip(
                hits, (learn(data, seed=seed), fit_pooled(data, 4, states=2, seed=seed)[0]), strict=True
            ):
                low, high = np.quantile(entries(posterior.draws), [0.05, 0.95], axis=0)
                row[seed] = (low < target) & (target < high)
        rows.append(
            {"case": name, "sequences": n, "length": length, "surveys": SURVEYS}
            | {"covered": vbl.estimate_mean(hits[0, :, 1:].mean(axis=1))}
            | {"unwidened": vbl.estimate_mean(hits[1, :, 1:].mean(axis=1))}
            | {"least": hits[..., 1:].mean(axis=1).min(axis=1).tolist()}  # the worst entry, widened and not
            | {"start": vbl.estimate_mean(hits[0, :, 0]) if n > 1 else None}
        )
    return rows


def comparisons() -> dict:
    """`compare_lengths` where windows win, and in two kinds of data where they do not."""
    sticky = vbl.HMM([[0.99, 0.01], [0.01, 0.99]], [[0.65, 0.35], [0.35, 0.65]], initial=[0.5, 0.5])
    text = (HERE.parent / "chapters" / "opticks.txt").read_text(encoding="utf-8")
    letters = vbl.Sequences([re.sub("[^a-z]+", "_", text.lower())[:10_000]], alphabet="_" + ascii_lowercase)
    cases = {
        "ordinary": (THREE.sample(100, 200, seed=0), 3, [3, 4, 6]),
        "sticky": (sticky.sample(100, 200, seed=0), 2, [3, 6, 12, 50]),
        "letters": (letters, 2, [3, 4, 6]),
    }
    compare = partial(vbl.compare_lengths, start="free", seed=0, jobs=1)
    return {
        name: compare(data, states=states, lengths=lengths).to_dict("records")
        for name, (data, states, lengths) in cases.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help="long, coverage, comparisons; by default all")
    parser.add_argument("--panels", type=Path, metavar="DIR", help="also run the two surveys in DIR")
    arguments, path = parser.parse_args(), HERE / "windows.json"
    sections = {"long": one_long_sequence, "coverage": coverage, "comparisons": comparisons}
    if arguments.panels:
        sections["panels"] = partial(panels, arguments.panels)
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"{', '.join(unknown)} is not one of {', '.join(sections)}")
    results = json.loads(path.read_text()) if path.exists() else {}
    vbl.sample_posterior(THREE.sample(50, 9, seed=0), states=3, start="free", length=4, seed=0)  # compiles
    warnings.simplefilter("always")
    for name in arguments.sections or sections:
        results[name] = sections[name]()
        path.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
