"""Non-interactive learners and refuters, and the distributions on which no protocol does better."""

from ldpsim.learning.kearns import Conjunction, KearnsLearner, kearns_learner
from ldpsim.learning.learners import (
    Learner,
    Refuter,
    agnostic_learner,
    agnostic_refuter,
    realizable_learner,
    realizable_refuter,
)
from ldpsim.learning.procedure import Procedure
from ldpsim.learning.results import Hypothesis, Verdict

__all__ = [
    "Conjunction",
    "Hypothesis",
    "KearnsLearner",
    "Learner",
    "Procedure",
    "Refuter",
    "Verdict",
    "agnostic_learner",
    "agnostic_refuter",
    "kearns_learner",
    "realizable_learner",
    "realizable_refuter",
]
