"""The public parameters that client and server both hold, with their exact ε."""

from ldpsim.channels.base import Channel, Support, SupportChannel
from ldpsim.channels.bit_vector import BitVector
from ldpsim.channels.cap import GaussianCap
from ldpsim.channels.choice import Cells, Choice, View
from ldpsim.channels.subset import Subset
from ldpsim.channels.table import Table

__all__ = [
    "BitVector",
    "Cells",
    "Channel",
    "Choice",
    "GaussianCap",
    "Subset",
    "Support",
    "SupportChannel",
    "Table",
    "View",
]
