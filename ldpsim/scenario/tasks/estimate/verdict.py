"""What an `estimate` task shows, in plain sentences."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ldpsim.accounting.epsilon import LARGEST_SAMPLED
from ldpsim.scenario.plots import axis_name
from ldpsim.scenario.report import number
from ldpsim.scenario.tasks.estimate.comparisons import describe
from ldpsim.scenario.tasks.estimate.options import EstimateOptions
from ldpsim.simulation.collection import SCALED_FROM
from ldpsim.workloads import Workload

_TRUST = {
    "shuffled": "With a trusted shuffler",
    "central": "With a trusted curator",
    "local, claimed": "With an ε that is only claimed",
}
_ROUTES = {
    "normal approximation": "tallies were drawn as normal, with the exact mean and covariance",
    "scaled": f"the error of {SCALED_FROM:,} simulated clients was scaled by the root of the count",
}


def verdict(
    means: pd.DataFrame, ranked: pd.DataFrame, lead: "pd.Series[Any]", metric: str
) -> Iterator[str]:
    """Who wins. `ranked` are the rows of one setting, and `lead` the best of those that compete."""
    where = describe(lead, [key for key in ("epsilon", "clients", "dishonest") if key in means])
    name = f"auto (which chose {lead['design']})" if lead["method"] == "auto" else lead["method"]
    error = f"{axis_name(metric)} is {number(lead[metric])}, on average over the trials"
    peers = ranked[ranked["trust"] == lead["trust"]].iloc[1:]
    first = f"At {where}, the most accurate {lead['trust']} method is {name}. Its {error}."
    sentences = [f"With {name} at {where}, the {error}." if peers.empty else first]
    if not peers.empty:
        sentences.append(f"The others: {_scores(peers, metric)}.")
    for trust, rows in ranked[ranked["trust"] != lead["trust"]].groupby("trust", sort=False):
        sentences.append(f"{_TRUST[str(trust)]}: {_scores(rows, metric)}.")
        if trust != "local, claimed" and lead[metric] > 2 * rows[metric].iloc[0] > 0:
            gain = number(lead[metric] / rows[metric].iloc[0])
            sentences[0] += f" {_TRUST[str(trust)]}, it is {gain} times smaller."
    yield from sentences
    for method, rows in means[~means["method"].isin(ranked["method"])].groupby("method"):
        row = rows.sort_values("clients").iloc[-1]
        own = describe(row, ["epsilon", "clients"])
        yield f"{method} runs at its own ε. At {own}, it has {number(row[metric])}."
    wins = means[(means["best"] == "best") & (means["trust"] == lead["trust"])]["method"]
    if len(wins) > 1:
        counts = (f"{method} wins {count}" for method, count in wins.value_counts().items())
        yield f"Of the {len(wins)} settings, {', '.join(counts)}."


def _scores(rows: pd.DataFrame, metric: str) -> str:
    return ", ".join(f"{row['method']} {number(row[metric])}" for _, row in rows.iterrows())


def caveats(means: pd.DataFrame, lead: "pd.Series[Any]", options: EstimateOptions) -> Iterator[str]:
    """How near the lead is to the limit, and what to keep in mind."""
    if math.isfinite(lead.get("overhead", math.nan)) and not options.cohorts:
        yield f"{lead['method']} {limit_in_words(lead['overhead'], lead['epsilon'])}."
    if math.isfinite(lead.get("coverage", math.nan)):
        yield f"Its 95% intervals held the truth {lead['coverage']:.1%} of the time."
    if options.faults and not lead["worst_bias"]:
        yield "These faults add noise, but no bias."
    elif options.faults:
        error = f" ± {number(2 * lead['bias_error'])}" if lead["bias_error"] > 0 else ""
        yield (
            f"The faults shift its answer to “{lead['target']}” by {number(lead['bias'])}{error}. "
            f"On any data, they could shift it by at most {number(lead['worst_bias'])}."
        )
    if options.cohorts:
        yield "Each ε shown is the largest of any cohort."
    if (means["trust"] == "local, claimed").any():
        yield "Too little noise looks like accuracy: check a claimed ε with audit.audit_callable."
    for route, how in _ROUTES.items():
        if "simulation" in means and len(rough := means[means["simulation"] == route]):
            methods, least = ", ".join(rough["method"].unique()), rough["clients"].min()
            yield f"For {methods}, from {least:,} clients on, {how}. designs.csv says where."


def about_questions(workload: Workload) -> Iterator[str]:
    """What the errors are errors of, and what ε does not protect."""
    grouped = any(block.summary and len(block.attributes) > 1 for block in workload.blocks)
    if grouped:
        yield (
            "These errors are in shares of all the clients. Within a group, the error of a rate or "
            "of a quantile's rank is about that divided by the group's share."
        )
    if names := [attribute.name for attribute in workload.domain if attribute.public]:
        yield f"Clients may send {' and '.join(names)} in the clear. ε protects only the rest."


def limit_in_words(overhead: float, epsilon: float) -> str:
    """How near a protocol is to the lower bound, rounded up.

    >>> limit_in_words(1.094, epsilon=1)
    'needs at most 1.1× the clients that any unbiased protocol needs'
    """
    if epsilon > LARGEST_SAMPLED:
        return f"is sampled at ε = {LARGEST_SAMPLED:g}, where its noise is already negligible"
    return f"needs at most {rounded_up(overhead):g}× the clients that any unbiased protocol needs"


def rounded_up(overhead: Any) -> Any:
    """An upper bound, to two decimals."""
    return np.ceil(100 * overhead - 1e-6) / 100
