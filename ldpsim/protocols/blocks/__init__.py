"""Stacks of small workloads on a few attributes each, whose product is never built."""

from ldpsim.protocols.blocks.grouping import public
from ldpsim.protocols.blocks.plans import blocks, using
from ldpsim.protocols.request import Method

__all__ = ["METHODS", "blocks", "using"]

METHODS = {"blocks": Method(blocks), "public": Method(public)}
