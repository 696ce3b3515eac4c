"""`ldpsim plan` for the `learn` and `refute` tasks."""

import bisect
from functools import cache

import numpy as np
import pandas as pd

from ldpsim import checks, learning
from ldpsim.errors import InputError, LimitError, NotApplicableError
from ldpsim.scenario.report import number
from ldpsim.scenario.task import Findings, Goal
from ldpsim.scenario.tasks.learn.labelled import LabelledTask

# The search for ε designs a protocol at each step, so it keeps to two digits.
_EPSILONS = sorted({float(f"{each:.2g}") for each in np.geomspace(0.01, 20, 256)})


def outlook(task: LabelledTask, goal: Goal, *, norms: bool = True) -> Findings:
    """Our clients beside the lower bound. What the goal leaves open comes from the scenario."""
    if goal.epsilon and goal.clients and goal.alpha:
        raise InputError("give at most two of --epsilon, --clients and --alpha")
    alpha = checks.fraction("alpha", goal.alpha or task.options.alpha)
    beta, design, rows = goal.beta or task.options.beta, cache(task.design), []
    for method in task.methods("auto", "gamma2"):
        epsilons = [goal.epsilon] if goal.epsilon else task.scenario.spec.epsilon
        if goal.clients and goal.alpha:
            clients = goal.clients
            at = bisect.bisect(
                _EPSILONS,
                False,
                key=lambda each, m=method: design(m, each, alpha).failure(alpha, clients) <= beta,
            )
            epsilons = _EPSILONS[at : at + 1]
        for epsilon in epsilons:
            decider = design(method, epsilon, alpha)
            row = {"method": method, "design": decider.protocol.method, "ε": epsilon, "α": alpha}
            row["clients"] = goal.clients or decider.clients_needed(beta)
            if goal.clients and not goal.alpha:
                row["α"] = decider.accuracy(goal.clients, beta)
            rows.append({**row, "bits": decider.protocol.bits})
    if not rows:
        raise NotApplicableError("no ε reaches that goal. Allow more clients or a larger alpha")
    table = pd.DataFrame(rows).sort_values(["ε", "clients", "α"], kind="stable")
    best = table.iloc[0]
    conclusion = [
        f"At ε = {best['ε']:g}, {best['clients']:,} clients with {best['method']} reach an "
        f"accuracy of {number(best['α'])}, with probability {100 * (1 - beta):g}%."
    ]
    try:
        aims = zip(table["ε"], table["α"], strict=True)
        bounds = [task.lower_bound(epsilon, accuracy, beta) for epsilon, accuracy in aims]
    except InputError as error:
        conclusion.append(f"There is no lower bound here: {error}.")
    else:
        table["lower bound"] = bounds
        conclusion.append(f"With fewer than {bounds[0]:,}, every non-interactive protocol fails.")
    return Findings([*([_norms(task, alpha)] if norms else []), *conclusion], table)


def _norms(task: LabelledTask, alpha: float) -> str:
    concepts = task.concepts
    subject = f"The class has {len(concepts):,} concepts ({concepts.kind})"
    try:
        found = learning.complexity(concepts, alpha)
    except LimitError:
        return f"{subject}, too many to work out its norms."
    stack = " A range runs from the hardest group to all of them." * (len(concepts.groups) > 1)
    return (
        f"{subject}: γ₂ = {found.gamma2}, γ₂ within {alpha:g} = {found.approximate_gamma2}, "
        f"η at {alpha:g} = {found.eta}, margin complexity = {found.margin_complexity}.{stack}"
    )
