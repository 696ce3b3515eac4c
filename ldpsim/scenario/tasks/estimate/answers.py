"""Plots of one estimate beside the truth, each in the form that fits its questions."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ldpsim.estimate import Estimate
from ldpsim.scenario import plots
from ldpsim.scenario.task import Plot
from ldpsim.scenario.tasks.estimate.trial import listed
from ldpsim.workloads import Block, Workload

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTS = 4
_FEW = 40
_TITLES = {"prefix": "Distribution function", "marginal": "Table", "matrix": "Queries"}


def answer_plots(workload: Workload, estimates: pd.DataFrame, about: str) -> Iterator[Plot]:
    """`estimates` holds the listed queries in order, and then the summaries."""
    queries = listed(workload)
    linear, figures = estimates.iloc[: len(queries)], estimates.iloc[len(queries) :]
    sections = list(workload.sections())
    if all(block.kind == "mean" for block, _ in sections):
        means = linear.iloc[[place.start for _, place in sections]]
        for title, rows in ("Means", means), ("Variances", figures):
            if len(rows):
                yield Plot(title, about, partial(_overview, rows))
        return
    shown = [(block, place) for block, place in sections if len(block) > 1][:_MOST_PLOTS]
    if len(shown) < len(sections):
        yield Plot("Every estimate against the truth", about, partial(_overview, linear))
    for block, place in shown:
        *groups, last = block.attributes
        grouped = groups and block.kind in ("prefix", "rate")
        subject = f"{last} by {' and '.join(groups)}" if grouped else " × ".join(block.attributes)
        if block.summary:
            count = len(_figures(workload, block))
            mine, figures = figures.iloc[:count], figures.iloc[count:]
            if pd.to_numeric(mine["truth"], errors="coerce").notna().any():
                title = f"{type(block.summary).__name__} of {subject}"
                yield Plot(title, about, partial(_intervals, mine))
                if len(block.attributes) > 1 or block.kind != "prefix":
                    continue
        title = f"{_TITLES.get(block.kind, block.kind.capitalize())} of {subject}"
        rows = linear.iloc[slice(*np.searchsorted(queries, [place.start, place.stop]))]
        if block.kind == "marginal" and len(block.attributes) == 2 and len(rows) == len(block):
            yield Plot(title, about, partial(_heat_maps, workload, block, rows))
        elif len(rows):
            curve = block.kind in ("prefix", "histogram")
            yield Plot(title, about, partial(_intervals if curve else _overview, rows))


def _figures(workload: Workload, block: Block) -> pd.DataFrame:
    alone = Workload(workload.domain, (block,))
    return Estimate(alone, np.ones(len(block)), 1).summaries()


def _intervals(rows: pd.DataFrame, figure: "Figure") -> None:
    figure.set_figheight(4.4)
    plots.intervals(figure.subplots(), rows)


def _overview(rows: pd.DataFrame, figure: "Figure") -> None:
    if len(rows) <= _FEW:
        _intervals(rows, figure)
    else:
        plots.scatter(figure.subplots(), rows)


def _heat_maps(workload: Workload, block: Block, rows: pd.DataFrame, figure: "Figure") -> None:
    first, second = workload.domain.select(block.attributes)
    labels = [[each.label(code) for code in range(each.size)] for each in (first, second)]
    panels = figure.subplots(1, 2, sharey=True)
    plots.heat_maps(panels, rows, *labels)
    panels[0].set_ylabel(first.name)
    for axes in panels:
        axes.set_xlabel(second.name)
