"""Plots of the methods' errors across the settings."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ldpsim.scenario import plots
from ldpsim.scenario.task import Plot, rows_like

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# More lines than this tangle, so they are drawn again as ratios.
_MOST_LINES = 6


def describe(row: "pd.Series[Any]", setting: list[str]) -> str:
    """A setting in words."""
    words = {
        "epsilon": f"ε = {row['epsilon']:.3g}",
        "clients": f"{row['clients']:,} client{'s' * int(row['clients'] != 1)}",
        "dishonest": f"{100 * row.get('dishonest', 0):g}% dishonest",
    }
    return ", ".join(words[key] for key in setting)


def comparison_plots(
    means: pd.DataFrame, lead: "pd.Series[Any]", setting: list[str], metric: str
) -> Iterator[Plot]:
    """A plot along each swept column, through the setting of `lead`."""
    measured = "Solid lines are measured. Dashed lines are predicted, for the worst data."
    for x in setting:
        fixed = [key for key in setting if key != x]
        rows = rows_like(means, lead, fixed)
        caption = f"With {describe(lead, fixed)}. {measured}"
        if x == "dishonest":
            draw = partial(_sweep, rows, x, "bias", predicted="worst_bias", log="")
            yield Plot("Bias against the share of dishonest clients", caption, draw)
        elif rows[x].nunique() > 1:
            draw = partial(_sweep, rows, x, "rmse", predicted="predicted_rmse")
            yield Plot(f"Error against {plots.axis_name(x)}", caption, draw)
            if rows["method"].nunique() > _MOST_LINES:
                base = rows[rows["method"] == rows["method"].iloc[0]]
                ratios = rows.assign(ratio=rows["rmse"] / rows[x].map(base.set_index(x)["rmse"]))
                name = base["method"].iloc[0]
                about = f"With {describe(lead, fixed)}. A method below 1 beats {name}."
                yield Plot(f"Error relative to {name}", about, partial(_sweep, ratios, x, "ratio"))
    rows = rows_like(means, lead, setting)
    caption = f"With {describe(lead, setting)}."
    if "seconds" in means:
        yield Plot("Error against time", caption, partial(_sweep, rows, "seconds", metric))
    elif len(means) == len(rows):
        yield Plot("Error of each method", caption, partial(_bars, rows))


def _sweep(rows: pd.DataFrame, x: str, y: str, figure: "Figure", **options: Any) -> None:
    plots.sweep(figure.subplots(), rows, x, y, **options)


def _bars(rows: pd.DataFrame, figure: "Figure") -> None:
    axes, at = figure.subplots(), np.arange(len(rows))
    figure.set_figheight(1.2 + 0.35 * len(rows))
    axes.barh(at, rows["rmse"], 0.6, color=plots.COLOURS[0], label="measured")
    if "predicted_rmse" in rows:
        axes.plot(rows["predicted_rmse"], at, "k|", markersize=16, label="predicted, worst data")
    axes.set_yticks(at, list(map(plots.with_trust, rows["method"], rows["trust"])))
    axes.invert_yaxis()
    axes.set_xlabel(plots.axis_name("rmse"))
    plots.legend(axes)
