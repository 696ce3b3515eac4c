"""Running a protocol on a simulated population."""

from ldpsim.simulation.collect import collect, simulate

__all__ = ["collect", "simulate"]
