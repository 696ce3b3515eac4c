"""What the results of an `estimate` task show, in words, a table and plots."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ldpsim.accounting.epsilon import LARGEST_SAMPLED
from ldpsim.errors import InputError
from ldpsim.scenario import plots
from ldpsim.scenario.report import number
from ldpsim.scenario.task import Findings, Results
from ldpsim.scenario.tasks.estimate.answers import answer_plots
from ldpsim.scenario.tasks.estimate.comparisons import comparison_plots, describe
from ldpsim.scenario.tasks.estimate.options import EstimateOptions
from ldpsim.simulation.collection import SCALED_FROM
from ldpsim.workloads import Workload

_MOST_ROWS = 16
_TRUST = {
    "shuffled": "With a trusted shuffler",
    "central": "With a trusted curator",
    "local, claimed": "With an ε that is only claimed",
}
_ROUTES = {
    "normal approximation": "tallies were drawn as normal, with the exact mean and covariance",
    "scaled": f"the error of {SCALED_FROM:,} simulated clients was scaled by the root of the count",
}
_HEADINGS = {
    "method": "method",
    "trust": "trust",
    "epsilon": "ε",
    "delta": "δ",
    "local_epsilon": "local ε",
    "clients": "clients",
    "dishonest": "dishonest",
    "max_error": "largest error",
    "rmse": "RMSE",
    "predicted_rmse": "predicted",
    "coverage": "coverage",
    "bias": "bias",
    "worst_bias": "worst bias",
    "seconds": "seconds",
    "bits": "bits",
    "best": "",
}


def findings(results: Results, workload: Workload, options: EstimateOptions) -> Findings:
    """The methods are ranked by the error that the objective stands for."""
    metric = "max_error" if options.objective == "max" else "rmse"
    means = _means(results)
    setting = [key for key in ("epsilon", "clients", "dishonest") if key in means]
    contests = means.groupby([*setting, "trust"])[metric]
    best = (contests.rank(method="first") == 1) & (contests.transform("size") > 1)
    means["best"] = np.where(best, "best", "")
    if means[metric].isna().all():
        raise InputError("every client dropped out of every trial")
    shown = _typical(means[means[metric].notna()], setting)
    ranked = means[(means[setting] == shown[setting]).all(axis=1)].sort_values(
        metric, kind="stable"
    )
    leaders = ranked[ranked["trust"] == "local"]
    lead = (ranked if leaders.empty else leaders).iloc[0]

    details = _details(means.sort_values([*setting, metric], kind="stable"))
    keys = ["method", *setting]
    estimates = results.estimates[(results.estimates[keys] == lead[keys]).all(axis=1)]
    about = f"{lead['method']} at {describe(lead, setting)}, in the first trial."
    return Findings(
        [
            *_verdict(means, ranked, lead, metric),
            *_caveats(means, lead, options),
            *in_the_clear(workload),
        ],
        details if len(means) <= _MOST_ROWS else _overview(means, setting, metric, lead["trust"]),
        [
            *answer_plots(workload, estimates, about),
            *comparison_plots(means, lead, setting, metric),
        ],
        details,
    )


def _means(results: Results) -> pd.DataFrame:
    """RMSE is averaged in squares, as its prediction is."""
    rows = results.results
    squared = rows["value"].mask(rows["metric"] == "rmse", rows["value"] ** 2)
    means = replace(results, results=rows.assign(value=squared)).means()
    keys = results.settings
    biases = rows[rows["metric"] == "bias"].groupby(keys)["value"].sem().rename("bias_error")
    return means.assign(rmse=np.sqrt(means["rmse"])).join(biases, on=keys)


def _details(means: pd.DataFrame) -> pd.DataFrame:
    if "design" in means:
        chose = means["method"].isin(["auto", "shuffled"])
        means["method"] = means["method"].mask(chose, means["method"] + " → " + means["design"])
    return means[[key for key in _HEADINGS if key in means]].rename(columns=_HEADINGS)


def _overview(means: pd.DataFrame, setting: list[str], metric: str, trust: str) -> pd.DataFrame:
    """A row for each setting and a column for each method."""
    table = means.pivot(index=setting, columns="method", values=metric)
    table = table.reindex(columns=means["method"].unique())
    winners = means[(means["best"] == "best") & (means["trust"] == trust)]
    if not winners.empty:
        table[f"least {_HEADINGS[metric]}"] = winners.set_index(setting)["method"]
    return table.rename_axis(index={"epsilon": "ε"}).reset_index(allow_duplicates=True)


def _typical(means: pd.DataFrame, setting: list[str]) -> "pd.Series[Any]":
    """Of the settings that most methods share, that with ε nearest 1 and the most clients."""
    rivals = means.groupby(setting)["method"].transform("size")
    order = means.assign(rivals=-rivals, away=np.log(means["epsilon"]).abs())
    keys = ["rivals", "away", *setting[1:]]
    return order.sort_values(keys, ascending=[True, True] + [False] * (len(keys) - 2)).iloc[0]


def _verdict(
    means: pd.DataFrame, ranked: pd.DataFrame, lead: "pd.Series[Any]", metric: str
) -> Iterator[str]:
    peers = ranked[ranked["trust"] == lead["trust"]].iloc[1:]
    error = f"its {plots.axis_name(metric)} is {number(lead[metric])}, on average over the trials"
    where = describe(lead, [key for key in ("epsilon", "clients", "dishonest") if key in means])
    name = lead["method"]
    if name == "auto":
        name = f"auto (which chose {lead['design']})"
    if peers.empty:
        yield f"With {name} at {where}, {error}."
    else:
        yield f"The most accurate {lead['trust']} method is {name}. At {where}, {error}."
        others = (f"{row.method} {number(getattr(row, metric))}" for row in peers.itertuples())
        winners = means[(means["best"] == "best") & (means["trust"] == lead["trust"])]
        wins = winners["method"]
        yield f"The others: {', '.join(others)}."
        if len(wins) > 1:
            swept = [key for key in ("epsilon", "clients") if winners[key].nunique() > 1]
            for _, row in winners[wins != lead["method"]].head(5 if swept else 0).iterrows():
                yield f"At {describe(row, swept)}, {row['method']} is the best."
            won = (wins == lead["method"]).sum()
            yield f"{lead['method']} is the best in {won} of {len(wins)} settings."
    for trust, rows in ranked[ranked["trust"] != lead["trust"]].groupby("trust", sort=False):
        row = rows.iloc[0]
        yield f"{_TRUST[str(trust)]}, {row['method']} reaches {number(row[metric])}."


def _caveats(
    means: pd.DataFrame, lead: "pd.Series[Any]", options: EstimateOptions
) -> Iterator[str]:
    if math.isfinite(lead.get("overhead", math.nan)) and not options.cohorts:
        yield f"{lead['method']} {limit_in_words(lead['overhead'], lead['epsilon'])}."
    if math.isfinite(lead.get("coverage", math.nan)):
        yield f"Its 95% intervals held the truth {lead['coverage']:.1%} of the time."
    if options.faults:
        error = f" ± {number(2 * lead['bias_error'])}" if lead["bias_error"] > 0 else ""
        yield (
            f"The faults shift its answer to “{lead['target']}” by {number(lead['bias'])}{error}. "
            f"On any data, they could shift it by at most {number(lead['worst_bias'])}."
        )
    if options.cohorts:
        yield "Each ε shown is the largest of any cohort."
    for route, how in _ROUTES.items():
        if "simulation" in means and len(rough := means[means["simulation"] == route]):
            methods, least = ", ".join(rough["method"].unique()), rough["clients"].min()
            yield f"For {methods}, from {least:,} clients on, {how}. designs.csv says where."


def in_the_clear(workload: Workload) -> Iterator[str]:
    """A sentence on the public attributes, if there are any."""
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
