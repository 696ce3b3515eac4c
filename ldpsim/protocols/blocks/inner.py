"""The best channel for each small problem, within a fixed budget of work."""

from collections.abc import Iterable
from dataclasses import replace

from ldpsim.channels.base import index_bits
from ldpsim.errors import NotApplicableError
from ldpsim.protocols.request import Request
from ldpsim.server.blocks.sampled import Part
from ldpsim.server.blocks.sources import even_moments
from ldpsim.server.support import SupportDecoder
from ldpsim.workloads import Workload, histogram
from ldpsim.workloads.products import is_table

# The routes of this package, which would only come back here.
ROUTES = ("blocks", "public")
# Not projective geometry, which treats single cells alike but not their pairs.
_EVEN = ("grr", "sue", "oue", "the", "hadamard", "blh", "olh", "subset")
# The slow designers take about k^1.5 + 100 steps on k values, and these many in all and on one.
_BUDGET, _DEAREST = 12_000, 16_500
# A short search gets most of the gain, so all are cut to as little as this before one is left out.
_LEAST_EFFORT = 0.25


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

    distinct = sorted(dict.fromkeys(workloads), key=lambda each: each.domain.size)
    searched, spent = set(), 0.0
    for workload in distinct:
        size = workload.domain.size
        # A long attribute has designers of its own, whose work does not grow like this.
        cost = size**1.5 + 100 if size <= 4096 else 0
        table = all(is_table(block.queries) for block in workload.blocks)
        if not table and cost <= _DEAREST and (spent + cost) * _LEAST_EFFORT <= _BUDGET:
            searched.add(workload)
            spent += cost
    request = replace(request, effort=request.effort * _BUDGET / max(spent, _BUDGET))
    slow, parts = [name for name, method in METHODS.items() if method.slow], {}
    for workload in distinct:
        without = ROUTES if workload in searched else [*ROUTES, *slow]
        parts[workload] = Part(workload, best(replace(request, workload=workload), without).decoder)
    return parts


def even_decoder(request: Request, size: int) -> SupportDecoder:
    """The best decoder for a table of `size` cells, of those that treat all cells alike."""
    from ldpsim.protocols.choose import applicable

    def cost(decoder: SupportDecoder) -> tuple[float, int]:
        # A client's own cell has all of the second moment's part that depends on the value.
        blind, own = even_moments(decoder)
        moment = blind + own * (size - 1 if request.objective == "max" else 1)
        return float(f"{moment:.9e}"), decoder.channel.bits

    protocols = applicable(replace(request, workload=histogram(size)), _EVEN)
    found = [each.decoder for each in protocols if isinstance(each.decoder, SupportDecoder)]
    if not found:
        raise NotApplicableError(f"a table of {size:,} cells does not fit in its messages")
    return min(found, key=cost)
