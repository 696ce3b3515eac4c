"""Answers, with their errors."""

from ldpsim.estimate.estimate import Estimate
from ldpsim.estimate.noise import Noise
from ldpsim.estimate.pooling import pool

__all__ = ["Estimate", "Noise", "pool"]
