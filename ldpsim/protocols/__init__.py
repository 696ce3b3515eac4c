"""Designers, which pair a randomizer with an aggregator."""

from ldpsim.protocols.choose import design
from ldpsim.protocols.planning import plan
from ldpsim.protocols.protocol import Protocol

__all__ = ["Protocol", "design", "plan"]
