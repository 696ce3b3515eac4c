"""Reading and encoding, beside plain `pandas.read_csv`, which checks and encodes nothing."""

import csv
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from ldpsim.domain import Bins, Categories, Domain, Integers
from ldpsim.tables import read_table
from tests.benchmarks.timing import cpu_seconds

ROWS = 5_000_000
HEALTH = ["excellent", "good", "fair", "poor"]
DOMAIN = Domain(
    Integers("age", 0, 99),
    Categories("health", HEALTH),
    Bins.even("latency", 0, 500, 50, clip=True, missing="unknown"),
)
FORMS = {
    "plain": {},
    "quoted, CRLF": {"quoting": csv.QUOTE_NONNUMERIC, "lineterminator": "\r\n"},
    "semicolons, decimal commas": {"sep": ";", "decimal": ","},
}


def write_people(path, form):
    rng = np.random.default_rng(0)
    rows = ROWS // 20
    latency = rng.lognormal(4, 1, rows).round(3)
    latency[rng.random(rows) < 0.01] = np.nan
    frame = pd.DataFrame(
        {
            "age": rng.integers(100, size=rows),
            "health": rng.choice(HEALTH, rows),
            "latency": latency,
            "city": rng.choice(["Oslo", "Lima", "Accra"], rows),
        }
    )
    header, body = frame.to_csv(index=False, **form).encode().split(b"\n", 1)
    path.write_bytes(header + b"\n" + body * 20)


@pytest.mark.parametrize("name", FORMS)
def test_read_table_keeps_up_with_pandas(tmp_path, name):
    path = tmp_path / "people.csv"
    write_people(path, FORMS[name])
    options = {key: value for key, value in FORMS[name].items() if key in ("sep", "decimal")}
    plain, _ = cpu_seconds(lambda: len(pd.read_csv(path, **options)), repeats=2)
    ours, table = cpu_seconds(lambda: read_table(path, DOMAIN), repeats=2)
    print(f"\n{name}: {ours:.2f} s, {ours / plain:.2f} times read_csv's {plain:.2f} s")
    assert len(table.codes) == ROWS
    assert ours <= 1.5 * plain


def test_read_table_needs_little_more_memory_than_its_result(tmp_path):
    write_people(tmp_path / "people.csv", {})
    tracemalloc.start()
    table = read_table(tmp_path / "people.csv", DOMAIN)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"\npeak {peak >> 20} MiB for {table.codes.nbytes >> 20} MiB of codes")
    assert peak <= 1.5 * table.codes.nbytes


def test_a_bare_domain_passes_codes_through():
    values = np.random.default_rng(0).integers(128, size=20_000_000)
    seconds, _ = cpu_seconds(lambda: Domain.of_sizes([128]).encode(values), repeats=3)
    copying, _ = cpu_seconds(values.copy, repeats=3)
    print(f"\n{len(values) / seconds / 1e6:.0f} million clients a second")
    assert seconds <= copying
