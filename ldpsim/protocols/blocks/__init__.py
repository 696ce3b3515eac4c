"""Stacks of small workloads on a few attributes each, whose product is never built."""

from ldpsim.protocols.blocks.grouping import public
from ldpsim.protocols.blocks.plans import blocks, using

__all__ = ["blocks", "public", "using"]
