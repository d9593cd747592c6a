"""A posterior predictive check at a glance."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from vbl.plots.style import BLUE, ORANGE


def plot_check(table: pd.DataFrame) -> Figure:
    """Draw the result of `predictive_check`: each statistic's simulated range, and its observed value."""
    if not isinstance(table, pd.DataFrame) or "misfit" not in table:
        raise TypeError("plot_check takes the table that predictive_check returns")
    figure, axes = plt.subplots(
        len(table), squeeze=False, figsize=(5, 0.5 + 0.6 * len(table)), layout="constrained"
    )
    for ax, (name, row) in zip(axes.flat, table.iterrows(), strict=True):
        ax.plot(
            [row.low, row.high],
            [0, 0],
            color=BLUE,
            linewidth=8,
            alpha=0.4,
            solid_capstyle="butt",
            label="99% of simulations",
        )
        ax.plot(row.predicted, 0, "|", color=BLUE, markersize=12)
        ax.plot(row.observed, 0, "o", color="black", markersize=6, label="observed")
        ax.set_ylabel(
            f"{name}\n(misfit)" if row.misfit else str(name),
            color=ORANGE if row.misfit else "black",
            rotation=0,
            ha="right",
            va="center",
        )
        ax.set(yticks=[], xmargin=0.1)
        ax.locator_params(axis="x", nbins=5)
        ax.spines[["left", "top", "right"]].set_visible(False)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure
