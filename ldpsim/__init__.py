"""Design, simulate and run local differential privacy protocols.

>>> import ldpsim
>>> protocol = ldpsim.design(ldpsim.workloads.prefix(4), epsilon=4.0)
>>> transcript = protocol.randomizer.randomize([0, 1, 2, 3] * 10_000, rng=1)
>>> protocol.aggregator.estimate(transcript).values.round(2)
array([0.25, 0.5 , 0.75, 1.  ])
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `--help` starts at once and a client loads no server code.
_HOMES = {
    "Bins": "domain",
    "Categories": "domain",
    "Domain": "domain",
    "Integers": "domain",
    "Number": "domain",
    "Text": "domain",
    "ClusterError": "errors",
    "DomainError": "errors",
    "FormatError": "errors",
    "InputError": "errors",
    "LdpsimError": "errors",
    "LimitError": "errors",
    "NotApplicableError": "errors",
    "PrivacyError": "errors",
    "StorageError": "errors",
    "Aggregator": "server",
    "Estimate": "estimate",
    "Population": "populations",
    "Protocol": "protocols",
    "Randomizer": "client",
    "Tally": "transcript",
    "Transcript": "transcript",
    "Workload": "workloads",
    "aggregate": "deploy.collector",
    "design": "protocols",
    "from_channel": "protocols",
    "heavy_hitters": "protocols.strings.heavy",
    "load": "deploy.saving",
    "load_randomizer": "deploy.device",
    "plan": "protocols",
    "register_method": "protocols",
    "run_scenario": "scenario",
    "randomize_table": "deploy.device",
    "save": "deploy.saving",
    "simulate": "simulation",
}
_PARTS = (
    "accounting",
    "adaptive",
    "audit",
    "central",
    "concepts",
    "inference",
    "learning",
    "norms",
    "populations",
    "simulation",
    "tables",
    "workloads",
)

__all__ = [*_HOMES, *_PARTS]


def __getattr__(name: str) -> Any:
    if name in _PARTS:
        return import_module(f"ldpsim.{name}")
    if name in _HOMES:
        return getattr(import_module(f"ldpsim.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'ldpsim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
