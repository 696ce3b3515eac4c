"""What a client reports on when its value is one of very many."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ldpsim.arrays import Ints
from ldpsim.channels.base import Channel, require
from ldpsim.channels.choice import Cells, View
from ldpsim.domain.text import COLUMN_BYTES, MAX_BYTES


@dataclass(frozen=True)
class Nodes(View):
    """Which run of `width` neighbouring cells holds the value: its node on one level of a tree."""

    cells: Cells
    width: int

    def __post_init__(self) -> None:
        require(self.width >= 1, "a node must hold a value")

    def read(self, codes: Ints) -> Ints:
        return self.cells.read(codes) // self.width

    def feeds(self, part: Channel) -> bool:
        return part.hides(-(-math.prod(self.cells.sizes) // self.width))


@dataclass(frozen=True)
class Hashed(View):
    """A `bits`-bit hash of the first `length` bytes of the text whose codes start at `column`.

    It is the top of (key₀ + Σ key_i·piece_i) mod 2⁶⁴, over the text's 32-bit pieces. With uniform
    keys, the hashes of any two texts are uniform and independent. The keys are public: they are
    SHAKE-128 of `seed`.
    """

    column: int
    length: int
    bits: int
    seed: int

    def __post_init__(self) -> None:
        require(self.column >= 0, "a column is out of range")
        require(1 <= self.length <= MAX_BYTES and 1 <= self.bits <= 32, "no such hash")

    def read(self, codes: Ints) -> Ints:
        return self._top(self._mix(codes) + self._keys[0])

    def feeds(self, part: Channel) -> bool:
        return part.hides(1 << self.bits)

    def extended(self, prefixes: Ints, endings: Ints) -> Ints:
        """The hash of each prefix with each ending. Their bytes must be in different places."""
        return self._top((self._mix(prefixes) + self._keys[0])[:, None] + self._mix(endings))

    def _mix(self, codes: Ints) -> Ints:
        """Σ key_i·piece_i, which is linear in the bytes."""
        keys, spare = self._keys[1:].reshape(2, -1), -self.length % COLUMN_BYTES
        words = codes[:, self.column : self.column + keys.shape[1]].astype(np.uint64)
        words[:, -1] >>= 8 * spare
        return np.asarray((words >> 32) @ keys[0] + (words & 0xFFFFFFFF) @ keys[1])

    def _top(self, sums: Ints) -> Ints:
        return (sums >> 64 - self.bits).view(np.int64)

    @cached_property
    def _keys(self) -> Ints:
        count = 1 + 2 * -(-self.length // COLUMN_BYTES)
        return np.frombuffer(hashlib.shake_128(b"%d" % self.seed).digest(8 * count), "<u8")
