"""Answers, with their errors."""

from ldpsim.estimate import moments  # noqa: F401  (it registers its summary)
from ldpsim.estimate.estimate import Estimate
from ldpsim.estimate.noise import Noise
from ldpsim.estimate.pooling import pool

__all__ = ["Estimate", "Noise", "pool"]
