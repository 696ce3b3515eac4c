"""The table of local methods."""

from ldpsim.protocols import blocks, classical, designed, factorization, numbers, ranges, strings
from ldpsim.protocols.request import Method

METHODS: dict[str, Method] = {
    **classical.METHODS,
    **ranges.METHODS,
    **numbers.METHODS,
    **strings.METHODS,
    **blocks.METHODS,
    "gamma2": Method(factorization.gamma2, slow=True),
    "textbook": Method(factorization.textbook, slow=True),
    "channel": Method(designed.channel, slow=True),
}
