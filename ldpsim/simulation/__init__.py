"""Running a protocol on a simulated population."""

from ldpsim.simulation.collection import Mode, collect, route, simulate
from ldpsim.simulation.extremes import worst_case
from ldpsim.simulation.faults import Faults

__all__ = ["Faults", "Mode", "collect", "route", "simulate", "worst_case"]
