"""The client's half: value in, message out. Nothing here imports the server or a designer."""

from importlib import import_module
from pkgutil import iter_modules

from ldpsim.client.randomizer import Randomizer, sample

__all__ = ["Randomizer", "sample"]

# Each kind of channel has a module here, which registers its sampler when it is imported.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
