import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes, exactly as given, to t.csv."""

    def save(content):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
