"""What to estimate in place of the losses: a matrix with a smaller norm, at the price of bias.

The clients needed grow as (norm / room)², where the room is what the bias leaves of α. A witness
of the norm at one bias bounds the norm at every other, so one solve usually settles the choice.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ldpsim import norms
from ldpsim.arrays import Bools, Floats
from ldpsim.cache import cached
from ldpsim.concepts import ConceptClass
from ldpsim.digest import digest
from ldpsim.workloads import Workload

# The shares of α that may go to bias.
_SHARES = np.arange(16) / 16
_TOLERANCE = 0.01
# The norm only predicts a design's variance, so a surrogate has to win by more than a hair.
_WORTHWHILE = 0.97
MOST_ENTRIES = 1 << 21


class _Solved(NamedTuple):
    """A surrogate and its norm, with a lower bound on the norm at each of the shares."""

    scores: Floats
    norm: float
    floors: Floats


_Solver = Callable[[Floats, float, int], _Solved]


def surrogate(concepts: ConceptClass, alpha: float, *, realizable: bool) -> Workload:
    """Scores that are never below the losses, and need the fewest clients. Often the losses."""
    tables = tuple(group.accepts for group in concepts.groups)
    if max(table.size for table in tables) > MOST_ENTRIES:
        return concepts.workload
    matrices = cached(_cheapest, tables, alpha, realizable)
    if not matrices:
        return concepts.workload
    # A row's constant is free, and this one absorbs the solver's rounding.
    pairs = zip(matrices, concepts.groups, strict=True)
    return concepts.workload_of([m - (m - g.losses).min(axis=1, keepdims=True) for m, g in pairs])


def _cheapest(tables: tuple[Bools, ...], alpha: float, realizable: bool) -> tuple[Floats, ...]:
    """A surrogate for each group, or none where the losses themselves are as good."""
    keys = list(map(digest, tables))
    signs = {key: 2.0 * table - 1 for key, table in zip(keys, tables, strict=True)}
    copies = np.array(list(Counter(keys).values()))

    def solve(solver: _Solver, step: int) -> tuple[dict[str, _Solved], float, Floats]:
        # Groups share the clients, so their squared norms add.
        solved = {key: solver(matrix, alpha, step) for key, matrix in signs.items()}
        norm = np.sqrt(copies @ [each.norm**2 for each in solved.values()])
        floors = np.sqrt(copies @ [each.floors.clip(0) ** 2 for each in solved.values()])
        return solved, norm / (1 - _SHARES[step]), floors / (1 - _SHARES)

    _, exact, floors = solve(_approximate, 0)
    to_beat, best = _WORTHWHILE * exact, None
    if realizable:
        floors = np.zeros(len(_SHARES))
    while floors[step := int(floors.argmin())] < to_beat:
        solved, cost, bounds = solve(_one_sided if realizable else _approximate, step)
        if cost < to_beat:
            to_beat, best = _WORTHWHILE * cost, solved
        floors = np.maximum(floors, bounds)
        floors[step] = np.inf
    return () if best is None else tuple(best[key].scores for key in keys)


def _approximate(signs: Floats, alpha: float, step: int) -> _Solved:
    """(1 − b·M)/2 for the M of γ₂(C, a), which leaves α − a."""
    biases = alpha * _SHARES
    found = norms.gamma2(signs, biases[step], tol=_TOLERANCE)
    products = np.vdot(found.witness, signs) - biases * abs(found.witness).sum()
    scores = np.hstack([1 - found.matrix, 1 + found.matrix]) / 2
    return _Solved(scores, found.upper / 2, _line(found.lower / 2, products, step))


def _one_sided(signs: Floats, alpha: float, step: int) -> _Solved:
    """The matrix of η(C, a) over 1 + a, which leaves α − 2a/(1 + a)."""
    biases = alpha * _SHARES / (2 - alpha * _SHARES)
    found = norms.eta(signs, biases[step], tol=_TOLERANCE)
    wrong = np.hstack([signs < 0, signs > 0])
    products = found.witness[wrong].sum() - biases * abs(found.witness[~wrong]).sum()
    scale = 1 + biases[step]
    floors = _line(found.lower, products, step) / (1 + biases)
    return _Solved(found.matrix / scale, found.upper / scale, floors)


def _line(lower: float, products: Floats, step: int) -> Floats:
    """A witness proves a norm in proportion to its least product with the box."""
    return lower * products / products[step] if lower > 0 else np.zeros(len(products))
