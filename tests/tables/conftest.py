import pytest

from ldpsim.tables import blocks


@pytest.fixture(params=["row by row", "by pandas"])
def reader(request, monkeypatch):
    """A small file is read row by row. This reads it again as a large one would be."""
    if request.param == "by pandas":
        monkeypatch.setattr(blocks, "SMALL_CHARS", 0)


@pytest.fixture
def save(tmp_path, reader):
    """Write text or bytes, exactly as given, to t.csv."""

    def save(content):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
