"""Factorization norms, each with the factors and the witness that certify its value."""

from ldpsim.norms.definitions import (
    eta,
    gamma2,
    gamma2_dual,
    margin_complexity,
    weighted_factorization,
)
from ldpsim.norms.inputs import SOLVERS
from ldpsim.norms.result import NormResult

__all__ = [
    "SOLVERS",
    "NormResult",
    "eta",
    "gamma2",
    "gamma2_dual",
    "margin_complexity",
    "weighted_factorization",
]
