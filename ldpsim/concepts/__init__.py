"""Concept classes: sets of rules that each give a point the label +1 or −1."""

from ldpsim.concepts.boolean import conjunctions, decision_lists, disjunctions, parities
from ldpsim.concepts.concept_class import ConceptClass, Group, from_matrix
from ldpsim.concepts.examples import Examples
from ldpsim.concepts.geometric import halfspaces, intervals, points, rectangles, thresholds
from ldpsim.concepts.graphs import descendants, neighbourhoods
from ldpsim.concepts.tabular import rules, stumps

__all__ = [
    "ConceptClass",
    "Examples",
    "Group",
    "conjunctions",
    "decision_lists",
    "descendants",
    "disjunctions",
    "from_matrix",
    "halfspaces",
    "intervals",
    "neighbourhoods",
    "parities",
    "points",
    "rectangles",
    "rules",
    "stumps",
    "thresholds",
]
