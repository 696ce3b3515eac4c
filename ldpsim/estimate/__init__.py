"""Answers, with their errors."""

from ldpsim.estimate.estimate import Estimate
from ldpsim.estimate.noise import Noise

__all__ = ["Estimate", "Noise"]
