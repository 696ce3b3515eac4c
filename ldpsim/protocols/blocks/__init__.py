"""Stacks of small workloads on a few attributes each, whose product is never built."""

from dataclasses import replace

from ldpsim.errors import NotApplicableError
from ldpsim.protocols.blocks.inner import best_parts, inside
from ldpsim.protocols.blocks.problems import problems
from ldpsim.protocols.blocks.sampling import sampled
from ldpsim.protocols.request import Method, Request
from ldpsim.server import Decoder
from ldpsim.server.sampled import Part

__all__ = ["METHODS", "blocks", "using"]


def blocks(request: Request) -> Decoder:
    """Each client picks one part of the stack, and sends it through that part's best channel."""
    workload = request.workload
    found = problems(workload)
    if len(found) == 1 and found[0].names == workload.domain.names:
        raise NotApplicableError("every question is about all of the attributes")
    parts = best_parts(inside(request, len(found)), [problem.workload for problem in found])
    return sampled(request, found, parts)


def using(request: Request, method: str) -> Decoder:
    """The stack with one named method inside each part, and nothing combined."""
    from ldpsim.protocols.choose import build

    found = problems(request.workload)
    inner = inside(request, len(found))
    parts = {
        workload: Part(workload, build(replace(inner, workload=workload), method).decoder)
        for workload in dict.fromkeys(problem.workload for problem in found)
    }
    return sampled(request, found, parts)


METHODS = {"blocks": Method(blocks)}
