"""The table of local methods."""

from collections.abc import Callable
from dataclasses import dataclass

from ldpsim.protocols import blocks, classical, designed, factorization, numbers, ranges, strings
from ldpsim.protocols.classical import by_votes
from ldpsim.protocols.request import Request
from ldpsim.server import Decoder


@dataclass(frozen=True)
class Method:
    """A designer, and when `auto` tries it.

    The `structured` ones come first, since they never write out a product of attributes. The
    `slow` ones come last, and only while there is something to gain. A `floor` is a quick
    estimate of the risk, on the low side: one that an earlier method beats saves the design.
    """

    design: Callable[[Request], Decoder]
    structured: bool = False
    slow: bool = False
    automatic: bool = True
    floor: Callable[[Request], float] | None = None


METHODS: dict[str, Method] = {
    "grr": Method(by_votes(classical.grr)),
    "sue": Method(by_votes(classical.sue)),
    "oue": Method(by_votes(classical.oue)),
    "the": Method(by_votes(classical.the)),
    "hadamard": Method(by_votes(classical.hadamard)),
    "blh": Method(by_votes(classical.blh, classical.MOST_HASHED_VALUES)),
    "olh": Method(by_votes(classical.olh, classical.MOST_HASHED_VALUES)),
    "subset": Method(by_votes(classical.subset)),
    "hierarchical": Method(ranges.hierarchical),
    "haar": Method(ranges.haar),
    "fourier": Method(ranges.fourier),
    "projective": Method(by_votes(classical.projective), floor=classical.projective_floor),
    "rounding": Method(numbers.rounding, structured=True),
    "sketch": Method(strings.sketch, structured=True),
    "blocks": Method(blocks.blocks, structured=True),
    "public": Method(blocks.public, structured=True),
    "channel": Method(designed.channel, slow=True),
    "gamma2": Method(factorization.gamma2, slow=True, floor=factorization.floor),
    # `gamma2` is the same mechanism with better parameters.
    "textbook": Method(
        factorization.textbook, slow=True, automatic=False, floor=factorization.floor
    ),
}
