"""Finite channels, optimised for a workload."""

from ldpsim.protocols.staircase.design import VERSION, Staircase, design_staircase

__all__ = ["VERSION", "Staircase", "design_staircase"]
