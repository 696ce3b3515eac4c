"""The part of a report that shows where Kearns's learner overtakes the γ₂ mechanism."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from ldpsim.learning import conjunction_forecast
from ldpsim.scenario import plots
from ldpsim.scenario.report import number
from ldpsim.scenario.task import Findings, Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def with_forecast(
    findings: Findings, most: int, epsilon: float, alpha: float, beta: float
) -> Findings:
    """The findings, with the clients that conjunctions of up to `most` bits need."""
    table = conjunction_forecast(most, epsilon, alpha, beta)
    behind = table.loc[table["kearns"] >= table["gamma2"], "bits"]
    overtakes = int(behind.max()) + 1 if len(behind) else 2
    last, aim = table.iloc[-1], f"ε = {epsilon:g} and α = {alpha:g}"
    lead = f"from {overtakes} bits on" if overtakes <= most else f"only past {most} bits"
    sentence = (
        f"At {aim}, Kearns's learner needs fewer clients than the γ₂ mechanism {lead}. "
        f"For {most} bits it needs about {_rough(last['kearns'])}, "
        f"against {_rough(last['gamma2'])}."
    )
    caption = f"With {aim}. Kearns's learner counts on some conjunction having no loss."
    plot = Plot("Predicted clients for conjunctions", caption, partial(_draw, table, overtakes))
    return replace(
        findings, conclusion=[*findings.conclusion, sentence], plots=[plot, *findings.plots]
    )


def _rough(clients: float) -> str:
    return number(float(f"{clients:.2g}"))


def _draw(table: pd.DataFrame, overtakes: int, figure: "Figure") -> None:
    axes, (blue, red) = figure.subplots(), plots.COLOURS[:2]
    axes.plot(table["bits"], table["kearns"], color=blue, label="Kearns: polynomial")
    axes.plot(table["bits"], table["gamma2"], color=red, label="γ₂, agnostic: exponential")
    if overtakes <= table["bits"].max():
        label = f"Kearns overtakes: {overtakes} bits"
        axes.axvline(overtakes, color="black", linestyle=":", label=label)
    plots.log_scale(axes, "y")
    axes.set(xlabel="bits", ylabel="clients")
    plots.legend(axes)
