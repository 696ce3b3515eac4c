"""Oracles whose answers stay valid when each query is chosen after the answers before it."""

from ldpsim.adaptive.fresh import Local, SampleSplitting
from ldpsim.adaptive.guarantees import Guarantee, guarantee
from ldpsim.adaptive.guessing import MultiplicativeWeights, Thresholdout, ThresholdValidation
from ldpsim.adaptive.oracle import Empirical, NoiseAddition, Oracle
from ldpsim.adaptive.thresholds import learn_threshold, threshold_queries

__all__ = [
    "Empirical",
    "Guarantee",
    "Local",
    "MultiplicativeWeights",
    "NoiseAddition",
    "Oracle",
    "SampleSplitting",
    "ThresholdValidation",
    "Thresholdout",
    "guarantee",
    "learn_threshold",
    "threshold_queries",
]
