"""The least risk that any unbiased protocol can have on a workload."""

from functools import lru_cache

from ldpsim.errors import LimitError, NotApplicableError
from ldpsim.protocols.bounds import lower_bound
from ldpsim.protocols.request import Request
from ldpsim.workloads import Workload

_MOST_VALUES = 2048


@lru_cache(maxsize=16)
def workload_bound(workload: Workload, epsilon: float, objective: str) -> float:
    """The best bound at hand. Every method for one workload shares it."""
    try:
        return lower_bound(Request(workload, epsilon).matrix(_MOST_VALUES), epsilon, objective)
    except (LimitError, NotApplicableError):
        return 0.0
