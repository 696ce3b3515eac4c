"""The factorization mechanism: write W = RA, add noise to Ah, and multiply by R."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ldpsim import norms
from ldpsim.arrays import Floats
from ldpsim.cache import cached
from ldpsim.central.direct import direct
from ldpsim.central.linear import Linear
from ldpsim.central.marginals.fourier import fourier
from ldpsim.central.mechanism import Request, risk
from ldpsim.central.pairs import MAX_PAIRED_BINS, optimal_factors
from ldpsim.central.ranges.modules import FixedQueries
from ldpsim.central.ranges.tree import best_tree
from ldpsim.central.strategy import Matrix, Measured, Strategy
from ldpsim.central.target import Target
from ldpsim.errors import LimitError, NotApplicableError
from ldpsim.workloads import Intervals

# The largest matrix, in entries and in rows, that is given to the norms' solver.
_MOST_ENTRIES = 1 << 23
_MOST_ROWS = 1024


def factorization(request: Request) -> Linear:
    """The factorization with the least risk, of all that fit the workload's size.

    With δ and at most 2,048 values, it is the optimal one. It is never worse than noise on each
    answer.
    """
    weights = request.workload.weights
    return min(
        _candidates(request),
        key=lambda each: each.noise(1).variance * risk(each.gains, weights, request.objective),
    )


def _candidates(request: Request) -> Iterator[Linear]:
    yield direct(request)
    least, most = request.workload.limits
    if (least == most).all():
        return
    domain = request.workload.domain
    if request.delta and len(domain) > 1:
        with suppress(LimitError, NotApplicableError):
            yield fourier(request)
            # Writing a large product out would take long, and gain little on that.
            if domain.size > MAX_PAIRED_BINS:
                return
    with suppress(LimitError, NotApplicableError):
        yield Measured.of(request, _strategy(Target.of(request)))


def _strategy(target: Target) -> Strategy:
    if target.norm == 1:
        return FixedQueries().strategy(target)
    if target.size <= MAX_PAIRED_BINS:
        matrix, decoder, _ = cached(optimal_factors, target)
    elif len(target.weights) <= min(_MOST_ROWS, _MOST_ENTRIES // target.size):
        matrix, decoder = cached(_by_norm, target)
    elif isinstance(target.queries, Intervals):
        return best_tree(target, tuned=True)
    else:
        raise NotApplicableError("the matrix is too large to factorize")
    return Matrix(matrix, decoder)


def _by_norm(target: Target) -> tuple[Floats, Floats]:
    """With too many pairs to weigh, the least radius stands in for the least diameter."""
    weighted = target.queries.rows() * target.weights[:, None]
    solve = norms.gamma2 if target.objective == "max" else norms.weighted_factorization
    right = solve(weighted, shift=True).right
    return right, np.linalg.pinv(right - right.mean(axis=1, keepdims=True), rcond=1e-13)
