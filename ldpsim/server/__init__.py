"""The server's half: messages in, estimate out. Nothing here imports the client."""

# Each of these registers how some channel's messages are counted.
import ldpsim.server.blocks.groups
import ldpsim.server.hashing
import ldpsim.server.projective
import ldpsim.server.ranges.waves
import ldpsim.server.walsh  # noqa: F401
from ldpsim.server.aggregator import Aggregator
from ldpsim.server.cap import CapDecoder
from ldpsim.server.decoder import Decoder, FlatDecoder
from ldpsim.server.sums import statistics
from ldpsim.server.support import SupportDecoder
from ldpsim.server.table import TableDecoder

__all__ = [
    "Aggregator",
    "CapDecoder",
    "Decoder",
    "FlatDecoder",
    "SupportDecoder",
    "TableDecoder",
    "statistics",
]
