"""Designers, which pair a randomizer with an aggregator."""

from ldpsim.protocols.choose import design
from ldpsim.protocols.own import from_channel, register_method
from ldpsim.protocols.planning import plan
from ldpsim.protocols.protocol import Protocol

__all__ = ["Protocol", "design", "from_channel", "plan", "register_method"]
