"""What the results of an `estimate` task show, in words, a table and plots."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ldpsim.errors import InputError
from ldpsim.scenario.task import Findings, Results, rows_like
from ldpsim.scenario.tasks.estimate.answers import answer_plots
from ldpsim.scenario.tasks.estimate.comparisons import comparison_plots, describe
from ldpsim.scenario.tasks.estimate.options import EstimateOptions
from ldpsim.scenario.tasks.estimate.verdict import about_questions, caveats, verdict
from ldpsim.workloads import Workload

_MOST_ROWS = 16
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
    means["best"] = np.where(best & (means["trust"] != "local, claimed"), "best", "")
    if means[metric].isna().all():
        raise InputError("every client dropped out of every trial")
    shown = _typical(means[means[metric].notna()], setting)
    rivals = rows_like(means, shown, setting)
    ranked = rivals.sort_values(metric, kind="stable")
    leaders = ranked[ranked["trust"] == "local"]
    lead = (ranked if leaders.empty else leaders).iloc[0]

    details = _details(means.sort_values([*setting, metric], kind="stable"))
    keys = ["method", *setting]
    estimates = rows_like(results.estimates, lead, keys)
    about = f"{lead['method']} at {describe(lead, setting)}, in the first trial."
    return Findings(
        [
            *verdict(means, ranked, lead, metric),
            *caveats(means, lead, options),
            *about_questions(workload),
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
