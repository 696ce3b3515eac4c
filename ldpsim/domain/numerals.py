"""Numbers as people write them: with decimal commas, grouped digits or a typeset minus."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.domain.cells import is_missing

# A mark before exactly three digits may be a decimal mark or a thousands separator.
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_ONE_MARK = re.compile(r"[+-]?\d*([.,])\d+(?:e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_BOOLEANS = {"true": "1", "false": "0"}


def parse_numbers(cells: Sequence[Any]) -> Floats:
    """The number in each cell of one column, or NaN where there is no single reading.

    `1,234` is read only if other cells show what the comma means in this column, and so is
    `1.234` in a column that has commas.

    >>> parse_numbers(["1,5", "1,234", "1.234,5"]).tolist(), parse_numbers(["1,234", "7"]).tolist()
    ([1.5, 1.234, 1234.5], [nan, 7.0])
    """
    with suppress(TypeError, ValueError, OverflowError):
        return np.fromiter(map(float, cells), np.float64, len(cells))
    numbers = np.full(len(cells), np.nan)
    roles: set[str] = set()
    unclear = {}
    for i, cell in enumerate(cells):
        if isinstance(cell, str):
            cell = cell.strip().lower().replace("−", "-")
            if _EITHER.fullmatch(cell):
                unclear[i] = cell
                continue
            cell = _standard(cell, roles)
        with suppress(TypeError, ValueError, OverflowError):
            numbers[i] = float(cell)
    for i, text in unclear.items():
        numbers[i] = _settle(text, roles)
    return numbers


def why_no_number(cell: object) -> str:
    """What is wrong with a cell that `parse_numbers` did not read, to follow its quotation."""
    if is_missing(cell):
        return "is missing"
    text = str(cell).strip().replace("−", "-")
    if not _EITHER.fullmatch(text):
        return "is not a number"
    whole, fraction = text[:-4] + text[-3:], f"{text[:-4]}.{text[-3:]}0"
    return f"could be {whole} or {fraction}. Write it as one of these"


def format_number(number: float) -> str:
    """The shortest text that reads back as `number`, with no `.0`."""
    return repr(number).removesuffix(".0")


def _standard(text: str, roles: set[str]) -> str:
    """`text` as Python writes numbers. What its marks turned out to mean is added to `roles`."""
    if match := _ONE_MARK.fullmatch(text):
        roles.add(f"decimal {match[1]}")
    elif match := _GROUPED.fullmatch(text):
        roles.add(f"group {match[1]}")
        text = text.replace(match[1], "")
        roles.update(f"decimal {mark}" for mark in ".," if mark in text)
    else:
        return _BOOLEANS.get(text, text)
    return text.replace(",", ".")


def _settle(text: str, roles: set[str]) -> float:
    """Read `1,234` or `1.234` by the roles that the marks have in the rest of the column."""
    mark = text[-4]
    groups = f"group {mark}" in roles
    decimal = f"decimal {mark}" in roles or (
        mark == "." and not groups and "decimal ," not in roles
    )
    if groups == decimal:
        return np.nan
    return float(text.replace(mark, "" if groups else "."))
