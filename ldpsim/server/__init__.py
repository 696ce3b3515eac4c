"""The server's half: messages in, estimate out. Nothing here imports the client."""

from importlib import import_module
from pkgutil import iter_modules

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

# Each kind of channel has a module here, which registers its statistics when it is imported.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
