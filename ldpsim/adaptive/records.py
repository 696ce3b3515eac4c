"""The analyst's tables, and a query's value on each of their records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ldpsim import checks
from ldpsim.arrays import Floats, Ints
from ldpsim.errors import InputError

# A query is asked again on this many records alone, to see that it treats each by itself.
_PROBED = 256
# Single-precision models round differently on batches of different sizes.
_AGREEMENT = 1e-3


@dataclass(frozen=True, eq=False)
class Records:
    """One or several tables, whose rows are the same records."""

    tables: tuple[Any, ...]

    @classmethod
    def of(cls, name: str, data: Any) -> "Records":
        """An array, a data frame, a mapping of columns, or a tuple such as (features, labels)."""
        tables = tuple(_table(name, each) for each in (data if isinstance(data, tuple) else [data]))
        sizes = [table.shape[0] if table.shape else 0 for table in tables]
        if not any(sizes):
            raise InputError(f"{name} must be an array or a data frame with at least one record")
        if len(set(sizes)) > 1:
            raise InputError(f"the parts of {name} differ in length: {', '.join(map(str, sizes))}")
        return cls(tables)

    def __len__(self) -> int:
        return int(self.tables[0].shape[0])

    def __getitem__(self, rows: Ints | slice) -> "Records":
        return Records(tuple(getattr(table, "iloc", table)[rows] for table in self.tables))

    @cached_property
    def probe(self) -> "Records":
        """The first few records."""
        return self[: min(_PROBED, (len(self) + 1) // 2)]


@dataclass(frozen=True)
class Query:
    """A function that gives each record a value from `low` to `high`."""

    function: Callable[..., ArrayLike]
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError("a query is a function that takes the data, not its values")
        checks.positive("high − low", checks.real("high", self.high) - checks.real("low", self.low))

    def shares(self, records: Records) -> Floats:
        """Each record's place in the range, from 0 to 1, whatever the function returns.

        A missing value counts as the middle, since an error would tell that there is one.

        >>> Query(lambda x: x, 0, 10).shares(Records.of("data", [2, 99, -np.inf, np.nan]))
        array([0.2, 1. , 0. , 0.5])
        """
        shares, again = self._evaluate(records), self._evaluate(records.probe)
        if abs(shares[: len(again)] - again).max() > _AGREEMENT:
            raise InputError(
                "this query's value on a record depends on other records, or on chance. Work out "
                "means, ranks and models beforehand, from earlier answers or training data"
            )
        return shares

    def share_of(self, value: float) -> float:
        """A value's place in the range."""
        return (value - self.low) / (self.high - self.low)

    def value_at(self, share: float) -> float:
        """The inverse of `share_of`."""
        return float(self.low + share * (self.high - self.low))

    def _evaluate(self, records: Records) -> Floats:
        returned = self.function(*records.tables)
        try:
            values = np.asarray(returned, float)
        except (TypeError, ValueError):
            # The cause would quote a record.
            raise InputError("a query must return numbers or booleans") from None
        if values.shape not in ((len(records),), (len(records), 1)):
            raise InputError(
                "a query must return one value for each record that it is given, such as "
                "`predicted == labels`, and not their mean"
            )
        shares = (values.ravel().clip(self.low, self.high) - self.low) / (self.high - self.low)
        return np.where(np.isnan(shares), 0.5, shares)


def _table(name: str, table: Any) -> Any:
    if hasattr(table, "shape"):
        return table
    try:
        if isinstance(table, Mapping):
            import pandas as pd

            return pd.DataFrame(dict(table))
        return np.asarray(table)
    except ValueError as error:
        raise InputError(f"{name} is not a table: {error}") from error
