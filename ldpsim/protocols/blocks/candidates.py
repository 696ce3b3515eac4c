"""The parts among which a combined design shares out its clients."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.channels.choice import Cells, Parities, View
from ldpsim.protocols.blocks.covers import parity_lines, wider_tables
from ldpsim.protocols.blocks.inner import even_decoder
from ldpsim.protocols.request import Request
from ldpsim.server.contrasts import Contrasts, Grid, bits
from ldpsim.server.decoder import MatrixDecoder
from ldpsim.server.sources import Source
from ldpsim.workloads import Workload

Candidate = tuple[View, Source]

# Wider tables are tried at these multiples of e^ε cells, within limits on their size and number.
_WIDTHS = (0.25, 0.7, 1.5)
_WIDEST = 4096
_MOST_COVERS = 8
_MOST_COVERED = 4000
_MOST_CELLS = 1 << 21
_MOST_PAIRS = 1 << 23


def demand(workload: Workload, needed: Contrasts) -> Floats:
    """For each φ, its squared coefficient summed over the weighted queries."""
    weights = np.array([block.weight for block in workload.blocks]) ** 2
    squares = np.zeros(needed.coefficients + 1)
    for batch in needed.batches:
        tables = batch.tables
        own = np.outer(weights[tables.members], batch.shape.squares[tables.cells])
        np.add.at(squares, tables.index, own)
    return squares


def mean_squares(decoder: MatrixDecoder, grid: Grid) -> Floats:
    """The mean square of a message's estimate of each φ on uniform data, or ∞ if biased."""
    basis = grid.functions(np.eye(grid.size))
    biased = abs(basis @ decoder.means - basis).max(axis=1) > 1e-7
    return np.where(biased, np.inf, decoder.variance_of(basis).mean(axis=1).clip(0) + 1)


def tailored(view: Cells, decoder: MatrixDecoder, needed: Contrasts, squares: Floats) -> Candidate:
    """A designed part. Its information on a contrast is weighted by what the workload asks."""
    grid = Grid(view.sizes)
    tables = needed.tables(grid, [0], [[1 << column for column in view.columns]], grid.sets)
    weights = squares[tables.index[0]] + 1e-12 * squares.max()
    costs = np.bincount(tables.slots, weights * mean_squares(decoder, grid)[tables.cells])
    return view, Source(decoder, np.bincount(tables.slots, weights) / costs)


def even(
    request: Request, tables: Iterable[Cells], needed: Contrasts, squares: Floats
) -> Iterator[Candidate]:
    """The blocks' own `tables`, parities, and wider tables, each through an even-handed channel."""
    domain = request.workload.domain
    sizes = {domain.column(each.name): each.size for each in domain if each.size <= _WIDEST}
    decoder = cache(lambda size, aim: even_decoder(replace(request, objective=aim), size))
    source: Callable[[tuple[int, ...], str], Source] = cache(
        lambda shape, aim: Source.even(decoder(math.prod(shape), aim), Grid(shape))
    )
    listed = set()
    for view in tables:
        listed.add(tuple(sorted(view.columns)))
        yield view, source(view.sizes, request.objective)
    # Alone, a φ would best get a share in proportion to the root of its demand.
    roots = np.add.reduceat(np.sqrt(squares[:-1]), needed.starts[:-1]).tolist()
    masses = dict(zip(needed.numbers, roots, strict=True))
    two_valued = sum(1 << column for column, size in sizes.items() if size == 2)
    parities = {key: mass for key, mass in masses.items() if not key & ~two_valued}
    lines = (line for some in _shuffled(parities) for line in parity_lines(some))
    for line in dict.fromkeys(zip(parities) if request.max_bits == 1 else lines):
        yield Parities(tuple(tuple(bits(key)) for key in line)), source((2,) * len(line), "total")
    short = sum(1 << column for column in sizes)
    for columns in _wider(request, {k: m for k, m in masses.items() if not k & ~short}, sizes):
        if columns not in listed:
            listed.add(columns)
            view = Cells(columns, tuple(sizes[column] for column in columns))
            yield view, source(view.sizes, "total")


def _shuffled(masses: Mapping[int, float]) -> Iterator[Mapping[int, float]]:
    """The same contrasts in a few orders. A mix of greedy covers is more even than any one."""
    yield masses
    keys, rng = list(masses), np.random.default_rng(0)
    for _ in range(min(_MOST_COVERS, _MOST_COVERED // max(len(keys), 1)) - 1):
        yield {keys[at]: masses[keys[at]] for at in rng.permutation(len(keys))}


def _wider(
    request: Request, masses: Mapping[int, float], sizes: Mapping[int, int]
) -> Iterator[tuple[int, ...]]:
    widest = _WIDEST if request.max_bits is None else min(_WIDEST, 1 << min(request.max_bits, 20))
    depth = max((key.bit_count() for key in masses), default=0)
    cells = pairs = 0
    for most in sorted({min(widest, width * math.exp(request.epsilon)) for width in _WIDTHS}):
        orders = _shuffled(masses) if masses and most >= 6 else ()
        for columns in (each for some in orders for each in wider_tables(some, sizes, most)):
            cells += math.prod(sizes[column] for column in columns)
            pairs += sum(math.comb(len(columns), order + 1) for order in range(depth)) ** 2
            if cells > _MOST_CELLS or pairs > _MOST_PAIRS * (1 + (cells <= _WIDEST)):
                return
            yield columns
