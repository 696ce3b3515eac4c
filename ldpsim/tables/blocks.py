"""A table's columns, one block of rows at a time.

A block whose rows are all regular goes through pandas' C reader. That reader pads short rows,
cuts long ones and knows no line numbers, so any other block, and any block with a bad cell, is
read row by row.
"""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, TypeVar

import numpy as np

from ldpsim.domain import CellError
from ldpsim.errors import DomainError
from ldpsim.tables.layout import Layout
from ldpsim.tables.records import Record, ragged, records
from ldpsim.tables.source import Block, Source

T = TypeVar("T")
Columns = Mapping[int, Any]
# How pandas is to hold a column: few distinct texts, many distinct texts, or numbers if it can.
Storage = Literal["category", "object", "number"]

_QUOTE, _NEWLINE, _SPACE = b'"\n '
_COMMON_MISSING = ["", "?", "NA", "N/A", "NaN", "nan", "null", "NULL", "None"]


def convert_blocks(
    source: Source,
    head: Block,
    layout: Layout,
    wanted: Mapping[int, Storage],
    convert: Callable[[Columns], T],
) -> Iterator[T]:
    """`convert` of the `wanted` columns of each block. A `CellError` gets its file and line."""
    block = head.since(layout.start)
    while True:
        yield _convert(source, block, layout, wanted, convert)
        block = source.read()
        if not block.text:
            return


def _convert(
    source: Source,
    block: Block,
    layout: Layout,
    wanted: Mapping[int, Storage],
    convert: Callable[[Columns], T],
) -> T:
    if (columns := _regular_columns(block.text, layout, wanted)) is not None:
        with suppress(CellError):
            return convert(columns)
    lines: list[int] = []
    cells: dict[int, list[str]] = {i: [] for i in wanted}
    for record in _rows(source, block, layout):
        lines.append(record.line)
        for i, column in cells.items():
            column.append(record.cells[i])
    try:
        return convert({i: np.array(column, dtype=object) for i, column in cells.items()})
    except CellError as error:
        raise DomainError(f"{source.path}:{lines[error.row]}: {error.problem}") from error


def _rows(source: Source, block: Block, layout: Layout) -> Iterator[Record]:
    named, header = len(layout.names), _repeatable_header(layout)
    for record in records(source, block, layout.separator):
        cells = record.cells
        if header and cells[1:] == header[1:] and cells[0].lstrip("\ufeff") == header[0]:
            continue
        if len(cells) != layout.width or (layout.width > named and record.filled > named):
            raise ragged(
                source,
                record,
                named if len(cells) == layout.width else layout.width,
                layout.separator,
            )
        yield record


def _repeatable_header(layout: Layout) -> list[str]:
    """The header, which comes again where files were joined. One name alone may be a value."""
    return layout.header.cells if layout.header and layout.header.filled > 1 else []


def _regular_columns(text: str, layout: Layout, wanted: Mapping[int, Storage]) -> Columns | None:
    """The columns as pandas reads them, or None if some row needs a closer look."""
    data = text.encode()
    rows = _count_regular_rows(data, layout.separator.encode(), layout.width)
    if not rows:
        return None
    import pandas as pd

    spare: dict[int, Storage] = dict.fromkeys(range(len(layout.names), layout.width), "category")
    storage = {**wanted, **spare}
    frame = pd.read_csv(
        io.BytesIO(data),
        sep=layout.separator,
        header=None,
        names=range(layout.width),
        usecols=list(storage),
        dtype={i: kind for i, kind in storage.items() if kind != "number"},
        na_values={i: _COMMON_MISSING for i, kind in storage.items() if kind == "number"},
        keep_default_na=False,
        float_precision="round_trip",
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    columns = {i: frame[i] for i in storage}
    if len(frame) != rows or any("".join(_texts(columns[i])).strip() for i in spare):
        return None
    # Looking at the columns first spares most blocks a search of their whole text.
    empty_row = rf'\n(?:[^\S\n]|["{layout.separator}])*+\n'
    if all(map(_has_blank, columns.values())) and re.search(empty_row, "\n" + text):
        return None
    header = _repeatable_header(layout)
    if header and all(_holds(columns[i], header[i]) for i in wanted):
        return None
    return columns


def _texts(column: Any) -> list[str]:
    """The texts in a column, some of them perhaps many times."""
    if column.dtype == "category":
        column = column.cat.categories
    cells = [] if column.dtype.kind in "biuf" else column.tolist()
    return [cell for cell in cells if isinstance(cell, str)]


def _has_blank(column: Any) -> bool:
    return column.hasnans or not all(map(str.strip, _texts(column)))


def _holds(column: Any, name: str) -> bool:
    return column.dtype.kind not in "biuf" and not {name, f"\ufeff{name}"}.isdisjoint(
        _texts(column)
    )


def _count_regular_rows(data: bytes, separator: bytes, width: int) -> int:
    """The number of rows, if each has `width` cells and every quote is in its place. Else 0."""
    skeleton = data.translate(None, bytes(set(range(256)) - {*separator, _QUOTE, _NEWLINE}))
    if _QUOTE in skeleton:
        if not _quotes_enclose_cells(data, separator[0]):
            return 0
        marks = np.frombuffer(skeleton, np.uint8)
        quotes = marks == _QUOTE
        skeleton = marks[~(np.logical_xor.accumulate(quotes) | quotes)].tobytes()
    rows = len(skeleton) // width
    return rows if skeleton == (separator * (width - 1) + b"\n") * rows else 0


def _quotes_enclose_cells(data: bytes, separator: int) -> bool:
    """Whether quotes come in pairs that start and end a cell, or stand doubled inside one."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == _QUOTE)
    if len(quotes) % 2:
        return False
    border = np.zeros(256, bool)
    border[[separator, _NEWLINE, _QUOTE]] = True
    # Index -1 is the block's last line feed, which serves as the one before its first row.
    before = quotes[::2] - 1
    spaced = before[~border[text[before]]]
    opens = (text[spaced] == _SPACE) & (text[spaced - 1] == separator)
    return bool(opens.all() and border[text[quotes[1::2] + 1]].all())
