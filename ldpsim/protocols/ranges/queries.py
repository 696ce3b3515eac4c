"""The queries that the methods for ranges take, and a sample of them to design by."""

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.errors import NotApplicableError
from ldpsim.protocols.request import Request
from ldpsim.workloads import Dense, Intervals, Queries

# Room for 2²⁰ values and a label for missing cells, in each of a few groups.
MOST_VALUES = 1 << 22
_MOST_WRITTEN_VALUES = 2048
_MOST_WRITTEN_ENTRIES = 1 << 22
_SAMPLED_RANGES = 1024
_SAMPLED_ENTRIES = 1 << 15


def line_queries(request: Request) -> Queries:
    """Ranges on very many values, or any queries on a few."""
    queries = request.flat(MOST_VALUES)
    count, size = queries.shape
    few = size <= _MOST_WRITTEN_VALUES and count * size <= _MOST_WRITTEN_ENTRIES
    if not (few or isinstance(queries, Intervals)):
        raise NotApplicableError(
            f"it takes ranges, or up to {_MOST_WRITTEN_ENTRIES:,} entries of other queries on up "
            f"to {_MOST_WRITTEN_VALUES:,} values"
        )
    return queries


def typical(request: Request, queries: Queries) -> tuple[Intervals | Dense, Floats]:
    """A few queries that stand for all, always the same ones, with how much each matters."""
    count, size = queries.shape
    most = _SAMPLED_RANGES if isinstance(queries, Intervals) else _SAMPLED_ENTRIES // size
    importance, which = request.workload.weights**2, np.arange(count)
    if count > most:
        # Half go by weight and half evenly, so that neither a few heavy ones nor many light ones
        # are overlooked. Multiples of the golden ratio fall in step with no tree.
        chances = (importance / importance.sum() + 1 / count) / 2
        which = np.searchsorted(np.cumsum(chances), np.arange(most) * 0.6180339887498949 % 1)
        if request.objective == "total":
            importance = importance / chances
    if isinstance(queries, Intervals):
        return Intervals(queries.starts[which], queries.stops[which], size), importance[which]
    return Dense(queries.rows(which)), importance[which]
