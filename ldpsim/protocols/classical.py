"""The published frequency oracles. Each answers any workload through its histogram."""

import math

import numpy as np

from ldpsim.accounting.epsilon import truth_weight
from ldpsim.channels import BitVector, Subset, Table
from ldpsim.protocols.request import Method, Request
from ldpsim.randomness import TOTAL
from ldpsim.server import Decoder, SupportDecoder, TableDecoder

MOST_VALUES = 1 << 22


def grr(request: Request) -> Decoder:
    """Generalized randomized response: the value, or else a uniformly random other one."""
    return _subsets(request, 1)


def subset(request: Request) -> Decoder:
    """Subset selection, with about one in e^ε + 1 of the values."""
    size = request.flat(MOST_VALUES).shape[1]
    return _subsets(request, max(1, round(size / (math.exp(request.epsilon) + 1))))


def oue(request: Request) -> Decoder:
    """Optimised unary encoding: the value's own bit is a fair coin."""
    queries = request.flat(MOST_VALUES)
    channel = BitVector(queries.shape[1], TOTAL // 2, TOTAL - truth_weight(request.epsilon))
    return SupportDecoder(channel, queries)


def _subsets(request: Request, members: int) -> Decoder:
    queries = request.flat(MOST_VALUES)
    if queries.shape[1] == 1:
        return TableDecoder(Table(np.array([[TOTAL]])), queries, np.ones(1))
    return SupportDecoder(Subset.at(queries.shape[1], members, request.epsilon), queries)


METHODS = {"grr": Method(grr), "oue": Method(oue), "subset": Method(subset)}
