"""The best channel for each small problem, within a fixed budget of work."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ldpsim.channels.base import index_bits
from ldpsim.errors import NotApplicableError
from ldpsim.protocols.request import Request
from ldpsim.server.sampled import Part
from ldpsim.workloads import Intervals, Workload

# The routes of this package, which would only come back here.
ROUTES = ("blocks", "public")
# The slow designers take about k^1.5 + 100 steps on k values, and this many steps in all.
_BUDGET = 12_000


def inside(request: Request, parts: int) -> Request:
    """The request for one of that many parts, whose number takes some of a message's bits."""
    bits = None if request.max_bits is None else request.max_bits - index_bits(parts)
    if bits is not None and bits < 1:
        raise NotApplicableError(f"its messages need at least {index_bits(parts) + 1} bits")
    return replace(request, prior=None, max_bits=bits)


def best_parts(request: Request, workloads: Iterable[Workload]) -> dict[Workload, Part]:
    """A part for each distinct workload. Slow designers get the small ones, and never a table."""
    from ldpsim.protocols.choose import best
    from ldpsim.protocols.methods import METHODS

    slow = [name for name, method in METHODS.items() if method.slow]
    parts, left = {}, float(_BUDGET)
    for workload in sorted(dict.fromkeys(workloads), key=lambda each: each.domain.size):
        plain = is_table(workload)
        # A long attribute has designers of its own, whose work does not grow like this.
        if not plain and workload.domain.size <= 4096:
            left -= workload.domain.size**1.5 + 100
            plain = left < 0
        without = [*ROUTES, *slow] if plain else ROUTES
        parts[workload] = Part(workload, best(replace(request, workload=workload), without).decoder)
    return parts


def is_table(workload: Workload) -> bool:
    """Whether the queries are the cells of one table, where subset selection is optimal."""
    queries = workload.blocks[0].queries
    if len(workload.blocks) > 1 or not isinstance(queries, Intervals):
        return False
    if len(queries.starts) != queries.size:
        return False
    cells = np.arange(queries.size)
    return np.array_equal(queries.starts, cells) and np.array_equal(queries.stops, cells + 1)
