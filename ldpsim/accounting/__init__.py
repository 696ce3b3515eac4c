"""Privacy arithmetic: budgets, composition and shuffling."""

from ldpsim.accounting.budget import Budget, advanced_composition, basic_composition, per_use, split
from ldpsim.accounting.shuffling import local_epsilon, shuffled_epsilon

__all__ = [
    "Budget",
    "advanced_composition",
    "basic_composition",
    "local_epsilon",
    "per_use",
    "shuffled_epsilon",
    "split",
]
