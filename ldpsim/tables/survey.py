"""What the columns of an undeclared table hold, found in one pass and in bounded memory."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np

from ldpsim.domain.cells import factorize, is_missing
from ldpsim.domain.numerals import Marks, is_number, parse_numbers
from ldpsim.errors import InputError
from ldpsim.files import PathLike
from ldpsim.tables.blocks import Columns, Storage, convert_blocks
from ldpsim.tables.layout import guess_layout
from ldpsim.tables.table import open_table

MAX_DISTINCT = 1000


@dataclass
class Column:
    """A summary of the cells seen so far. `values` is None once there are too many to keep."""

    name: str
    marks: Marks
    missing: int = 0
    values: Counter[str] | None = field(default_factory=Counter)
    stray: str | None = None  # the first cell that is no number, among many that are
    numeric: bool = True
    whole: bool = True
    rising: bool = True
    low: float = math.inf
    high: float = -math.inf

    def add(self, column: Any) -> None:
        """Take in the next block of cells."""
        if self.values is None and not self.numeric:
            return
        cells, places = factorize(column)
        counts = np.bincount(places, minlength=len(cells))
        numbers = parse_numbers(cells, self.marks)
        present = ~np.isnan(numbers)
        for i in np.flatnonzero(~present):
            present[i] = not is_missing(cells[i])
        self.missing += int(counts[~present].sum())
        if self.values is not None:
            for i in np.flatnonzero(present):
                self.values[normalize("NFC", cells[i].strip())] += int(counts[i])
            self.numeric &= not any(text.isalpha() for text in self.values)  # true and false
            self.values = self.values if len(self.values) <= MAX_DISTINCT else None
        known = numbers[present]
        words = np.flatnonzero(present & np.isnan(numbers))
        if self.numeric and len(words):
            first = cells[words[0]]
            if 10 * len(words) < len(known) or all(is_number(cells[i]) for i in words):
                self.stray = first
        self.numeric &= bool((np.abs(known) < 2**53).all())
        if self.numeric and len(known):
            self.whole &= bool((known == np.floor(known)).all())
            self.rising &= bool((np.diff(numbers[places], prepend=self.high) > 0).all())
            self.low = min(self.low, float(known.min()))
            self.high = max(self.high, float(known.max()))


@dataclass(frozen=True)
class Survey:
    """A table's columns, its number of rows, and whether it has a header."""

    columns: list[Column]
    rows: int
    headed: bool


def survey_table(path: PathLike) -> Survey:
    """Read every row of a table, to say what each column holds."""
    with open_table(path) as source:
        head = source.read()
        layout = guess_layout(source, head)
        columns = [Column(name, layout.marks()) for name in layout.names]
        wanted: dict[int, Storage] = dict.fromkeys(range(len(columns)), "object")
        rows = sum(convert_blocks(source, head, layout, wanted, partial(_add, columns)))
    if not rows:
        raise InputError(f"{path}: the table has no rows")
    return Survey(columns, rows, layout.header is not None)


def _add(columns: list[Column], cells: Columns) -> int:
    for i, column in enumerate(columns):
        column.add(cells[i])
    return len(cells[0])
